package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// checkLimits sends requests that Kafka refuses whole, and that succeed through
// the resolver. It leaves much behind, so it needs a cluster that is not shared.
func checkLimits(t *testing.T, c *kafka.Cluster) {
	topics := &kmsg.CreateTopicsRequest{TimeoutMillis: 60000, ValidateOnly: true}
	for i := range 1000 {
		topics.Topics = append(topics.Topics,
			kmsg.CreateTopicsRequestTopic{Topic: fmt.Sprint("many-", i), NumPartitions: 12, ReplicationFactor: 1})
	}
	rules := kmsg.NewPtrCreateACLsRequest()
	for i := range 10_100 {
		rules.Creations = append(rules.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: fmt.Sprint("many-", i),
			ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:app", Host: "*",
			Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	r := newResolver(t, resolver.Config{Seeds: c.Addrs(), Timeout: patience})
	for _, req := range []kmsg.Request{topics, rules} {
		name := kmsg.NameForKey(req.Key())
		if firstKafkaError(askNode[kmsg.Response](t, c, 1, req)) == nil {
			t.Errorf("%s: Kafka took it whole", name)
		}
		if resp, err := r.Request(t.Context(), req); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if err := firstKafkaError(resp); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	// Each commit's record holds the group's name, so these come to 1.2 MB.
	const partitions = 40
	group, topic := strings.Repeat("g", 30_000), newTopic(t, c, partitions, 1)
	var offsets kadm.Offsets
	for p := range int32(partitions) {
		offsets.AddOffset(topic, p, 0, -1)
	}
	client := admin.New(r)
	if _, err := client.CommitOffsets(t.Context(), group, offsets); err != nil {
		t.Fatal(resolver.Failures(err)[0].Err)
	}
	if stored, err := client.FetchOffsets(t.Context(), group); err != nil || len(stored[topic]) != partitions {
		t.Errorf("%d commits are stored: %s", len(stored[topic]), resolver.Code(err))
	}
}

// checkConnectionLimit leaves broker 1 refusing every new connection.
func checkConnectionLimit(t *testing.T, c *kafka.Cluster) {
	limit := []kadm.AlterConfig{{Name: "max.connections.per.ip.overrides", Value: new("127.0.0.1:0")}}
	if _, err := newKadm(t, c.Addrs()).AlterBrokerConfigs(patientContext(t), limit, 1); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the limit", func() error {
		_, err := admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()})).BrokerMetadata(t.Context())
		if text := fmt.Sprint(err); !strings.Contains(text, "max.connections.per.ip") || strings.Contains(text, "TLS") {
			return fmt.Errorf("got %s", text)
		}
		return nil
	})
}
