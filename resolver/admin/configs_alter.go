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

// ConfigEdits holds the edits of each resource, by its name.
type ConfigEdits map[string][]kadm.AlterConfig

// AlterTopicConfigs is [Client.AlterConfigs] for topics.
func (c *Client) AlterTopicConfigs(
	ctx context.Context, configs []kadm.AlterConfig, topics ...string,
) (kadm.AlterConfigsResponses, error) {
	return c.AlterConfigs(ctx, kadm.ConfigResourceTopic, configs, topics...)
}

// AlterBrokerConfigs is [Client.AlterConfigs] for brokers. Unlike kadm's, it
// refuses an empty list; the defaults of all brokers are the resource "" of
// AlterConfigs.
func (c *Client) AlterBrokerConfigs(
	ctx context.Context, configs []kadm.AlterConfig, brokers ...int32,
) (kadm.AlterConfigsResponses, error) {
	if len(brokers) == 0 {
		return nil, resolver.Invalidf(
			`no broker is named; to change the defaults of all brokers, call AlterConfigs with the name ""`)
	}
	if err := refuseUnknownBroker(brokers...); err != nil {
		return nil, err
	}
	return c.AlterConfigs(ctx, kadm.ConfigResourceBroker, configs, brokerNames(brokers)...)
}

// AlterConfigs changes the given configs of each named resource, leaves its
// other configs alone, and waits until the brokers show the change.
func (c *Client) AlterConfigs(
	ctx context.Context, kind kadm.ConfigResourceType, configs []kadm.AlterConfig, names ...string,
) (kadm.AlterConfigsResponses, error) {
	edits := make(ConfigEdits, len(names))
	for _, name := range names {
		edits[name] = configs
	}
	return c.AlterConfigsEach(ctx, kind, edits)
}

// ValidateAlterConfigs asks whether [Client.AlterConfigs] would be accepted.
func (c *Client) ValidateAlterConfigs(
	ctx context.Context, kind kadm.ConfigResourceType, configs []kadm.AlterConfig, names ...string,
) (kadm.AlterConfigsResponses, error) {
	return c.With(ValidateOnly()).AlterConfigs(ctx, kind, configs, names...)
}

// AlterConfigsEach is [Client.AlterConfigs] with edits of its own for each
// resource, all in one request. The results are sorted by name.
func (c *Client) AlterConfigsEach(
	ctx context.Context, kind kadm.ConfigResourceType, edits ConfigEdits,
) (kadm.AlterConfigsResponses, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	if err := c.checkEdits(kind, edits); err != nil {
		return nil, err
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	items := resourceItems(kind, slices.Collect(maps.Keys(edits)))
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for _, item := range items {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: item.Name}
		for _, edit := range edits[item.Name] {
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: edit.Name, Op: kmsg.IncrementalAlterConfigOp(edit.Op), Value: edit.Value,
			})
		}
		req.Resources = append(req.Resources, resource)
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.IncrementalAlterConfigsResponse) {
		for _, r := range resp.Resources {
			out.record(resolver.ConfigItem(kind, r.ResourceName), r.ErrorCode, r.ErrorMessage)
		}
	})
	if kind != kadm.ConfigResourceBrokerLogger { // A logger's level is set before the reply.
		c.confirm(ctx, out, c.configReadBack(kind, edits))
	}
	results := make(kadm.AlterConfigsResponses, len(items))
	for i, item := range items {
		err := out.errOf(item)
		results[i] = kadm.AlterConfigsResponse{Name: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return results, out.err()
}

// keys lists the distinct keys that the edits name.
func (e ConfigEdits) keys() []string {
	var keys []string
	for _, edits := range e {
		for _, edit := range edits {
			keys = append(keys, edit.Name)
		}
	}
	return sortedSet(keys)
}

// configReadBack asks a broker for the edited configs.
func (c *Client) configReadBack(kind kadm.ConfigResourceType, edits ConfigEdits) readBack {
	query := configQuery{kind: kind, keys: edits.keys()}
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		// A broker's own configs show on that broker alone.
		names := filter(namesOf(items), func(name string) bool {
			return kind != kadm.ConfigResourceBroker || name == "" || name == brokerName(broker)
		})
		resources, _ := c.describeConfigs(ctx, query, names, resolver.ToBroker(broker)) // Each has its error.
		seen := make(visibilities, len(resources))
		var err error
		for _, r := range resources {
			if r.Err != nil && !errors.Is(r.Err, kerr.UnknownTopicOrPartition) {
				err = r.Err
				continue
			}
			seen[resolver.ConfigItem(kind, r.Name)] = editsVisibility(r, OwnSource(kind, r.Name), edits[r.Name])
		}
		return seen, err
	}}
}

// editsVisibility says whether r is as the edits leave it. own is the source of
// the configs that are set on r itself.
func editsVisibility(r kadm.ResourceConfig, own kmsg.ConfigSource, edits []kadm.AlterConfig) visibility {
	least := writtenIf(r.Err == nil)
	for _, edit := range edits {
		config, _ := FindConfig(r, edit.Name)
		least = min(least, editVisibility(config, own, edit))
	}
	return least
}

func editVisibility(config kadm.Config, own kmsg.ConfigSource, edit kadm.AlterConfig) visibility {
	have := listValues(config.MaybeValue())
	want := listValues(orZero(edit.Value))
	common := filter(want, func(value string) bool { return slices.Contains(have, value) })
	switch {
	case edit.Op == kadm.DeleteConfig:
		return writtenIf(config.Source != own)
	case config.Sensitive: // Of a sensitive value only the source can be seen.
		return min(looksWritten, writtenIf(config.Source == own))
	case edit.Op == kadm.SubtractConfig:
		return writtenIf(len(common) == 0)
	case edit.Op == kadm.AppendConfig:
		return writtenIf(len(common) == len(want))
	default:
		return writtenIf(config.Source == own && slices.Equal(have, want))
	}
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
	return sortedSet(values)
}
