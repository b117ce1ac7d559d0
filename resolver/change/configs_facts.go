package change

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// configFacts is what a plan of config changes knows about the cluster.
type configFacts struct {
	client *admin.Client
	// resources are those that could be read. A topic has only the keys that matter.
	resources map[resolver.Item]kadm.ResourceConfig
	// topics are those that are edited, or all if a broker's edit bears on them.
	topics       kadm.TopicDetails
	topicsUnread bool
	// brokers are read only if the edits depend on what the brokers hand down.
	brokers       []kadm.ResourceConfig
	brokersUnread bool
	// allKeys has the keys that each kind of resource can have. It is read once a key is not found.
	allKeys map[kadm.ConfigResourceType][]string
}

// readConfigFacts takes half of the time, so that a silent broker leaves some to change the others.
func readConfigFacts(ctx context.Context, client *admin.Client, want []ConfigRequest) (*configFacts, error) {
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	names := map[kadm.ConfigResourceType][]string{}
	keys := expiryKeys() // The messages of risks rest on these.
	var needsBrokers, needsAllTopics bool
	for _, request := range want {
		names[request.Kind] = append(names[request.Kind], request.Names...)
		for _, edit := range request.Edits {
			for _, key := range append(splitList(edit.Name), edit.Name) {
				keys = append(keys, key)
				_, guarded := guardOf(request.Kind, key)
				needsAllTopics = needsAllTopics || guarded && request.Kind == kadm.ConfigResourceBroker
				inherits := request.Kind == kadm.ConfigResourceTopic && edit.Op == kadm.DeleteConfig
				needsBrokers = needsBrokers || guarded && inherits
			}
		}
	}
	needsBrokers = needsBrokers || slices.Contains(names[kadm.ConfigResourceBroker], "")

	facts := &configFacts{client: client, allKeys: map[kadm.ConfigResourceType][]string{}}
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			facts.resources, err = readResources(ctx, client, names, keys)
			return err
		},
		func(ctx context.Context) error {
			metadata := facts.readTopics(ctx, names[kadm.ConfigResourceTopic], needsAllTopics, needsBrokers)
			if needsBrokers {
				facts.readBrokers(ctx, metadata)
			}
			return nil
		})
	return facts, resolver.Join(err, facts.dropUnidentified())
}

// readTopics reads no more metadata than is needed. Each named topic has its own error.
func (f *configFacts) readTopics(ctx context.Context, named []string, all, brokers bool) (metadata kadm.Metadata) {
	f.topics = kadm.TopicDetails{}
	if len(named) > 0 {
		metadata, _ = fresh(f.client).Metadata(ctx, named...)
		maps.Copy(f.topics, metadata.Topics)
	}
	if all {
		var err error
		metadata, err = fresh(f.client).Metadata(ctx)
		maps.Copy(f.topics, metadata.Topics)
		f.topicsUnread = err != nil
	} else if brokers && len(named) == 0 {
		metadata, _ = fresh(f.client).BrokerMetadata(ctx) // With no brokers listed, they count as unread.
	}
	return metadata
}

// dropUnidentified leaves out the topics whose id could not be read. A user who
// may change configs and not describe the topic has to do without the id.
func (f *configFacts) dropUnidentified() error {
	var failed []*resolver.ItemError
	for item := range f.resources {
		topic := f.topics[item.Name]
		if item.Resource == kadm.ConfigResourceTopic && topic.Err != nil && !mayNotDescribe(topic) {
			failed = append(failed, item.Failed(topic.Err))
			delete(f.resources, item)
		}
	}
	return resolver.Partial(failed)
}

// readResources reads the given keys of topics, which can be many, and all keys of other resources.
func readResources(
	ctx context.Context, client *admin.Client, names map[kadm.ConfigResourceType][]string, topicKeys []string,
) (map[resolver.Item]kadm.ResourceConfig, error) {
	var mu sync.Mutex
	found := map[resolver.Item]kadm.ResourceConfig{}
	var reads []func(context.Context) error
	for kind := range names {
		if len(names[kind]) == 0 {
			continue
		}
		var keys []string
		if kind == kadm.ConfigResourceTopic {
			keys = topicKeys
		}
		reads = append(reads, func(ctx context.Context) error {
			resources, err := client.DescribeConfigKeys(ctx, kind, keys, names[kind]...)
			mu.Lock()
			defer mu.Unlock()
			for _, resource := range resources {
				if resource.Err == nil {
					found[resolver.ConfigItem(kind, resource.Name)] = resource
				}
			}
			return err
		})
	}
	return found, steps.Parallel(ctx, reads...)
}

// readBrokers fails nothing. What it cannot read makes for a risk instead.
func (f *configFacts) readBrokers(ctx context.Context, metadata kadm.Metadata) {
	scope, downErr := inspect.BrokerScope(metadata)
	if len(scope.Names) == 0 {
		f.brokersUnread = true
		return
	}
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	brokers, err := f.client.DescribeConfigs(ctx, scope.Kind, scope.Names...)
	f.brokers = slices.DeleteFunc(brokers, func(broker kadm.ResourceConfig) bool { return broker.Err != nil })
	f.brokersUnread = downErr != nil || err != nil
}

