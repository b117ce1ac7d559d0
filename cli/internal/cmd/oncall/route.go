package oncall

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

func routeCommand() *app.Command {
	return &app.Command{
		Name: "route", Category: app.Routing, Operands: "API [KEY…]",
		Summary: "Show where a request would go now, and why",
		Details: "API is a name or a number from kroute routes. A KEY is what the API is routed by: a group, a " +
			"transactional id, TOPIC or TOPIC/PARTITION, a broker id, or for configs broker/ID, broker-logger/ID, " +
			"topic/NAME or group/NAME. Only look-ups are sent, never the request itself.",
		Examples: []string{
			"kroute route DescribeGroups billing",
			"kroute route ListOffsets orders/0",
			"kroute route CreateTopics",
		},
		Run: runRoute,
	}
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

func runRoute(ctx context.Context, s *app.Session) error {
	key, err := ParseAPI(s.Operands[0])
	if err != nil {
		return err
	}
	route := routing.Of(key)
	legs, err := findLegs(ctx, s, key, slices.Compact(slices.Sorted(slices.Values(s.Operands[1:]))))
	if app.IsUsage(err) {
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
				Broker: render.Known(leg.Broker.ID), Address: leg.Broker.Addr, Reason: leg.Reason,
				Item: render.NonEmpty(item.String()), item: item,
			}
			if partitions > 0 {
				result.CoordinatorTopic = new(route.Coordinator.Topic())
				result.CoordinatorPartition = new(routing.CoordinatorPartition(item.Name, partitions))
			}
			results = append(results, result)
		}
	}
	slices.SortStableFunc(results, func(a, b routeResult) int { return a.item.Compare(b.item) })
	headers := []string{"API", "CLASS", "KEY", "BROKER", "ADDRESS", "WHY"}
	return s.Print(render.TableReport(results, headers, routeResult.cells), err)
}

func (r routeResult) cells() []render.Cell {
	why := r.Reason
	if r.CoordinatorTopic != nil {
		why += fmt.Sprintf(", as leader of %s/%d", *r.CoordinatorTopic, *r.CoordinatorPartition)
	}
	return []render.Cell{
		render.Text(r.API), render.Text(r.Class), render.Text(r.item.String()),
		render.Optional(r.Broker), render.Text(r.Address), render.Text(why),
	}
}

// findLegs explains a read that has the same route as the API, since a route
// depends on nothing but its class and the keys.
func findLegs(ctx context.Context, s *app.Session, key kmsg.Key, keys []string) ([]resolver.Leg, error) {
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
		req = key.Request()
	}
	switch {
	case needs != "" && len(keys) == 0:
		return nil, app.Usagef("%s is routed by %s", name, needs)
	case needs == "" && len(keys) > 0:
		return nil, app.Usagef("%s has the class %s, and is routed by no key", name, route)
	case req == nil:
		return nil, err
	}
	plan, planErr := s.Client.Resolver().Explain(ctx, req)
	return plan.Legs, resolver.Join(err, planErr)
}

func brokerLegs(ctx context.Context, s *app.Session, api string, keys []string) (legs []resolver.Leg, err error) {
	if len(keys) == 0 {
		return nil, app.Usagef("%s goes only to a broker that its caller names: give a broker id", api)
	}
	for _, key := range keys {
		id, parseErr := strconv.ParseUint(key, 10, 31)
		if parseErr != nil {
			return nil, app.Usagef("%s goes to a broker that its caller names, and %q is no broker id", api, key)
		}
		plan, planErr := s.Client.Resolver().Explain(ctx, kmsg.NewPtrApiVersionsRequest(), resolver.ToBroker(int32(id)))
		legs = append(legs, plan.Legs...)
		err = resolver.Join(err, planErr)
	}
	return legs, err
}

// partitionsRequest returns a nil request if no key gave a partition.
func partitionsRequest(ctx context.Context, s *app.Session, keys []string) (kmsg.Request, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	var failed error
	for _, key := range keys {
		topic, index, one := strings.Cut(strings.Replace(key, ":", "/", 1), "/")
		first, err := strconv.ParseUint(index, 10, 30)
		if topic == "" || one && err != nil {
			return nil, app.Usagef("%q is not TOPIC or TOPIC/PARTITION", key)
		}
		count := int32(1)
		if !one {
			if count, err = countPartitions(ctx, s, topic); err != nil {
				failed = resolver.Join(failed, err)
				continue
			}
		}
		entry := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for i := range count {
			partition := kmsg.ListOffsetsRequestTopicPartition{Partition: int32(first) + i}
			entry.Partitions = append(entry.Partitions, partition)
		}
		req.Topics = append(req.Topics, entry)
	}
	if len(req.Topics) == 0 {
		return nil, failed
	}
	return req, failed
}

func countPartitions(ctx context.Context, s *app.Session, topic string) (int32, error) {
	topics, err := s.Client.ListTopicsWithInternal(ctx, topic)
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
			return nil, app.Usagef("%q is not broker/ID, broker-logger/ID, topic/NAME or group/NAME", key)
		}
		resource := kmsg.DescribeConfigsRequestResource{ResourceType: kinds[kind], ResourceName: name}
		req.Resources = append(req.Resources, resource)
	}
	return req, nil
}
