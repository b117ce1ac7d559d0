package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"

	"github.com/kroute/kroute/resolver/human"
)

func routingCommands() []*command {
	return []*command{{
		name: "routes", category: categoryRouting, offline: true,
		summary:  "Print the routing table: which kind of broker serves each API",
		examples: []string{"kroute routes"},
		run:      runRoutes,
	}, {
		name: "route", category: categoryRouting, operands: "API [KEY…]",
		summary: "Show where a request would go now, and why",
		details: `API is a name or a number from kroute routes. A KEY is what the API is routed by: a group, a
			transactional id, TOPIC or TOPIC/PARTITION, a broker id, or for configs broker/ID, broker-logger/ID,
			topic/NAME or group/NAME. Only look-ups are sent, never the request itself.`,
		examples: []string{"kroute route DescribeGroups billing", "kroute route ListOffsets orders/0", "kroute route CreateTopics"},
		run:      runRoute,
	}}
}

// apiKeys lists the keys in the routing table.
func apiKeys() (keys []kmsg.Key) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if _, ok := routing.Lookup(key); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func apiNames() (names []string) {
	for _, key := range apiKeys() {
		names = append(names, routing.Name(key))
	}
	return names
}

func parseAPI(word string) (kmsg.Key, error) {
	plain := strings.NewReplacer("-", "", "_", "").Replace(word)
	for _, key := range apiKeys() {
		if strings.EqualFold(plain, routing.Name(key)) || strings.EqualFold(plain, key.Name()) || word == strconv.Itoa(int(key)) {
			return key, nil
		}
	}
	return 0, usageErrorf("unknown API %q (kroute routes lists them)%s", word, human.DidYouMean(plain, apiNames()))
}

func runRoutes(_ context.Context, s *session) error {
	type result struct {
		Key        int16  `json:"key"`
		Name       string `json:"name"`
		Class      string `json:"class"`
		Fanout     string `json:"fanout"`
		Mutates    bool   `json:"mutates"`
		ResendSafe bool   `json:"resend_safe"`
		Internal   bool   `json:"internal"`
	}
	var results []result
	for _, key := range apiKeys() {
		r := routing.Of(key)
		results = append(results, result{key.Int16(), routing.Name(key), r.String(), r.Spread.String(), r.Mutates, r.ResendSafe, r.Internal})
	}
	return s.print(tableReport(results, []string{"KEY", "NAME", "CLASS", "FANOUT", "MUTATES", "RESEND-SAFE", "INTERNAL"}, func(r result) []cell {
		return []cell{number(r.Key), text(r.Name), text(r.Class), text(r.Fanout), yesNo(r.Mutates), yesNo(r.ResendSafe), yesNo(r.Internal)}
	}), nil)
}

// A routeResult is where one item of a request goes.
type routeResult struct {
	API     string  `json:"api"`
	Class   string  `json:"class"`
	Fanout  string  `json:"fanout"`
	Item    *string `json:"item"`
	Broker  *int32  `json:"broker"`
	Address string  `json:"address"`
	Reason  string  `json:"reason"`
	// A coordinator is the leader of this partition.
	CoordinatorTopic     *string `json:"coordinator_topic"`
	CoordinatorPartition *int32  `json:"coordinator_partition"`

	item resolver.Item
}

func runRoute(ctx context.Context, s *session) error {
	key, err := parseAPI(s.args[0])
	if err != nil {
		return err
	}
	route := routing.Of(key)
	legs, err := findLegs(ctx, s, key, slices.Compact(slices.Sorted(slices.Values(s.args[1:]))))
	if isError[*usageError](err) {
		return err
	}
	var partitions int32
	if route.Class == routing.Coordinator && !route.Internal && len(legs) > 0 {
		// Without the right to describe the topic, its partition stays unknown.
		partitions, _ = countPartitions(ctx, s, route.Coordinator.Topic())
	}
	var results []routeResult
	for _, leg := range legs {
		if len(leg.Items) == 0 {
			leg.Items = []resolver.Item{resolver.WholeRequest()}
		}
		for _, item := range leg.Items {
			result := routeResult{
				API: routing.Name(key), Class: route.String(), Fanout: route.Spread.String(),
				Broker: known(leg.Broker.ID), Address: leg.Broker.Addr, Reason: leg.Reason, item: item,
			}
			if item.String() != "" {
				result.Item = new(item.String())
			}
			if partitions > 0 {
				result.CoordinatorTopic, result.CoordinatorPartition = new(route.Coordinator.Topic()), new(routing.CoordinatorPartition(item.Name, partitions))
			}
			results = append(results, result)
		}
	}
	slices.SortStableFunc(results, func(a, b routeResult) int { return a.item.Compare(b.item) })
	return s.print(tableReport(results, []string{"API", "CLASS", "KEY", "BROKER", "ADDRESS", "WHY"}, func(r routeResult) []cell {
		why := r.Reason
		if r.CoordinatorTopic != nil {
			why += fmt.Sprintf(", as leader of %s/%d", *r.CoordinatorTopic, *r.CoordinatorPartition)
		}
		return []cell{text(r.API), text(r.Class), text(r.item.String()), optional(r.Broker), text(r.Address), text(why)}
	}), err)
}