func (c *ConfigChange) ownSource() kmsg.ConfigSource { return admin.OwnSource(c.Kind, c.Name) }

func (c *ConfigChange) isBrokerDefault() bool {
	return c.Kind == kadm.ConfigResourceBroker && c.Name == ""
}

// layersOf returns the values that bear on a broker's key, the one in force first.
// Retention is in milliseconds, although it can be set in three units.
func layersOf(resource kadm.ResourceConfig, key string) []kadm.ConfigSynonym {
	keys := []string{key}
	if key == "log.retention.ms" {
		// Kafka lists the coarser keys as synonyms only behind a value in milliseconds.
		keys = append(keys, "log.retention.minutes", "log.retention.hours")
	}
	for _, key := range keys {
		config, _ := admin.FindConfig(resource, key)
		if len(config.Synonyms) > 0 {
			return inMilliseconds(config.Synonyms)
		}
		if config.Value != nil {
			return inMilliseconds([]kadm.ConfigSynonym{{Key: key, Value: config.Value, Source: config.Source}})
		}
	}
	return nil
}

func inMilliseconds(layers []kadm.ConfigSynonym) []kadm.ConfigSynonym {
	layers = slices.Clone(layers)
	for i, layer := range layers {
		unit, isTime := timeUnitOf(layer.Key)
		if layer.Value == nil || !isTime || unit.Milliseconds() == 1 {
			continue
		}
		if n, err := strconv.ParseInt(*layer.Value, 10, 32); err == nil {
			layers[i].Value = new(strconv.FormatInt(max(-1, n*unit.Milliseconds()), 10))
		}
	}
	return layers
}

// firstLayer returns the first layer that is not from one of the sources, or nil.
func firstLayer(layers []kadm.ConfigSynonym, skipped ...kmsg.ConfigSource) *kadm.ConfigSynonym {
	for i, layer := range layers {
		if !slices.Contains(skipped, layer.Source) {
			return &layers[i]
		}
	}
	return nil
}

// inheritedConfig returns what a resource would have without its own value, or nil if that is not known.
func (f *configFacts) inheritedConfig(c *ConfigChange, old kadm.Config) *kadm.Config {
	layer := firstLayer(inMilliseconds(old.Synonyms), c.ownSource())
	if guard, guarded := guardOf(c.Kind, c.Key); layer == nil && guarded && !c.isBrokerDefault() && len(f.brokers) > 0 {
		layer = firstLayer(layersOf(f.brokers[0], guard.brokerKey))
	}
	if layer == nil {
		return nil
	}
	inherited := kadm.Config{Key: c.Key, Value: layer.Value, Source: layer.Source, Sensitive: old.Sensitive}
	return new(admin.HideSecret(inherited))
}

// valueInForce is the value that an append or a subtraction starts from.
func (f *configFacts) valueInForce(c *ConfigChange) string {
	if c.Old != nil {
		return c.Old.MaybeValue()
	}
	if c.isBrokerDefault() && len(f.brokers) > 0 {
		layer := firstLayer(layersOf(f.brokers[0], c.Key), kmsg.ConfigSourceDynamicBrokerConfig)
		if layer != nil && layer.Value != nil {
			return *layer.Value
		}
	}
	return ""
}

// A shift is how the value in force changes on some broker. A value is nil if it is not known.
type shift struct{ from, to *string }

// shiftOn returns the change's shift on a resource with these layers.
func (c *ConfigChange) shiftOn(layers []kadm.ConfigSynonym) shift {
	if c.edit.Op == kadm.DeleteConfig {
		return shift{layerValue(firstLayer(layers)), layerValue(firstLayer(layers, c.ownSource()))}
	}
	return shift{layerValue(firstLayer(layers)), c.after}
}

func layerValue(layer *kadm.ConfigSynonym) *string {
	if layer == nil {
		return nil
	}
	return layer.Value
}

// shiftsOf returns a shift for each way in which brokers could see a change of a guarded key.
func (f *configFacts) shiftsOf(c *ConfigChange, guard configGuard) []shift {
	var shifts []shift
	switch {
	case c.isBrokerDefault():
		for _, broker := range f.brokers {
			layers := layersOf(broker, c.Key)
			if len(layers) == 0 || layers[0].Source != kmsg.ConfigSourceDynamicBrokerConfig {
				shifts = append(shifts, c.shiftOn(layers))
			}
		}
		if f.brokersUnread {
			shifts = append(shifts, shift{c.before, c.after})
		}
	case c.Kind == kadm.ConfigResourceTopic && c.edit.Op == kadm.DeleteConfig && guard.brokerKey != "":
		// Each broker hands down a value of its own, and the topic shows that of one.
		shifts = append(shifts, c.shiftOn(layersOf(f.resources[c.Item], c.Key)))
		if shifts[0].to == nil && !f.brokersUnread {
			shifts = nil
		}
		for _, broker := range f.brokers {
			shifts = append(shifts, shift{c.before, layerValue(firstLayer(layersOf(broker, guard.brokerKey)))})
		}
		slices.Reverse(shifts) // What is known makes the better message.
	default:
		shifts = append(shifts, c.shiftOn(layersOf(f.resources[c.Item], c.Key)))
	}
	return shifts
}
