package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

// A routeFixture gives a group, a transactional id and a partition three
// different owners, so that a route of the wrong class reaches a wrong broker.
// The group's coordinator is also the partition's follower.
type routeFixture struct {
	cluster *kafka.Cluster

	group, transaction, topic string
	topicID                   [16]byte

	groupCoordinator, transactionCoordinator, leader int32
}

func newRouteFixture(t *testing.T) routeFixture {
	f := routeFixture{
		cluster: sharedCluster(t), topic: uniqueName("routed"),
		groupCoordinator: 1, transactionCoordinator: 2, leader: 3,
	}
	created := askNode[*kmsg.CreateTopicsResponse](t, f.cluster,
		controllerInMetadata(t, f.cluster), &kmsg.CreateTopicsRequest{
			TimeoutMillis: 30000,
			Topics: []kmsg.CreateTopicsRequestTopic{{Topic: f.topic, NumPartitions: -1, ReplicationFactor: -1,
				ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{
					Replicas: []int32{f.leader, f.groupCoordinator},
				}}}}})
	if err := cmp.Or(firstKafkaError(created), f.cluster.Settle(patientContext(t), f.topic)); err != nil {
		t.Fatal(err)
	}
	f.topicID = created.Topics[0].TopicID
	produceRecords(t, f.cluster.Addrs(), f.topic, 1) // Its acks show that both replicas serve.
	return f.withNewIDs(t)
}

// withNewIDs keeps one probe from seeing what another created.
func (f routeFixture) withNewIDs(t *testing.T) routeFixture {
	f.group = idCoordinatedBy(t, f.cluster, routing.Group, f.groupCoordinator)
	f.transaction = idCoordinatedBy(t, f.cluster, routing.Transaction, f.transactionCoordinator)
	return f
}

// owner returns the broker that the table names, or false if it names none.
func (f routeFixture) owner(t *testing.T, route routing.Route) (int32, bool) {
	switch {
	case route.Class == routing.Controller:
		return controllerInMetadata(t, f.cluster), f.cluster.ZooKeeper()
	case route.Class == routing.Coordinator && route.Coordinator == routing.Group:
		return f.groupCoordinator, true
	case route.Class == routing.Coordinator && route.Coordinator == routing.Transaction:
		return f.transactionCoordinator, true
	case route.Class == routing.Specific, route.Spread == routing.PerResource:
		return f.leader, true
	}
	t.Fatalf("the table gives %+v, which names no broker of the fixture", route)
	return 0, false
}

// TestRoutingTable sends each API to every broker. The one that the table
// names must answer it, the others must not, and the resolver must pick it at
// the first attempt. KRaft brokers forward controller APIs, so all answer those.
func TestRoutingTable(t *testing.T) {
	base := newRouteFixture(t)
	for i, p := range base.probes() {
		key := kmsg.Key(p.request.Key())
		t.Run(key.Name(), func(t *testing.T) {
			needAPI(t, base.cluster, key)
			f := base.withNewIDs(t)
			p := f.probes()[i]
			if key == kmsg.ShareFetch {
				setShareStarts(t, f.cluster, f.group, f.topic, 0)
			}
			owner, exclusive := f.owner(t, routing.Of(key))
			for _, id := range f.cluster.IDs() {
				want := p.owner
				if exclusive && id != owner {
					want = answers(p.other)
					if id == f.groupCoordinator {
						want = answers(p.follower)
					}
				}
				got := firstKafkaError(askNode[kmsg.Response](t, f.cluster, id, p.request))
				if !slices.Contains(want, got) {
					t.Errorf("broker %d (the table names %d) answered %v, want one of %v", id, owner, got, want)
				}
			}
			part := routeOnce(t, f.cluster, p.request)[0]
			got := firstKafkaError(part.Response)
			if !slices.Contains(p.owner, got) || exclusive && part.Broker != owner {
				t.Errorf("the resolver got %v from broker %d, want one of %v from %d", got, part.Broker, p.owner, owner)
			}
		})
	}
}

// TestRoutingTableIsCovered fails when the table gains a routed API that no test here tries.
func TestRoutingTableIsCovered(t *testing.T) {
	// These have tests of their own, as a wrong broker's answer holds no routing error.
	tried := []kmsg.Key{
		kmsg.ListGroups, kmsg.ListTransactions, kmsg.DescribeLogDirs, kmsg.AlterReplicaLogDirs, kmsg.ShareAcknowledge,
	}
	for _, p := range (routeFixture{}).probes() {
		tried = append(tried, kmsg.Key(p.request.Key()))
	}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		route := routing.Of(key)
		routed := !route.Internal && (route.Class != routing.Any || route.Spread != routing.One)
		if routed != slices.Contains(tried, key) {
			t.Errorf("%s: routed is %t in the table, but tried on Kafka is %t", key.Name(), routed, !routed)
		}
	}
}

