package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeTopicConfigs returns every config of the named topics.
func (c *Client) DescribeTopicConfigs(ctx context.Context, topics ...string) (kadm.ResourceConfigs, error) {
	return c.DescribeConfigs(ctx, kadm.ConfigResourceTopic, topics...)
}

// DescribeBrokerConfigs asks each named broker for its configs. With none
// named it returns the cluster-wide dynamic defaults, under the name "".
func (c *Client) DescribeBrokerConfigs(ctx context.Context, brokers ...int32) (kadm.ResourceConfigs, error) {
	if len(brokers) == 0 {
		return c.DescribeConfigs(ctx, kadm.ConfigResourceBroker, "")
	}
	return c.DescribeConfigs(ctx, kadm.ConfigResourceBroker, brokerNames(brokers)...)
}

// DescribeConfigs returns the configs of named resources of one kind, with
// their sources and synonyms. Resources are sorted by name. A broker, or
// its loggers, is named by its id, and the defaults of all brokers by "".
func (c *Client) DescribeConfigs(ctx context.Context, kind kadm.ConfigResourceType, names ...string) (kadm.ResourceConfigs, error) {
	return c.describeConfigs(ctx, kind, names, nil)
}

// MinISR returns min.insync.replicas for each named topic that could be read.
func (c *Client) MinISR(ctx context.Context, topics ...string) (map[string]int, error) {
	const key = "min.insync.replicas"
	resources, err := c.describeConfigs(ctx, kadm.ConfigResourceTopic, topics, []string{key})
	failed := resolver.Failures(err)
	minimums := make(map[string]int, len(resources))
	for _, r := range resources {
		if r.Err != nil {
			continue
		}
		config, _ := FindConfig(r, key)
		if n, err := strconv.Atoi(config.MaybeValue()); err == nil {
			minimums[r.Name] = n
		} else {
			failed = append(failed, resolver.ConfigItem(kadm.ConfigResourceTopic, r.Name).Failed(fmt.Errorf("%s: %w", key, resolver.ErrMissing)))
		}
	}
	return minimums, resolver.Partial(failed)
}

// FindConfig returns the config of r that is named key.
func FindConfig(r kadm.ResourceConfig, key string) (kadm.Config, bool) {
	if i := slices.IndexFunc(r.Configs, func(c kadm.Config) bool { return c.Key == key }); i >= 0 {
		return r.Configs[i], true
	}
	return kadm.Config{}, false
}

// OwnSource is the source of the configs that are set on a resource itself,
// and not inherited.
func OwnSource(kind kadm.ConfigResourceType, name string) kmsg.ConfigSource {
	switch kind {
	case kadm.ConfigResourceTopic:
		return kmsg.ConfigSourceDynamicTopicConfig
	case kadm.ConfigResourceBroker:
		if name == "" {
			return kmsg.ConfigSourceDynamicDefaultBrokerConfig
		}
		return kmsg.ConfigSourceDynamicBrokerConfig
	case kadm.ConfigResourceBrokerLogger:
		return kmsg.ConfigSourceDynamicBrokerLoggerConfig
	case kadm.ConfigResourceClientMetrics:
		return kmsg.ConfigSourceClientMetricsConfig
	case kadm.ConfigResourceGroupConfig:
		return kmsg.ConfigSourceGroupConfig
	}
	return kmsg.ConfigSourceUnknown
}

// describeConfigs reads the given keys, or all if keys is nil.
func (c *Client) describeConfigs(ctx context.Context, kind kadm.ConfigResourceType, names, keys []string, opts ...resolver.Option) (kadm.ResourceConfigs, error) {
	items := resourceItems(kind, names)
	if len(items) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.IncludeSynonyms = keys == nil
	for _, item := range items {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: item.Name, ConfigNames: keys})
	}
	found := make(map[string][]kadm.Config, len(items))
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.DescribeConfigsResponse) {
		for _, r := range resp.Resources {
			if l.record(resolver.ConfigItem(kind, r.ResourceName), r.ErrorCode, r.ErrorMessage) {
				found[r.ResourceName] = configsOf(r.Configs)
			}
		}
	}, append(opts, resolver.MinVersion(1))...) // Version 0 has no sources.
	resources := make(kadm.ResourceConfigs, len(items))
	for i, item := range items {
		err := l.errOf(item)
		resources[i] = kadm.ResourceConfig{Name: item.Name, Configs: found[item.Name], Err: err, ErrMessage: messageOf(err)}
	}
	return resources, l.err()
}

func configsOf(entries []kmsg.DescribeConfigsResponseResourceConfig) []kadm.Config {
	configs := make([]kadm.Config, len(entries))
	synonyms := make([]kadm.ConfigSynonym, 0, len(entries)) // shared, as most configs have one
	for i := range entries {
		e, first := &entries[i], len(synonyms)
		for _, s := range e.ConfigSynonyms {
			synonyms = append(synonyms, kadm.ConfigSynonym{Key: s.Name, Value: s.Value, Source: s.Source})
		}
		configs[i] = kadm.Config{Key: e.Name, Value: e.Value, Sensitive: e.IsSensitive, Source: e.Source, Synonyms: slices.Clip(synonyms[first:])}
	}
	return configs
}

func resourceItems(kind kadm.ConfigResourceType, names []string) []resolver.Item {
	items := nameItems(resolver.KindConfig, names)
	for i := range items {
		items[i].Resource = kind
	}
	return items
}

func brokerNames(brokers []int32) []string {
	names := make([]string, len(brokers))
	for i, id := range brokers {
		names[i] = strconv.Itoa(int(id))
	}
	return names
}