// findLegs explains a read that has the same route as the API, since a route
// depends on nothing but its class and the keys.
func findLegs(ctx context.Context, s *session, key kmsg.Key, keys []string) ([]resolver.Leg, error) {
	route, name := routing.Of(key), routing.Name(key)
	var req kmsg.Request
	var needs string
	var err error
	switch {
	case route.Internal || route.Selector == routing.Caller && key != kmsg.DescribeProducers && len(keys) > 0:
		return brokerLegs(ctx, s, name, keys)
	case key == kmsg.DescribeLogDirs:
		req = kmsg.NewPtrDescribeLogDirsRequest()
	case route.Selector == routing.PartitionLeader || key == kmsg.DescribeProducers:
		needs = "a partition: give TOPIC or TOPIC/PARTITION"
		req, err = partitionsRequest(ctx, s, keys)
	case route.Selector == routing.Caller:
		return brokerLegs(ctx, s, name, keys)
	case route.Coordinator == routing.Group:
		needs, req = "a group: name one", &kmsg.DescribeGroupsRequest{Groups: keys}
	case route.Coordinator == routing.Transaction:
		needs, req = "a transactional id: name one", &kmsg.DescribeTransactionsRequest{TransactionalIDs: keys}
	case route.Spread == routing.PerResource:
		needs = "a resource: give one such as broker/1 or topic/orders"
		req, err = resourcesRequest(keys)
	case route.Spread == routing.AllBrokers:
		req = kmsg.NewPtrListGroupsRequest()
	case route.Class == routing.Controller:
		req = kmsg.NewPtrListPartitionReassignmentsRequest()
	default:
		req = kmsg.NewPtrApiVersionsRequest()
	}
	switch {
	case needs != "" && len(keys) == 0:
		return nil, usageErrorf("%s is routed by %s", name, needs)
	case needs == "" && len(keys) > 0:
		return nil, usageErrorf("%s has the class %s, and is routed by no key", name, route)
	case req == nil:
		return nil, err
	}
	plan, planErr := s.resolver.Explain(ctx, req)
	return plan.Legs, errors.Join(err, planErr)
}

func brokerLegs(ctx context.Context, s *session, api string, keys []string) (legs []resolver.Leg, err error) {
	if len(keys) == 0 {
		return nil, usageErrorf("%s goes only to a broker that its caller names: give a broker id", api)
	}
	for _, key := range keys {
		id, parseErr := strconv.ParseUint(key, 10, 31)
		if parseErr != nil {
			return nil, usageErrorf("%s goes to a broker that its caller names, and %q is no broker id", api, key)
		}
		plan, planErr := s.resolver.Explain(ctx, kmsg.NewPtrApiVersionsRequest(), resolver.ToBroker(int32(id)))
		legs, err = append(legs, plan.Legs...), errors.Join(err, planErr)
	}
	return legs, err
}

// partitionsRequest returns a nil request if no key gave a partition.
func partitionsRequest(ctx context.Context, s *session, keys []string) (kmsg.Request, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	var failed error
	for _, key := range keys {
		topic, index, one := strings.Cut(strings.Replace(key, ":", "/", 1), "/")
		first, err := strconv.ParseUint(index, 10, 30)
		if topic == "" || one && err != nil {
			return nil, usageErrorf("%q is not TOPIC or TOPIC/PARTITION", key)
		}
		count := int32(1)
		if !one {
			if count, err = countPartitions(ctx, s, topic); err != nil {
				failed = errors.Join(failed, err)
				continue
			}
		}
		entry := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for i := range count {
			entry.Partitions = append(entry.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: int32(first) + i})
		}
		req.Topics = append(req.Topics, entry)
	}
	if len(req.Topics) == 0 {
		return nil, failed
	}
	return req, failed
}

func countPartitions(ctx context.Context, s *session, topic string) (int32, error) {
	topics, err := s.admin.ListTopicsWithInternal(ctx, topic)
	return int32(len(topics[topic].Partitions)), err
}

func resourcesRequest(keys []string) (kmsg.Request, error) {
	kinds := map[string]kmsg.ConfigResourceType{
		"broker": kmsg.ConfigResourceTypeBroker, "broker-logger": kmsg.ConfigResourceTypeBrokerLogger,
		"topic": kmsg.ConfigResourceTypeTopic, "group": kmsg.ConfigResourceTypeGroupConfig,
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, key := range keys {
		kind, name, ok := strings.Cut(key, "/")
		if !ok || kinds[kind] == 0 {
			return nil, usageErrorf("%q is not broker/ID, broker-logger/ID, topic/NAME or group/NAME", key)
		}
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kinds[kind], ResourceName: name})
	}
	return req, nil
}