func TestRoutingListingsAreEachBrokersShare(t *testing.T) {
	f := newRouteFixture(t)
	for _, p := range f.probes() {
		if key := kmsg.Key(p.request.Key()); key == kmsg.OffsetCommit || key == kmsg.InitProducerID {
			routeOnce(t, f.cluster, p.request)
		}
	}
	for _, c := range []struct {
		request kmsg.Request
		owner   int32
		lists   func(kmsg.Response) bool
	}{
		{&kmsg.ListGroupsRequest{}, f.groupCoordinator, func(r kmsg.Response) bool {
			return slices.ContainsFunc(r.(*kmsg.ListGroupsResponse).Groups,
				func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == f.group })
		}},
		{kmsg.NewPtrListTransactionsRequest(), f.transactionCoordinator, func(r kmsg.Response) bool {
			return slices.ContainsFunc(r.(*kmsg.ListTransactionsResponse).TransactionStates,
				func(s kmsg.ListTransactionsResponseTransactionState) bool {
					return s.TransactionalID == f.transaction
				})
		}},
	} {
		name := kmsg.NameForKey(c.request.Key())
		for _, id := range f.cluster.IDs() {
			resp := askNode[kmsg.Response](t, f.cluster, id, c.request)
			if err := firstKafkaError(resp); err != nil || c.lists(resp) != (id == c.owner) {
				t.Errorf("%s at broker %d (owner %d): listed %t, error %v", name, id, c.owner, c.lists(resp), err)
			}
		}
		merged, err := newResolver(t, resolver.Config{Seeds: f.cluster.Addrs()[2:]}).Request(patientContext(t),
			c.request)
		if err != nil || !c.lists(merged) {
			t.Errorf("%s through the resolver: %+v, %v", name, merged, err)
		}
	}
}

func TestRoutingLogDirsBelongToOneBroker(t *testing.T) {
	f := newRouteFixture(t)
	outsider := f.transactionCoordinator
	describe := &kmsg.DescribeLogDirsRequest{
		Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: f.topic, Partitions: []int32{0}}},
	}
	holder := func(resp kmsg.Response) string {
		for _, dir := range resp.(*kmsg.DescribeLogDirsResponse).Dirs {
			for _, topic := range dir.Topics {
				if len(topic.Partitions) > 0 {
					return dir.Dir
				}
			}
		}
		return ""
	}
	for _, id := range f.cluster.IDs() {
		// Every broker answers without an error, about its own disks.
		resp := routeOnce(t, f.cluster, describe, resolver.ToBroker(id))[0].Response
		dir := holder(resp)
		if err := firstKafkaError(resp); err != nil || slices.Contains(f.cluster.LogDirs(id), dir) == (id == outsider) {
			t.Errorf("DescribeLogDirs at broker %d found the replica in %q, error %v", id, dir, err)
		}
	}

	stay := &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir:    holder(askNode[kmsg.Response](t, f.cluster, f.leader, describe)),
		Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: f.topic, Partitions: []int32{0}}}}}}
	if err := firstKafkaError(routeOnce(t, f.cluster, stay, resolver.ToBroker(f.leader))[0].Response); err != nil {
		t.Errorf("AlterReplicaLogDirs at the directory's broker: %v", err)
	}
	err := firstKafkaError(askNode[kmsg.Response](t, f.cluster, f.groupCoordinator, stay))
	if !errors.Is(err, kerr.LogDirNotFound) {
		t.Errorf("AlterReplicaLogDirs at another replica's broker: %v, want LOG_DIR_NOT_FOUND", err)
	}
}

