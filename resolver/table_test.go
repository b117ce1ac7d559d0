package resolver_test

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/routing"
)

func produce(topic string) *kmsg.ProduceRequest {
	record := kmsg.Record{Length: 6}
	batch := (&kmsg.RecordBatch{
		Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return &kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// aim makes a message about group g, transactional id x and partition t/0.
func aim(v reflect.Value) {
	if defaulted, ok := v.Addr().Interface().(interface{ Default() }); ok {
		defaulted.Default()
	}
	names := map[string]string{
		"Group": "g", "Groups": "g", "TransactionalID": "x", "TransactionalIDs": "x", "Topic": "t", "MemberID": "m",
		"GroupID": "g", "GroupIDs": "g",
	}
	lists := []string{
		"Groups", "GroupIDs", "TransactionalIDs", "Topics", "Partitions", "Markers", "Protocols", "Deletions",
	}
	for i := range v.NumField() {
		field, name := v.Field(i), v.Type().Field(i).Name
		if field.Kind() == reflect.Slice && slices.Contains(lists, name) {
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			if field = field.Index(0); field.Kind() == reflect.Struct {
				aim(field)
			}
		}
		switch text := names[name]; {
		case text != "" && field.Kind() == reflect.String:
			field.SetString(text)
		case text != "" && field.Kind() == reflect.Pointer:
			field.Set(reflect.ValueOf(&text))
		case name == "SessionTimeoutMillis", name == "TransactionTimeoutMillis":
			field.SetInt(10000)
		}
	}
}

func sample(key kmsg.Key) kmsg.Request {
	req := key.Request()
	aim(reflect.ValueOf(req).Elem())
	switch q := req.(type) {
	case *kmsg.ProduceRequest:
		return produce("t")
	case *kmsg.DeleteTopicsRequest:
		q.Topics[0].Topic = new("absent")
	case *kmsg.ConsumerGroupHeartbeatRequest:
		q.MemberEpoch, q.Topics = 1, nil
	case *kmsg.ShareGroupHeartbeatRequest:
		q.MemberEpoch = 1
	case *kmsg.DescribeShareGroupOffsetsRequest:
		q.Groups[0].Topics = nil // Any broker answers for named partitions.
	case *kmsg.SyncGroupRequest:
		q.ProtocolType, q.Protocol = new("consumer"), new("range")
	case *kmsg.OffsetFetchRequest:
		return fetchOffsets("g")
	}
	return req
}

// Each role is on a broker of its own, and the lab, which does not know the
// table, says which brokers own each request. The owners give away
// the class.
func TestTheLabAgreesWithEveryRowThatItServes(t *testing.T) {
	const controller, groups, transactions, leader = 1, 2, 3, 4
	classes := map[int32]string{
		controller: "controller", groups: "coordinator(group)",
		transactions: "coordinator(txn)", leader: "specific(leader)",
	}
	settings := map[string]string{
		"offsets.topic.replication.factor": "4", "transaction.state.log.replication.factor": "4",
	}
	onLab(t, brokerlab.Config{Brokers: 4, Settings: settings}, func(g *rig) {
		g.must(g.lab.CreateTopic("filler", 3, 1, nil), g.lab.CreateTopic("t", 1, 1, nil))
		g.must(g.lab.MoveController(controller))
		g.must(g.lab.MoveCoordinator("g", groups), g.lab.MoveTransactionCoordinator("x", transactions))
		state, _ := g.lab.Topic("t")
		if state.Partitions[0].Leader != leader {
			g.Fatalf("t is on %v", state.Partitions[0].Replicas)
		}
		type batch = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch
		aimed := func(key kmsg.Key) kmsg.Request {
			req := sample(key)
			switch q := req.(type) {
			case *kmsg.ShareFetchRequest:
				q.Topics[0].TopicID = state.ID
				q.MaxRecords = 1
			case *kmsg.ShareAcknowledgeRequest:
				q.Topics[0].TopicID = state.ID
				q.ShareSessionEpoch = 1
				q.Topics[0].Partitions[0].AcknowledgementBatches = []batch{{AcknowledgeTypes: []int8{1}}}
			}
			return req
		}
		// A broker cannot tell that it is the wrong one for these, so their class
		// shows only in what the resolver does with no broker named.
		callers := map[kmsg.Key]int{kmsg.AlterReplicaLogDirs: 0, kmsg.DescribeLogDirs: 4}

		for _, api := range g.do(kmsg.NewPtrApiVersionsRequest()).Response.(*kmsg.ApiVersionsResponse).ApiKeys {
			key := kmsg.Key(api.ApiKey)
			route := routing.Of(key)
			if key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate || route.Internal {
				continue
			}
			plan, _ := g.r.Explain(g.Context(), aimed(key)) // a refusal has no legs
			if legs, ok := callers[key]; ok {
				if route.Selector != routing.Caller || len(plan.Legs) != legs {
					g.Errorf("%s is %v, with legs %v", key.Name(), route, plan.Legs)
				}
				continue
			}

			owners := []int32{1, 2, 3, 4}
			g.forget()
			for _, id := range owners {
				if key == kmsg.ShareAcknowledge { // It needs a session, which only a fetch opens.
					opening := sample(kmsg.ShareFetch).(*kmsg.ShareFetchRequest)
					opening.Topics = nil
					g.do(opening, resolver.ToBroker(id))
				}
				g.do(aimed(key), resolver.ToBroker(id))
			}
			for _, wrong := range g.lab.Misroutes() {
				owners = slices.DeleteFunc(owners, func(id int32) bool { return id == wrong.Broker })
			}
			want := "any"
			if len(owners) == 1 {
				want = classes[owners[0]]
				if len(plan.Legs) != 1 || plan.Legs[0].Broker.ID != owners[0] {
					g.Errorf("%s goes to %v, but its owner is broker %d", key.Name(), plan.Legs, owners[0])
				}
			}
			if key == kmsg.DescribeProducers {
				want = "specific(caller)" // any replica answers, and t has one
			}
			if route.String() != want || len(owners) != 1 && len(owners) != 4 {
				g.Errorf("%s is %v, but its owners are %v", key.Name(), route, owners)
			}
		}
	})
}

func TestAGroupNameIsNoShareCoordinatorKey(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		req := &kmsg.FindCoordinatorRequest{CoordinatorType: routing.Share.KeyType(), CoordinatorKeys: []string{"s1"}}
		found := g.do(req).Response.(*kmsg.FindCoordinatorResponse).Coordinators
		if found[0].ErrorCode != kerr.InvalidRequest.Code {
			g.Errorf("got %+v", found)
		}
	})
}
