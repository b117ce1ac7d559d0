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

// DescribeTopicConfigs is [Client.DescribeConfigs] for topics.
func (c *Client) DescribeTopicConfigs(ctx context.Context, topics ...string) (kadm.ResourceConfigs, error) {
	return c.DescribeConfigs(ctx, kadm.ConfigResourceTopic, topics...)
}

// DescribeBrokerConfigs asks each named broker for its configs. With none named
// it returns, as kadm does, what holds for every broker: the cluster-wide dynamic
// defaults, under the name "".
func (c *Client) DescribeBrokerConfigs(ctx context.Context, brokers ...int32) (kadm.ResourceConfigs, error) {
	if len(brokers) == 0 {
		return c.DescribeConfigs(ctx, kadm.ConfigResourceBroker, "")
	}
	return c.DescribeConfigs(ctx, kadm.ConfigResourceBroker, brokerNames(brokers)...)
}

// DescribeConfigs returns the configs of named resources of one kind, with
// their sources and synonyms. Resources are sorted by name. A broker, or
// its loggers, is named by its id, and the defaults of all brokers by "".
//
// With no names it covers every topic, every broker of [Client.ListBrokerIDs], or
// what [Client.ListConfigResources] lists.
func (c *Client) DescribeConfigs(
	ctx context.Context, kind kadm.ConfigResourceType, names ...string,
) (kadm.ResourceConfigs, error) {
	return c.DescribeConfigKeys(ctx, kind, nil, names...)
}

// DescribeConfigKeys is [Client.DescribeConfigs] for the given keys, or all if
// there is none. A key that a resource does not have is left out of its configs.
func (c *Client) DescribeConfigKeys(
	ctx context.Context, kind kadm.ConfigResourceType, keys []string, names ...string,
) (kadm.ResourceConfigs, error) {
	return c.describeNamedOrAll(ctx, configQuery{kind: kind, keys: keys, synonyms: true}, names)
}

// MinISR returns min.insync.replicas for the named topics, or for all if none is
// named. A topic that could not be read is left out.
func (c *Client) MinISR(ctx context.Context, topics ...string) (map[string]int, error) {
	const key = "min.insync.replicas"
	query := configQuery{kind: kadm.ConfigResourceTopic, keys: []string{key}}
	resources, err := c.describeNamedOrAll(ctx, query, topics)
	failed := resolver.Failures(err)
	minimums := make(map[string]int, len(resources))
	for _, r := range resources {
		if r.Err != nil {
			continue
		}
		config, _ := FindConfig(r, key)
		minimum, err := strconv.Atoi(config.MaybeValue())
		if err != nil {
			item := resolver.ConfigItem(kadm.ConfigResourceTopic, r.Name)
			failed = append(failed, item.Failed(fmt.Errorf("%s: %w", key, resolver.ErrMissing)))
			continue
		}
		minimums[r.Name] = minimum
	}
	return minimums, resolver.Partial(failed)
}

// FindConfig returns the config of r that is named key.
func FindConfig(r kadm.ResourceConfig, key string) (kadm.Config, bool) {
	i := slices.IndexFunc(r.Configs, func(c kadm.Config) bool { return c.Key == key })
	if i < 0 {
		return kadm.Config{}, false
	}
	return r.Configs[i], true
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

// A configQuery is what to read of each resource.
type configQuery struct {
	kind     kadm.ConfigResourceType
	keys     []string // none means all
	synonyms bool
}

// describeConfigs reads exactly the named resources.
func (c *Client) describeConfigs(
	ctx context.Context, query configQuery, names []string, opts ...resolver.Option,
) (kadm.ResourceConfigs, error) {
	items := resourceItems(query.kind, names)
	if len(items) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.IncludeSynonyms = query.synonyms
	keys := sortedSet(query.keys)
	for _, item := range items {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: query.kind, ResourceName: item.Name, ConfigNames: keys,
		})
	}
	found := make(map[string][]kadm.Config, len(items))
	opts = append(opts, resolver.MinVersion(1)) // Version 0 has no sources.
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DescribeConfigsResponse) {
		for _, r := range resp.Resources {
			if out.record(resolver.ConfigItem(query.kind, r.ResourceName), r.ErrorCode, r.ErrorMessage) {
				found[r.ResourceName] = configsOf(r.Configs)
			}
		}
	}, opts...)
	resources := make(kadm.ResourceConfigs, len(items))
	for i, item := range items {
		err := out.errOf(item)
		resources[i] = kadm.ResourceConfig{
			Name: item.Name, Configs: found[item.Name], Err: err, ErrMessage: messageOf(err),
		}
	}
	return resources, out.err()
}

func configsOf(entries []kmsg.DescribeConfigsResponseResourceConfig) []kadm.Config {
	configs := make([]kadm.Config, len(entries))
	// Most configs have one synonym, so they share an array to save an allocation each.
	synonyms := make([]kadm.ConfigSynonym, 0, len(entries))
	for i := range entries {
		e := &entries[i]
		first := len(synonyms)
		for _, s := range e.ConfigSynonyms {
			synonyms = append(synonyms, kadm.ConfigSynonym{Key: s.Name, Value: s.Value, Source: s.Source})
		}
		configs[i] = kadm.Config{
			Key: e.Name, Value: e.Value, Sensitive: e.IsSensitive, Source: e.Source,
			Synonyms: slices.Clip(synonyms[first:]),
		}
	}
	return configs
}

// resourceItems returns an item for each distinct name, sorted.
func resourceItems(kind kadm.ConfigResourceType, names []string) []resolver.Item {
	return convertEach(sortedSet(names), func(name *string) resolver.Item { return resolver.ConfigItem(kind, *name) })
}

func brokerName(id int32) string { return strconv.Itoa(int(id)) }

func brokerNames(brokers []int32) []string {
	return convertEach(brokers, func(id *int32) string { return brokerName(*id) })
}
