package conformance

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

func topicOperations() []kmsg.ACLOperation {
	return []kmsg.ACLOperation{
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs,
		kmsg.ACLOperationAlterConfigs,
	}
}

func pickOne[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// seededRules returns up to eight rules on names that only this topic can match.
func seededRules(seed uint64, topic string, hosts []string) (rules []admin.ACL) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range random.IntN(9) {
		rules = append(rules, admin.ACL{
			Type:      kmsg.ACLResourceTypeTopic,
			Name:      pickOne(random, topic, topic, topic, topic[:len(topic)-2], topic+"x"),
			Pattern:   pickOne(random, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed),
			Principal: pickOne(random, "User:alice", "User:alice", "User:*", "User:*", "User:bob", "Group:alice"),
			Host:      pickOne(random, hosts...),
			Operation: pickOne(random, append(topicOperations(), kmsg.ACLOperationAll, kmsg.ACLOperationAll)...),
			Permission: pickOne(random,
				kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny),
		})
	}
	return rules
}

// Each of 500 topics has rules of its own. The oracle is what Kafka tells alice that she may do on it.
func TestCheckAccessAgreesWithKafka(t *testing.T) {
	c := ownCluster(t, kafka.Config{
		Nodes: 1, Authorizer: true, Listeners: map[string]string{"LOGIN": "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"broker.session.timeout.ms":                   "60000",
			"allow.everyone.if.no.acl.found":              "true",
			"listener.name.login.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.login.plain.sasl.jaas.config": securityPackage +
				"plain.PlainLoginModule required user_alice=secret;",
		},
	})
	ctx := patientContext(t)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	client := admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs(), Timeout: patience}))
	hosts := []string{"*", "*", "*", "127.0.0.1", "127.0.0.2", "127.0.0.0/8", "127.0.0.9/24", "10.0.0.0/8", "::/0"}
	var topics []string
	var rules []admin.ACL
	for seed := range uint64(500) {
		topics = append(topics, fmt.Sprintf("set%03d-topic", seed))
		rules = append(rules, seededRules(seed, topics[seed], hosts)...)
	}
	must(client.CreateTopics(ctx, 1, 1, nil, topics...))
	must(client.CreateACLs(ctx, admin.SortACLs(rules)...))

	alice := newKgo(t, c.ListenerAddrs("LOGIN"), kgo.SASL(plain.Auth{User: "alice", Pass: "secret"}.AsMechanism()))
	reasons := map[diagnose.AccessReason]int{}
	compare := func() {
		reply, err := (&kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true}).RequestWith(ctx, alice)
		must(reply, err)
		granted := map[string]int32{}
		for _, topic := range reply.Topics {
			granted[*topic.Topic] = topic.AuthorizedOperations
		}
		for _, topic := range topics {
			for _, operation := range topicOperations() {
				// Kafka lists no topic that she may not describe, and so says nothing of her other rights there.
				bits, listed := granted[topic]
				if listed || operation == kmsg.ACLOperationDescribe {
					reasons[compareAccess(t, client, topic, operation, bits&(1<<operation) != 0)]++
				}
			}
		}
	}
	compare()

	// A rule on every topic closes those that were open, and shows her the rights that were out of sight.
	must(client.CreateACLs(ctx, admin.ACL{
		Type: kmsg.ACLResourceTypeTopic, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral, Host: "*",
		Principal: "User:*", Operation: kmsg.ACLOperationDescribe, Permission: kmsg.ACLPermissionTypeAllow,
	}))
	compare()
	t.Log(reasons)
	if len(reasons) != 4 {
		t.Errorf("the rules should give four reasons, not %v", reasons)
	}
}

func compareAccess(
	t *testing.T, client *admin.Client, topic string, operation kmsg.ACLOperation, allowed bool,
) diagnose.AccessReason {
	request := diagnose.AccessRequest{
		Principal: "User:alice", Host: netip.MustParseAddr("127.0.0.1"),
		Operation: operation, Type: kmsg.ACLResourceTypeTopic, Name: topic,
	}
	known := diagnose.AccessSettings{Standard: diagnose.Yes, SuperUser: diagnose.No, OpenByDefault: diagnose.Yes}
	check, err := inspect.CheckAccess(t.Context(), client, request, known)
	if err != nil || (check.Allowed == diagnose.Yes) != allowed {
		t.Fatalf("%s on %s: Kafka says %v, and kroute %+v, %v", operation, topic, allowed, check, err)
	}
	return check.Reason
}
