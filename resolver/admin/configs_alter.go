package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// AlterTopicConfigs is [Client.AlterConfigs] for topics.
func (c *Client) AlterTopicConfigs(ctx context.Context, configs []kadm.AlterConfig, topics ...string) (kadm.AlterConfigsResponses, error) {
	return c.AlterConfigs(ctx, kadm.ConfigResourceTopic, configs, topics...)
}

// AlterBrokerConfigs is [Client.AlterConfigs] for brokers. Unlike kadm's, it
// refuses an empty list; the defaults of all brokers are the resource "" of
// AlterConfigs.
func (c *Client) AlterBrokerConfigs(ctx context.Context, configs []kadm.AlterConfig, brokers ...int32) (kadm.AlterConfigsResponses, error) {
	if len(brokers) == 0 {
		return nil, errors.New(`no broker is named; to change the defaults of all brokers, call AlterConfigs with the name ""`)
	}
	return c.AlterConfigs(ctx, kadm.ConfigResourceBroker, configs, brokerNames(brokers)...)
}

// AlterConfigs changes the given configs of each named resource, leaves its
// other configs alone, and waits until the brokers show the change.
func (c *Client) AlterConfigs(ctx context.Context, kind kadm.ConfigResourceType, configs []kadm.AlterConfig, names ...string) (kadm.AlterConfigsResponses, error) {
	return c.alterConfigs(ctx, kind, sameChanges(configs, names), false)
}

// ValidateAlterConfigs asks whether [Client.AlterConfigs] would be accepted.
func (c *Client) ValidateAlterConfigs(ctx context.Context, kind kadm.ConfigResourceType, configs []kadm.AlterConfig, names ...string) (kadm.AlterConfigsResponses, error) {
	return c.alterConfigs(ctx, kind, sameChanges(configs, names), true)
}

// configChanges holds the changes for each resource, by its name.
type configChanges map[string][]kadm.AlterConfig

func sameChanges(configs []kadm.AlterConfig, names []string) configChanges {
	changes := configChanges{}
	for _, name := range names {
		changes[name] = configs
	}
	return changes
}

func (c *Client) alterConfigs(ctx context.Context, kind kadm.ConfigResourceType, changes configChanges, validate bool) (kadm.AlterConfigsResponses, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.ValidateOnly = validate
	items := resourceItems(kind, slices.Collect(maps.Keys(changes)))
	for _, item := range items {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: item.Name}
		for _, config := range changes[item.Name] {
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: config.Name, Op: kmsg.IncrementalAlterConfigOp(config.Op), Value: config.Value,
			})
		}
		req.Resources = append(req.Resources, resource)
	}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.IncrementalAlterConfigsResponse) {
		for _, r := range resp.Resources {
			l.record(resolver.ConfigItem(kind, r.ResourceName), r.ErrorCode, r.ErrorMessage)
		}
	})
	if !validate && kind != kadm.ConfigResourceBrokerLogger { // A logger's level is set before the reply.
		c.settle(ctx, l, c.configProbe(kind, changes))
	}
	results := make(kadm.AlterConfigsResponses, len(items))
	for i, item := range items {
		err := l.errOf(item)
		results[i] = kadm.AlterConfigsResponse{Name: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return results, l.err()
}

// configProbe asks a broker for the changed configs. A broker's own configs
// show on that broker alone.
func (c *Client) configProbe(kind kadm.ConfigResourceType, changes configChanges) probe {
	var keys []string
	for _, configs := range changes {
		for _, config := range configs {
			keys = append(keys, config.Name)
		}
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	return func(ctx context.Context, broker int32, items []resolver.Item) (map[resolver.Item]bool, error) {
		seen := make(map[resolver.Item]bool)
		items = slices.DeleteFunc(slices.Clone(items), func(item resolver.Item) bool {
			return kind == kadm.ConfigResourceBroker && item.Name != "" && item.Name != strconv.Itoa(int(broker))
		})
		resources, _ := c.describeConfigs(ctx, kind, namesOf(items), keys, resolver.ToBroker(broker))
		for _, r := range resources {
			if r.Err != nil && !errors.Is(r.Err, kerr.UnknownTopicOrPartition) {
				return nil, r.Err
			}
			if shown, hidden := showsChanges(r, OwnSource(kind, r.Name), changes[r.Name]); !shown || !hidden {
				seen[resolver.ConfigItem(kind, r.Name)] = shown
			}
		}
		return seen, nil
	}
}

// showsChanges reports whether r is as changes leave it, and whether that
// rests on a sensitive value, of which only the source can be seen.
func showsChanges(r kadm.ResourceConfig, own kmsg.ConfigSource, changes []kadm.AlterConfig) (shown, hidden bool) {
	shown = r.Err == nil
	for _, change := range changes {
		config, _ := FindConfig(r, change.Name)
		have, want := listValues(config.MaybeValue()), listValues(orZero(change.Value))
		common := len(slices.DeleteFunc(slices.Clone(want), func(v string) bool { return !slices.Contains(have, v) }))
		switch {
		case change.Op == kadm.DeleteConfig:
			shown = shown && config.Source != own
		case config.Sensitive:
			shown, hidden = shown && config.Source == own, true
		case change.Op == kadm.SubtractConfig:
			shown = shown && common == 0
		case change.Op == kadm.AppendConfig:
			shown = shown && common == len(want)
		default:
			shown = shown && config.Source == own && slices.Equal(have, want)
		}
	}
	return shown, hidden
}

// listValues undoes the ways in which Kafka respells a value that it has
// parsed: "TRUE" as "true", ".50" as "0.5", "a, b" as "a,b".
func listValues(value string) []string {
	var values []string
	for v := range strings.SplitSeq(strings.ToLower(value), ",") {
		v = strings.TrimSpace(v)
		if n, err := strconv.ParseInt(v, 10, 64); err == nil {
			v = strconv.FormatInt(n, 10)
		} else if f, err := strconv.ParseFloat(v, 64); err == nil {
			v = strconv.FormatFloat(f, 'f', -1, 64)
		}
		if v != "" {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
