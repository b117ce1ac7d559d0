package conformance

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func controllerScenarios() []parityScenario {
	return []parityScenario{
		{name: "a timeout of zero", since: [2]int{4, 0}, play: playZeroTimeout},
		{name: "the controller's limit on records", since: [2]int{4, 0}, play: playRecordLimit},
		{name: "listeners", play: playListeners},
	}
}

func playZeroTimeout(s *side) {
	topic, _ := s.topic("kept", nil, []int32{1, 2})
	for _, req := range []kmsg.Request{
		createRequest(sizedTopic(s.name("new"), 1, 1)), deleteRequest(kmsg.DeleteTopicsRequestTopic{Topic: &topic}),
		growRequest(topic, 2), electRequest(0, topic, 0), reassignRequest(topic, 0, []int32{2, 1}),
		listReassignmentsRequest(topic, 0), &kmsg.UpdateFeaturesRequest{ValidateOnly: true},
	} {
		req.(kmsg.SetTimeoutRequest).SetTimeout(0)
		s.compare(kmsg.NameForKey(req.Key()), 1, req)
	}
	s.topic("later", nil, []int32{1}) // once this shows, so would any change above
	s.compare("nothing changed", 1, metadataRequest(topic, s.name("new")), "Topic", "Replicas")
}

func playRecordLimit(s *side) {
	for _, partitions := range []int32{9_999, 10_000} {
		req := createRequest(sizedTopic(s.name("large"), partitions, 1))
		req.ValidateOnly = true
		s.compare(fmt.Sprint(partitions, " partitions"), 1, req)
	}
	rules := aclsRequest()
	for i := range 10_001 {
		rules.Creations = append(rules.Creations, topicACL(fmt.Sprint(i), s.name("u"), kmsg.ACLOperationRead, allow))
	}
	results := s.ask(1, rules).(*kmsg.CreateACLsResponse).Results
	s.note("%d rules get %d to %d", len(results), results[0].ErrorCode, results[len(results)-1].ErrorCode)
	s.compare("none was stored", 1, describeACLsRequest(nil, kmsg.ACLResourcePatternTypeAny, s.name("u")), "Host")
}

func playListeners(s *side) {
	for _, name := range []string{"listeners", "advertised.listeners"} {
		resp := s.must(2, describeConfigsRequest(brokerKind, "2", name)).(*kmsg.DescribeConfigsResponse)
		c := resp.Resources[0].Configs[0]
		s.note("%s from %s has the address: %t", name, c.Source, strings.Contains(*c.Value, "://"+s.cluster.addrs[1]))
	}
}

// playUnregister needs broker 3 to be stopped.
func playUnregister(s *side) {
	s.as(parityGuest).compare("unregister without the right", 1, &kmsg.UnregisterBrokerRequest{BrokerID: 3})
	s.compare("unregister an unknown broker", 1, &kmsg.UnregisterBrokerRequest{BrokerID: 9})
	s.compare("unregister", 1, &kmsg.UnregisterBrokerRequest{BrokerID: 3})
	all := &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true}
	s.note("%s", outline(s.await(1, all, not(showing("NodeID:3", "NodeID"))), "NodeID"))
	s.compare("create on it", 1, createRequest(assignedTopic(s.name("gone"), nil, []int32{1, 3})))
}

// askPlain sends one request without a login, and returns nil if the node hangs up.
func askPlain(t *testing.T, addr string, req kmsg.Request, version int16) kmsg.Response {
	conn, err := dialWire(addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	req.SetVersion(version)
	resp, err := conn.roundTrip(req)
	if errors.Is(err, errHungUp) {
		return nil
	} else if err != nil {
		t.Fatal(err)
	}
	return resp
}

// controllerAnswers finds the controllers through a broker, and notes what they
// answer to requests that change nothing. It also returns the APIs that they advertise.
func controllerAnswers(t *testing.T, broker string) (notes []string, apis map[int16]bool) {
	quorum := askPlain(t, broker, quorumRequest("__cluster_metadata"), 2).(*kmsg.DescribeQuorumResponse)
	leader, addrs := quorum.Topics[0].Partitions[0].LeaderID, map[string]string{}
	for _, node := range quorum.Nodes {
		role := "standby"
		if node.NodeID == leader {
			role = "active"
		}
		addrs[role] = net.JoinHostPort(node.Listeners[0].Host, fmt.Sprint(node.Listeners[0].Port))
	}
	probe := createRequest(sizedTopic("controller-probe", 1, 1))
	probe.ValidateOnly = true
	config := setRequest(brokerKind, "2", "log.cleaner.backoff.ms", "20000")
	config.ValidateOnly = true
	for _, role := range []string{"active", "standby"} {
		note := func(req kmsg.Request, version int16) {
			answer := "hangs up"
			if resp := askPlain(t, addrs[role], req, version); resp != nil {
				answer = outline(resp)
			}
			notes = append(notes, fmt.Sprintf("%s, %s: %s", role, kmsg.NameForKey(req.Key()), answer))
		}
		described := askPlain(t, addrs[role], &kmsg.DescribeClusterRequest{EndpointType: 2}, 1)
		cluster := described.(*kmsg.DescribeClusterResponse)
		notes = append(notes, fmt.Sprint(cluster.EndpointType, len(cluster.Brokers), cluster.ControllerID == leader))
		note(&kmsg.DescribeClusterRequest{EndpointType: 1}, 1)
		note(&kmsg.DescribeClusterRequest{}, 0)
		note(metadataRequest(), 12)
		note(quorumRequest("__cluster_metadata"), 2)
		note(probe, 7)
		note(config, 1)
		note(listReassignmentsRequest("none", 0), 0)
		note(electRequest(0, "none", 0), 2)
		note(reassignRequest("none", 0, nil), 0)
		note(describeConfigsRequest(brokerKind, ""), 4)
		note(&kmsg.UnregisterBrokerRequest{BrokerID: 99}, 0)
	}
	apis = map[int16]bool{}
	versions := askPlain(t, addrs["active"], &kmsg.ApiVersionsRequest{}, 0).(*kmsg.ApiVersionsResponse)
	for _, api := range versions.ApiKeys {
		apis[api.ApiKey] = true
	}
	return notes, apis
}

func TestTheLabsControllersAnswerAsKafkasDo(t *testing.T) {
	if distribution(t).ZooKeeper() {
		t.Skip("needs KRaft")
	}
	lab := labtest.Start(t, brokerlab.Config{KRaft: true, Controllers: 3})
	got, offered := controllerAnswers(t, lab.Addr(1))
	want, served := controllerAnswers(t, sharedCluster(t).Addr(1))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-Kafka +lab:\n%s", diff)
	}
	for key := range offered {
		if !served[key] {
			t.Errorf("the lab's controllers advertise %s, and Kafka's do not", kmsg.NameForKey(key))
		}
	}
}
