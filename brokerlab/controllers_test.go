package brokerlab_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func dedicated() brokerlab.Config { return brokerlab.Config{KRaft: true, Controllers: 3} }

func createTopicRequest(name string, partitions int32) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: 1},
	}}
}

func createTopicAt(lab wiretest.Lab, id int32, req *kmsg.CreateTopicsRequest) int16 {
	return wiretest.Ask[*kmsg.CreateTopicsResponse](lab.Connect(id), req).Topics[0].ErrorCode
}

func TestControllersAnswerWithoutBrokersAndElectByMajority(t *testing.T) {
	wiretest.Run(t, dedicated(), func(t *testing.T, lab wiretest.Lab) {
		active := func(ask int32) int32 {
			req := &kmsg.DescribeClusterRequest{Version: 1, EndpointType: 2}
			resp := wiretest.Ask[*kmsg.DescribeClusterResponse](lab.Connect(ask), req)
			wiretest.Want(t, "controllers", len(resp.Brokers), 3)
			return resp.ControllerID
		}
		wiretest.WantCode(t, createTopicAt(lab, 1002, createTopicRequest("a", 1)), kerr.NotController)
		wiretest.Want(t, "misroutes", len(lab.Misroutes()), 1)
		wiretest.WantCode(t, createTopicAt(lab, 1001, createTopicRequest("a", 1)), nil)
		for id := range int32(3) {
			lab.Must(lab.StopBroker(id + 1))
		}
		wiretest.Want(t, "the active controller", active(1003), 1001)
		lab.Must(lab.KillBroker(1001))
		wiretest.Want(t, "its successor", active(1003), 1002)
		lab.Must(lab.HangBroker(1002))
		wiretest.Want(t, "the leader of a minority", active(1003), -1)
		lab.Must(lab.StartBroker(1001))
		wiretest.Want(t, "the leader of the new majority", active(1003), 1001)
	})
}

func TestABrokerForwardsOnceTheQuorumHasALeader(t *testing.T) {
	wiretest.Run(t, dedicated(), func(t *testing.T, lab wiretest.Lab) {
		lab.Must(lab.StopBroker(1001))
		lab.Must(lab.StopBroker(1002))
		start := time.Now()
		wiretest.WantCode(t, createTopicAt(lab, 1, createTopicRequest("a", 1)), kerr.RequestTimedOut)
		wiretest.Want(t, "the wait", time.Since(start), time.Minute)

		conn, req := lab.Connect(1), createTopicRequest("a", 1)
		conn.Post(req)
		time.Sleep(time.Second)
		lab.Must(lab.StartBroker(1002))
		wiretest.WantCode(t, wiretest.Await[*kmsg.CreateTopicsResponse](conn, req).Topics[0].ErrorCode, nil)
	})
}

func TestKRaftAppliesNothingOfALateOrOversizedRequest(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{KRaft: true}, func(t *testing.T, lab wiretest.Lab) {
		late := createTopicRequest("late", 1)
		late.TimeoutMillis = 0
		wiretest.WantCode(t, createTopicAt(lab, 1, late), kerr.RequestTimedOut)
		// The topic itself is a record too.
		wiretest.WantCode(t, createTopicAt(lab, 1, createTopicRequest("large", 10_000)), kerr.PolicyViolation)
		wiretest.Want(t, "topics", len(lab.State().Topics), 0)

		lab.Must(lab.CreateTopic("moved", 10_001, 1, nil))
		topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: "moved"}
		for p := range int32(10_001) {
			move := kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: p, Replicas: []int32{1, 2}}
			topic.Partitions = append(topic.Partitions, move)
		}
		req := &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 1000}
		req.Topics = append(req.Topics, topic)
		resp := wiretest.Ask[*kmsg.AlterPartitionAssignmentsResponse](lab.Connect(1), req)
		wiretest.WantCode(t, resp.ErrorCode, kerr.PolicyViolation)
		moved, _ := lab.Topic("moved")
		wiretest.Want(t, "replicas", len(moved.Partitions[0].Replicas), 1)
	})
}

func TestAnAddedBrokerTakesNewReplicas(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Brokers: 1, Racks: []string{"a", "b"}}, func(t *testing.T, lab wiretest.Lab) {
		id, err := lab.AddBroker()
		lab.Must(err)
		wiretest.Want(t, "the new broker", fmt.Sprint(id, lab.Broker(id).Rack, len(lab.Addrs())), "2b2")
		lab.Create(2)
		lab.Connect(1).Store(-1, "copied")
		lab.Must(lab.StopBroker(1))
		wiretest.Want(t, "records", fmt.Sprint(lab.Connect(2).Values(0)), "[copied]")
	})
}

func TestABrokerListensAndAdvertisesWhereItIsTold(t *testing.T) {
	cfg := brokerlab.Config{Brokers: 1, Listen: netip.MustParseAddr("127.0.0.2"), Advertise: "kafka.test"}
	lab := labtest.Start(t, cfg)
	port, found := strings.CutPrefix(lab.Addr(1), "127.0.0.2:")
	wiretest.Want(t, "on the chosen address", found, true)
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addr(1)))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	req := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
		ConfigNames: []string{"advertised.listeners", "listeners"},
	}}}
	resp, err := req.RequestWith(t.Context(), client.SeedBrokers()[0]) // the advertised host is never dialled
	if err != nil {
		t.Fatal(err)
	}
	configs := resp.Resources[0].Configs
	wiretest.Want(t, "advertised.listeners", *configs[0].Value, "PLAINTEXT://kafka.test:"+port)
	wiretest.Want(t, "listeners", *configs[1].Value, "PLAINTEXT://127.0.0.2:"+port)
}