func TestRoutingShareAcknowledgeFollowsTheSession(t *testing.T) {
	f := newRouteFixture(t)
	needAPI(t, f.cluster, kmsg.ShareAcknowledge)
	probes := f.leaderProbes()
	isFetch := func(p routeProbe) bool { return p.request.Key() == kmsg.ShareFetch.Int16() }
	fetch := probes[slices.IndexFunc(probes, isFetch)].request.(*kmsg.ShareFetchRequest)
	ack := &kmsg.ShareAcknowledgeRequest{GroupID: fetch.GroupID, MemberID: fetch.MemberID, ShareSessionEpoch: 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: f.topicID,
			Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
				AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{
					AcknowledgeTypes: []int8{1},
				}}}}}}}

	r := newResolver(t, resolver.Config{Seeds: f.cluster.Addrs()})
	setShareStarts(t, f.cluster, f.group, f.topic, 0)
	eventually(t, "a record to acknowledge", func() error {
		resp, err := fetch.RequestWith(t.Context(), r)
		if err == nil && (len(resp.Topics) == 0 || len(resp.Topics[0].Partitions[0].AcquiredRecords) == 0) {
			err = fmt.Errorf("none acquired: %+v", resp)
		}
		return err
	})
	err := firstKafkaError(askNode[kmsg.Response](t, f.cluster, f.groupCoordinator, ack))
	if !errors.Is(err, kerr.ShareSessionNotFound) {
		t.Errorf("the group's coordinator answered %v, want SHARE_SESSION_NOT_FOUND", err)
	}
	res, err := r.Do(patientContext(t), ack)
	if err != nil {
		t.Fatal(err)
	}
	if err := firstKafkaError(res.Response); res.Parts[0].Broker != f.leader || err != nil {
		t.Errorf("broker %d (leader %d) answered %v", res.Parts[0].Broker, f.leader, err)
	}
}

// needAPI skips a test on a release that is too old for an API.
func needAPI(t *testing.T, c *kafka.Cluster, key kmsg.Key) {
	old := key >= kmsg.ConsumerGroupHeartbeat && !c.AtLeast(4, 0) ||
		key >= kmsg.ShareGroupHeartbeat && !c.AtLeast(4, 2) ||
		key >= kmsg.StreamsGroupTopologyDescriptionUpdate && !c.AtLeast(4, 4)
	if old {
		t.Skipf("Kafka %s does not serve %s", c.Version, key.Name())
	}
}

// routeOnce sends a request through a new resolver, which must need one attempt.
func routeOnce(t *testing.T, c *kafka.Cluster, req kmsg.Request, opts ...resolver.Option) []resolver.Part {
	t.Helper()
	attempts := make(chan resolver.Attempt, 1000)
	r := newResolver(t, resolver.Config{Seeds: c.Addrs(), OnAttempt: func(a resolver.Attempt) {
		if a.Key == kmsg.Key(req.Key()) {
			attempts <- a
		}
	}})
	res, err := r.Do(patientContext(t), req, opts...)
	if err != nil || len(attempts) != 1 {
		t.Fatalf("the resolver made %d attempts and returned %v", len(attempts), err)
	}
	return res.Parts
}

// askNode returns one node's own answer, whatever it is.
func askNode[R kmsg.Response](t *testing.T, c *kafka.Cluster, id int32, req kmsg.Request) R {
	t.Helper()
	resp, err := c.Ask(patientContext(t), id, req)
	if err != nil {
		t.Fatalf("%s at broker %d: %v", kmsg.NameForKey(req.Key()), id, err)
	}
	return resp.(R)
}

// controllerInMetadata returns the controller in ZooKeeper mode, and any broker in KRaft mode.
func controllerInMetadata(t *testing.T, c *kafka.Cluster) int32 {
	return askNode[*kmsg.MetadataResponse](t, c, 1,
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).ControllerID
}

// idCoordinatedBy returns a new group or transactional id that Kafka gives to a broker.
func idCoordinatedBy(t *testing.T, c *kafka.Cluster, kind routing.CoordinatorKind, broker int32) string {
	t.Helper()
	req := &kmsg.FindCoordinatorRequest{CoordinatorType: kind.KeyType()}
	prefix := uniqueName("id")
	for i := range 100 {
		req.CoordinatorKeys = append(req.CoordinatorKeys, fmt.Sprint(prefix, i))
	}
	for _, found := range askNode[*kmsg.FindCoordinatorResponse](t, c, broker, req).Coordinators {
		if found.ErrorCode == 0 && found.NodeID == broker {
			return found.Key
		}
	}
	t.Fatalf("broker %d is no %v coordinator", broker, kind)
	return ""
}

// firstKafkaError returns the first error code at any depth of a response.
func firstKafkaError(resp kmsg.Response) error {
	var find func(reflect.Value) int64
	find = func(v reflect.Value) (code int64) {
		switch v.Kind() {
		case reflect.Struct:
			if field := v.FieldByName("ErrorCode"); field.IsValid() {
				code = field.Int()
			}
			for i := 0; code == 0 && i < v.NumField(); i++ {
				code = find(v.Field(i))
			}
		case reflect.Slice:
			for i := 0; code == 0 && i < v.Len(); i++ {
				code = find(v.Index(i))
			}
		}
		return code
	}
	return kerr.ErrorForCode(int16(find(reflect.ValueOf(resp).Elem())))
}
