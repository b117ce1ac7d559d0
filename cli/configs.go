package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func configCommands() []*command {
	return []*command{{
		name: "describe-configs", category: categoryConfigs,
		summary: "Show configs, and where each value comes from",
		details: "Without --all or --key it shows what is set on each resource itself. With no resource named it covers every topic, " +
			"every broker and the brokers' defaults. Kafka never tells the value of a sensitive config.",
		examples: []string{"kroute describe-configs --topic orders", "kroute describe-configs --broker 1 --broker 2 --key num.io.threads"},
		flags: configResourceFlags(
			boolFlag("all", "also show inherited and default values"),
			listFlag("key", "show only this `KEY`, wherever its value comes from"),
		),
		run: runDescribeConfigs,
	}, alterConfigsCommand()}
}

func configResourceFlags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		listFlag("topic", "a `TOPIC`"),
		listFlag("broker", "a `BROKER` id"),
		boolFlag("broker-defaults", "the dynamic defaults of all brokers"),
		listFlag("broker-logger", "the log levels of a `BROKER`"),
		listFlag("group", "a `GROUP`; needs Kafka 4.0"),
		listFlag("client-metrics", "a client metrics subscription's `NAME`"),
	}, more...)
}

// A configScope is some resources of one kind.
type configScope struct {
	kind  kadm.ConfigResourceType
	names []string
}

func (s *session) configScopes() ([]configScope, error) {
	brokers, brokersErr := s.idList("broker")
	loggers, err := s.idList("broker-logger")
	scopes := []configScope{
		{kadm.ConfigResourceTopic, s.flags.StringSlice("topic")},
		{kadm.ConfigResourceBroker, idNames(brokers)},
		{kadm.ConfigResourceBrokerLogger, idNames(loggers)},
		{kadm.ConfigResourceGroupConfig, s.flags.StringSlice("group")},
		{kadm.ConfigResourceClientMetrics, s.flags.StringSlice("client-metrics")},
	}
	if s.flags.Bool("broker-defaults") {
		scopes[1].names = append(scopes[1].names, "")
	}
	return slices.DeleteFunc(scopes, func(c configScope) bool { return len(c.names) == 0 }), cmp.Or(brokersErr, err)
}

func idNames(ids []int32) []string {
	return mapEach(ids, func(id *int32) string { return strconv.Itoa(int(*id)) })
}

// A configSubject names a resource in JSON. Its type is the name of its flag.
type configSubject struct {
	Type   string `json:"type"`
	Topic  string `json:"topic,omitempty"`
	Broker *int   `json:"broker,omitempty"`
	Group  string `json:"group,omitempty"`
	Name   string `json:"name"`
}

func configSubjectOf(kind kadm.ConfigResourceType, name string) configSubject {
	subject := configSubject{Name: name}
	switch kind {
	case kadm.ConfigResourceTopic:
		subject.Type, subject.Topic = "topic", name
	case kadm.ConfigResourceGroupConfig:
		subject.Type, subject.Group = "group", name
	case kadm.ConfigResourceClientMetrics:
		subject.Type = "client-metrics"
	default:
		id, err := strconv.Atoi(name)
		if err != nil {
			return configSubject{Type: "broker-defaults"}
		}
		if subject.Type, subject.Broker = "broker", &id; kind == kadm.ConfigResourceBrokerLogger {
			subject.Type = "broker-logger"
		}
	}
	return subject
}

// A configValue is a config as a resource has it.
type configValue struct {
	Value     *string `json:"value"`
	Source    string  `json:"source"`
	Sensitive bool    `json:"sensitive"`
}

func valueOfConfig(c kadm.Config) configValue {
	v := configValue{Value: c.Value, Source: c.Source.String(), Sensitive: c.Sensitive || isSecretConfig(c.Key)}
	if v.Sensitive {
		v.Value = nil
	}
	return v
}

// isSecretConfig knows the configs of Kafka's password type by their names, for
// when no broker has said so yet.
func isSecretConfig(key string) bool {
	return slices.ContainsFunc([]string{"password", "secret", "sasl.jaas.config", "ssl.keystore.key"}, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

func (v *configValue) cell() cell {
	switch {
	case v == nil:
		return unknown()
	case v.Sensitive:
		return text("(hidden)")
	}
	return optionalText(v.Value)
}

type describedResource struct {
	configSubject
	Configs []describedConfig `json:"configs"`
}

type describedConfig struct {
	Key string `json:"key"`
	configValue
}

func runDescribeConfigs(ctx context.Context, s *session) error {
	scopes, err := s.configScopes()
	if err != nil {
		return err
	}
	everything := len(scopes) == 0
	if everything {
		m, err := s.admin.Metadata(ctx)
		if len(m.Brokers) == 0 {
			return err
		}
		scopes = []configScope{{kadm.ConfigResourceTopic, m.Topics.Names()}, {kadm.ConfigResourceBroker, append(idNames(m.Brokers.NodeIDs()), "")}}
	}
	resources, err := s.readConfigs(ctx, scopes, everything)
	var results []describedResource
	keys, seen := s.flags.StringSlice("key"), make(map[string]bool)
	for _, r := range resources {
		result := describedResource{configSubject: configSubjectOf(r.kind, r.Name), Configs: []describedConfig{}}
		for _, c := range r.Configs {
			if slices.Contains(keys, c.Key) || len(keys) == 0 && (s.flags.Bool("all") || c.Source == admin.OwnSource(r.kind, r.Name)) {
				result.Configs, seen[c.Key] = append(result.Configs, describedConfig{c.Key, valueOfConfig(c)}), true
			}
		}
		slices.SortFunc(result.Configs, func(a, b describedConfig) int { return cmp.Compare(a.Key, b.Key) })
		results = append(results, result)
	}
	for _, key := range keys {
		if !seen[key] && len(results) > 0 {
			s.notef("No resource that was asked has a config named %s.", key)
		}
	}
	return s.print(newReport(results, func(p *page) {
		p.table("TYPE", "NAME", "KEY", "VALUE", "SOURCE")
		for _, r := range results {
			for _, c := range r.Configs {
				p.row(text(r.Type), text(r.Name), text(c.Key), c.cell(), text(c.Source))
			}
		}
	}), err)
}

type configResource struct {
	kind kmsg.ConfigResourceType
	kadm.ResourceConfig
}

// readConfigs returns the resources that could be read, in the order of scopes.
// If the topics come from a listing, one that has been deleted since is no error.
func (s *session) readConfigs(ctx context.Context, scopes []configScope, listed bool) ([]configResource, error) {
	described, errs := make([]kadm.ResourceConfigs, len(scopes)), make([]error, len(scopes))
	var wg sync.WaitGroup
	for i, scope := range scopes {
		if len(scope.names) == 0 {
			continue
		}
		wg.Go(func() {
			described[i], errs[i] = s.admin.DescribeConfigs(ctx, scope.kind, scope.names...)
			errs[i] = forgive(listed, errs[i], kerr.UnknownTopicOrPartition)
		})
	}
	wg.Wait()
	var resources []configResource
	for i, scope := range scopes {
		if scope.kind == kadm.ConfigResourceBroker { // by number, so that 10 follows 9
			slices.SortStableFunc(described[i], func(a, b kadm.ResourceConfig) int { return cmp.Compare(len(a.Name), len(b.Name)) })
		}
		for _, r := range described[i] {
			if r.Err == nil {
				resources = append(resources, configResource{scope.kind, r})
			}
		}
	}
	return resources, errors.Join(errs...)
}
