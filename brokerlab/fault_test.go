package brokerlab_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func TestAFaultThatCannotStrikeIsRefused(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		for cause, fault := range map[string]brokerlab.Fault{
			"no broker 9":      {Broker: 9, Drop: true},
			"no effect":        {Keys: []kmsg.Key{kmsg.Produce}, AfterApply: true},
			"negative":         {Count: -1, Drop: true},
			"name their topic": {Partitions: []int32{0}, Drop: true},
			"never strike":     {Keys: []kmsg.Key{kmsg.Heartbeat, kmsg.EndTxn}, Topic: "t", Drop: true},
		} {
			if _, err := lab.Arm(fault); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want an error with %q", err, cause)
			}
		}
		lab.Inject(brokerlab.Fault{Delay: 0})
		wiretest.Want(t, "armed faults", len(lab.ArmedFaults()), 0)
		defer func() { wiretest.Want(t, "Inject panics", recover() != nil, true) }()
		lab.Inject(brokerlab.Fault{Broker: 9, Drop: true})
	})
}

func TestAWatcherCountsAndShadowsNoFault(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		watcher, err := lab.Arm(brokerlab.Fault{Match: func(kmsg.Request) bool { return true }})
		lab.Must(err)
		once, err := lab.Arm(brokerlab.Fault{Code: kerr.RequestTimedOut.Code, Count: 1})
		lab.Must(err)
		wiretest.WantCode(t, lab.Connect(1).ListOffset(-1).ErrorCode, kerr.RequestTimedOut)
		wiretest.WantCode(t, lab.Connect(1).ListOffset(-1).ErrorCode, nil)
		wiretest.Want(t, "counts", fmt.Sprint(watcher.Struck(), once.Struck(), len(lab.ArmedFaults())), "2 1 1")
	})
}

// produceEverywhere writes a record to both partitions of topics a and b, and returns each one's code and end.
func produceEverywhere(lab wiretest.Lab, version int16) string {
	req := &kmsg.ProduceRequest{Version: version, Acks: 1}
	names := map[[16]byte]string{}
	for _, name := range []string{"a", "b"} {
		state, _ := lab.Topic(name)
		names[state.ID] = name
		topic := kmsg.ProduceRequestTopic{Topic: name, TopicID: state.ID}
		for p := range int32(2) {
			batch := wiretest.Batch(record.NoProducer(), "v")
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: batch})
		}
		req.Topics = append(req.Topics, topic)
	}
	var topics []string
	for _, t := range wiretest.Ask[*kmsg.ProduceResponse](lab.Connect(1), req).Topics {
		state, _ := lab.Topic(t.Topic + names[t.TopicID])
		results := make([]string, len(t.Partitions))
		for _, p := range t.Partitions {
			results[p.Partition] = fmt.Sprintf("%d@%d", p.ErrorCode, state.Partitions[p.Partition].End)
		}
		topics = append(topics, fmt.Sprint(state.Name, results))
	}
	slices.Sort(topics)
	return strings.Join(topics, " ")
}

func TestAFaultStrikesOnlyTheItemsThatItNames(t *testing.T) {
	for want, fault := range map[string]brokerlab.Fault{
		"a[7@0 7@0] b[0@1 0@1]": {Topic: "a"},
		"a[0@1 0@1] b[0@1 7@0]": {Topic: "b", Partitions: []int32{1}},
		"a[7@1 0@1] b[0@1 0@1]": {Topic: "a", Partitions: []int32{0}, AfterApply: true},
		"a[0@1 0@1] b[0@1 0@1]": {Topic: "a", Group: "g"},
	} {
		for _, version := range []int16{12, 13} { // by name and by id
			wiretest.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wiretest.Lab) {
				fault.Code = kerr.RequestTimedOut.Code
				lab.Inject(fault)
				lab.Must(lab.CreateTopic("a", 2, 1, nil))
				lab.Must(lab.CreateTopic("b", 2, 1, nil))
				wiretest.Want(t, fmt.Sprint("version ", version), produceEverywhere(lab, version), want)
			})
		}
	}
}

func TestAFaultPicksAGroupOrATopicInOtherAPIs(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Brokers: 1}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		lab.Must(lab.MoveCoordinator("g", 1))
		lab.Inject(brokerlab.Fault{Group: "g", Code: kerr.GroupAuthorizationFailed.Code})
		lab.Inject(brokerlab.Fault{Topic: wiretest.Topic, Code: kerr.LeaderNotAvailable.Code})
		c := lab.Connect(1)

		describe := &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{"g", "h"}}
		groups := wiretest.Ask[*kmsg.DescribeGroupsResponse](c, describe).Groups
		wiretest.Want(t, "groups",
			fmt.Sprint(groups[0].Group, groups[0].ErrorCode, groups[1].Group, groups[1].ErrorCode), "h0g30")
		for group, want := range map[string]*kerr.Error{"g": kerr.GroupAuthorizationFailed, "h": kerr.UnknownMemberID} {
			beat := wiretest.Ask[*kmsg.HeartbeatResponse](c, &kmsg.HeartbeatRequest{Group: group, MemberID: "m"})
			wiretest.WantCode(t, beat.ErrorCode, want)
		}

		req := &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: new(wiretest.Topic)}}}
		resp := wiretest.Ask[*kmsg.MetadataResponse](c, req)
		wiretest.WantCode(t, resp.Topics[0].ErrorCode, kerr.LeaderNotAvailable)
		wiretest.Want(t, "the code of the whole, and the brokers", fmt.Sprint(resp.ErrorCode, len(resp.Brokers)), "0 1")
	})
}

func TestAHookAnswersOrLeavesItToTheBroker(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Answer: func(req kmsg.Request) kmsg.Response {
			if req.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp == -2 {
				return nil
			}
			partitions := []kmsg.ListOffsetsResponseTopicPartition{{Offset: 42}}
			return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Partitions: partitions}}}
		}})
		wiretest.Want(t, "the hook's end", lab.Connect(1).ListOffset(-1).Offset, 42)
		wiretest.Want(t, "the broker's start", lab.Connect(1).ListOffset(-2).Offset, 0)
	})
}
