package change_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// onClusterWith is onCluster for a lab with other settings. With Users, the client is root.
func onClusterWith(t *testing.T, cfg brokerlab.Config, test func(c *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.InMemory = true
		c := &cluster{T: t, ctx: t.Context(), lab: labtest.Start(t, cfg)}
		user := ""
		if cfg.Users != nil {
			user = "root"
		}
		c.client = c.connectAs(user)
		test(c)
	})
}

func (c *cluster) connectAs(user string) *admin.Client {
	cfg := resolver.Config{Seeds: c.lab.Addrs(), Dial: c.lab.Dial}
	if user != "" {
		cfg.SASL = plain.Auth{User: user, Pass: user}.AsMechanism()
	}
	client, err := admin.Open(cfg)
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

// onTopicAsAlice has the topic t, and a client of a user who may do only these things to it.
func onTopicAsAlice(t *testing.T, operations []kadm.ACLOperation, test func(c *cluster, alice *admin.Client)) {
	t.Helper()
	onClusterWith(t, brokerlab.Config{
		Users:    map[string]string{"root": "root", "alice": "alice"},
		Settings: map[string]string{"super.users": "User:root", "allow.everyone.if.no.acl.found": "false"},
	}, func(c *cluster) {
		c.must(c.lab.CreateTopic("t", 1, 3, map[string]string{"retention.ms": "1000000"}))
		for _, operation := range operations {
			_, err := c.client.CreateACLs(c.ctx, admin.ACL{
				Type: kmsg.ACLResourceTypeTopic, Name: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:alice", Host: "*", Operation: operation, Permission: kmsg.ACLPermissionTypeAllow,
			})
			c.must(err)
		}
		test(c, c.connectAs("alice"))
	})
}

func (c *cluster) fill(topic string, records int, opts ...kgo.Opt) {
	c.Helper()
	producer, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(c.lab.Addrs()...), kgo.Dialer(c.lab.Dial), kgo.DisableIdempotentWrite())...)
	c.must(err)
	defer producer.Close()
	for range records {
		c.must(producer.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Key: []byte("k")}).FirstErr())
	}
}

// remake deletes a topic, and makes another of its name.
func (c *cluster) remake(topic string, configs map[string]string) {
	c.Helper()
	_, err := c.client.DeleteTopic(c.ctx, topic)
	c.must(err)
	c.must(c.lab.CreateTopic(topic, 1, 3, configs))
}

// configRequest reads words such as "topic:t a=1 b+=x c-=y -d". "broker:" is the brokers' defaults.
func configRequest(line string) change.ConfigRequest {
	words := strings.Fields(line)
	kind, name, _ := strings.Cut(words[0], ":")
	request := change.ConfigRequest{Names: []string{name}, Kind: map[string]kadm.ConfigResourceType{
		"topic": kadm.ConfigResourceTopic, "broker": kadm.ConfigResourceBroker,
		"logger": kadm.ConfigResourceBrokerLogger,
	}[kind]}
	for _, word := range words[1:] {
		edit := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: word[1:]}
		if key, value, sets := strings.Cut(word, "="); sets {
			ops := map[string]kadm.IncrementalOp{"": kadm.SetConfig, "+": kadm.AppendConfig, "-": kadm.SubtractConfig}
			name := strings.TrimRight(key, "+-")
			edit = kadm.AlterConfig{Op: ops[key[len(name):]], Name: name, Value: &value}
		}
		request.Edits = append(request.Edits, edit)
	}
	return request
}

func (c *cluster) planConfigs(line string) *change.Plan[*change.ConfigChange] {
	c.Helper()
	plan, err := change.Configs(c.ctx, c.client, configRequest(line))
	c.must(err)
	return plan
}

func (c *cluster) alter(line string) *change.Plan[*change.ConfigChange] {
	c.Helper()
	return applyAll(c.planConfigs(line), nil)(c)
}

// ownConfigs spells the configs that are set on a resource, such as "topic:t", as "a=1 b=2".
func (c *cluster) ownConfigs(resource string) string {
	c.Helper()
	request := configRequest(resource)
	resources, err := c.client.DescribeConfigs(c.ctx, request.Kind, request.Names...)
	c.must(err)
	var pairs []string
	for _, config := range resources[0].Configs {
		if config.Source == admin.OwnSource(request.Kind, request.Names[0]) {
			pairs = append(pairs, config.Key+"="+config.MaybeValue())
		}
	}
	return strings.Join(pairs, " ")
}

func risksText[C change.Change](plan *change.Plan[C]) string {
	var lines []string
	for _, entry := range plan.Entries() {
		for _, risk := range entry.Risks {
			lines = append(lines, string(risk.Kind)+": "+risk.Message)
		}
	}
	return strings.Join(lines, "\n")
}
