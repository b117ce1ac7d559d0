package topics

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/inspect"
)

// resourceOptions say whose configs are meant.
type resourceOptions struct {
	topics, groups, clientMetrics []string
	brokers, loggers              []int32
	brokerDefaults                bool
}

func (o *resourceOptions) flags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		app.List(&o.topics, "topic", "a `TOPIC`"),
		app.IDs(&o.brokers, "broker", "a `BROKER` id"),
		app.Bool(&o.brokerDefaults, "broker-defaults", "the dynamic defaults of all brokers"),
		app.IDs(&o.loggers, "broker-logger", "the log levels of a `BROKER`"),
		app.List(&o.groups, "group", "a `GROUP`; needs Kafka 4.0"),
		app.List(&o.clientMetrics, "client-metrics", "a client metrics subscription's `NAME`"),
	}, more...)
}

func (o *resourceOptions) scopes() []inspect.ConfigScope {
	names := func(ids []int32) []string {
		return render.MapEach(ids, func(id *int32) string { return strconv.Itoa(int(*id)) })
	}
	brokers := names(o.brokers)
	if o.brokerDefaults {
		brokers = append(brokers, "")
	}
	return slices.DeleteFunc([]inspect.ConfigScope{
		{Kind: kadm.ConfigResourceTopic, Names: o.topics},
		{Kind: kadm.ConfigResourceBroker, Names: brokers},
		{Kind: kadm.ConfigResourceBrokerLogger, Names: names(o.loggers)},
		{Kind: kadm.ConfigResourceGroupConfig, Names: o.groups},
		{Kind: kadm.ConfigResourceClientMetrics, Names: o.clientMetrics},
	}, func(scope inspect.ConfigScope) bool { return len(scope.Names) == 0 })
}

// A resourceRow names a resource in JSON. Its type is the name of its flag.
type resourceRow struct {
	Type   string `json:"type"`
	Topic  string `json:"topic,omitempty"`
	Broker *int   `json:"broker,omitempty"`
	Group  string `json:"group,omitempty"`
	Name   string `json:"name"`
}

func resourceRowOf(kind kadm.ConfigResourceType, name string) resourceRow {
	switch kind {
	case kadm.ConfigResourceTopic:
		return resourceRow{Type: "topic", Topic: name, Name: name}
	case kadm.ConfigResourceGroupConfig:
		return resourceRow{Type: "group", Group: name, Name: name}
	case kadm.ConfigResourceClientMetrics:
		return resourceRow{Type: "client-metrics", Name: name}
	}
	id, err := strconv.Atoi(name)
	switch {
	case err != nil:
		return resourceRow{Type: "broker-defaults"}
	case kind == kadm.ConfigResourceBrokerLogger:
		return resourceRow{Type: "broker-logger", Broker: &id, Name: name}
	}
	return resourceRow{Type: "broker", Broker: &id, Name: name}
}

// A valueRow is a config as a resource has it.
type valueRow struct {
	Value     *string `json:"value"`
	Source    string  `json:"source"`
	Sensitive bool    `json:"sensitive"`
}

func valueRowOf(config *kadm.Config) *valueRow {
	if config == nil {
		return nil
	}
	return &valueRow{Value: config.Value, Source: config.Source.String(), Sensitive: config.Sensitive}
}

func (v *valueRow) cell() render.Cell {
	switch {
	case v == nil:
		return render.Unknown()
	case v.Sensitive:
		return render.Text("(hidden)")
	}
	return render.OptionalText(v.Value)
}

type describeConfigsOptions struct {
	resourceOptions
	query inspect.ConfigQuery
}

func describeConfigsCommand() *app.Command {
	o := new(describeConfigsOptions)
	return &app.Command{
		Name: "describe-configs", Category: app.Configs,
		Summary: "Show configs, and where each value comes from",
		Details: "Without --all or --key it shows what is set on each resource itself. With no resource named it " +
			"covers every topic, every broker and the brokers' defaults, and names a broker that holds " +
			"replicas and is down. Kafka never tells the value of a sensitive config.",
		Examples: []string{
			"kroute describe-configs --topic orders",
			"kroute describe-configs --broker 1 --broker 2 --key num.io.threads",
		},
		Flags: o.flags(
			app.TopicPattern(&o.query.TopicPattern),
			app.Bool(&o.query.All, "all", "also show inherited and default values"),
			app.List(&o.query.Keys, "key", "show only this `KEY`, wherever its value comes from"),
		),
		Run: o.run,
	}
}

type describedResource struct {
	resourceRow
	Configs []describedConfig `json:"configs"`
}

type describedConfig struct {
	Key string `json:"key"`
	*valueRow
}

func (o *describeConfigsOptions) run(ctx context.Context, s *app.Session) error {
	o.query.Scopes = o.scopes()
	resources, err := inspect.DescribeConfigs(ctx, s.Client, o.query)
	seen := map[string]bool{}
	rows := render.MapEach(resources, func(r *inspect.ConfigResource) describedResource {
		configs := render.MapEach(r.Configs, func(c *kadm.Config) describedConfig {
			seen[c.Key] = true
			return describedConfig{c.Key, valueRowOf(c)}
		})
		return describedResource{resourceRowOf(r.Kind, r.Name), configs}
	})
	for _, key := range o.query.Keys {
		if !seen[key] && len(rows) > 0 {
			s.Notef("No resource that was asked has a config named %s.", key)
		}
	}
	return s.Print(render.NewReport(rows, func(p *render.Page) {
		p.Table("TYPE", "NAME", "KEY", "VALUE", "SOURCE")
		for _, r := range rows {
			for _, c := range r.Configs {
				p.Row(render.Text(r.Type), render.Text(r.Name), render.Text(c.Key), c.cell(), render.Text(c.Source))
			}
		}
	}), err)
}
