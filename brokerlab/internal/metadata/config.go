package metadata

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settings maps Kafka config names to values.
type Settings = map[string]string

// Resource is something that has configs.
type Resource struct {
	Kind kmsg.ConfigResourceType
	Name string
}

// BrokerResource names the configs of one broker.
func BrokerResource(id int32) Resource {
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id))}
}

// BrokerDefaults names the configs that all brokers share.
func BrokerDefaults() Resource { return Resource{Kind: kmsg.ConfigResourceTypeBroker} }

// Config answers what value a config has for a broker, topic or group. It is a
// cheap view over the layers that Kafka consults: the topic's or group's own
// value, the broker's dynamic value, the dynamic default of all brokers, the
// broker's static setting, and the built-in default.
//
// A look-up of a name that the view's [Schema] lacks panics: it is a mistake
// in the lab's code.
type Config struct {
	schema                        *Schema
	own, broker, cluster, statics Settings
}

// StaticConfig is the config of a broker before any dynamic change.
func StaticConfig(statics Settings) Config { return Config{schema: brokerSchema, statics: statics} }

// BrokerConfig is the config of broker id, which was started with statics.
func (m *Image) BrokerConfig(id int32, statics Settings) Config {
	c := StaticConfig(statics)
	if len(m.Overrides) > 0 {
		c.broker, c.cluster = m.Overrides[BrokerResource(id)], m.Overrides[BrokerDefaults()]
	}
	return c
}

// Topic is the config of t on the broker whose config is c.
func (c Config) Topic(t *Topic) Config {
	c.schema, c.own = topicSchema, t.Overrides
	return c
}

// Group is the config of a group on the broker whose config is c.
func (c Config) Group(m *Image, group string) Config {
	return c.GroupWith(m.Overrides[Resource{kmsg.ConfigResourceTypeGroupConfig, group}])
}

// GroupWith is the config of a group whose own configs are overrides.
func (c Config) GroupWith(overrides Settings) Config {
	c.schema, c.own = groupSchema, overrides
	return c
}

// Schema returns the configs that c can look up.
func (c Config) Schema() *Schema { return c.schema }

// Synonym is a value that one layer holds for a config.
type Synonym struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// Synonyms yields the values that bear on a config, the one in force first. As
// on Kafka, values in a coarser unit, such as log.retention.hours, show only
// behind a broker's value in milliseconds.
func (c Config) Synonyms(name string) iter.Seq[Synonym] {
	d := c.def(name)
	brokerName := name
	if c.schema != brokerSchema {
		brokerName = d.inherits
	}
	return func(yield func(Synonym) bool) {
		if c.schema == groupSchema && d.inherits == "" { // unlike a topic's config, it lists its own default
			if value, set := c.own[name]; !set || yield(Synonym{name, value, c.schema.source}) {
				yield(Synonym{name, d.fallback, kmsg.ConfigSourceDefaultConfig})
			}
			return
		}
		exact := false
		c.walk(d, func(s Synonym) bool {
			own := c.schema != brokerSchema && s.Source == c.schema.source
			exact = exact || !own && s.Name == brokerName
			return (own || exact) && yield(s)
		})
	}
}

func (c Config) def(name string) *Def {
	d := c.schema.Def(name)
	if d == nil {
		panic("metadata: no " + c.schema.noun + " config is named " + name)
	}
	return d
}

func (c Config) walk(d *Def, yield func(Synonym) bool) {
	offer := func(layer Settings, name string, source kmsg.ConfigSource) bool {
		value, ok := layer[name]
		return !ok || yield(Synonym{name, value, source})
	}
	if c.schema != brokerSchema {
		if !offer(c.own, d.Name, c.schema.source) || d.inherits == "" {
			return
		}
		d = brokerSchema.Def(d.inherits)
	}
	for ; d != nil; d = brokerSchema.Def(d.inherits) {
		if !offer(c.broker, d.Name, kmsg.ConfigSourceDynamicBrokerConfig) ||
			!offer(c.cluster, d.Name, kmsg.ConfigSourceDynamicDefaultBrokerConfig) ||
			!offer(c.statics, d.Name, kmsg.ConfigSourceStaticBrokerConfig) ||
			!d.null && !yield(Synonym{d.Name, d.fallback, kmsg.ConfigSourceDefaultConfig}) {
			return
		}
	}
}

// Lookup returns the value in force, in its canonical spelling, and the layer
// it comes from. ok is false for a config without a value.
func (c Config) Lookup(name string) (value string, source kmsg.ConfigSource, ok bool) {
	d := c.def(name)
	first := Synonym{name, d.fallback, kmsg.ConfigSourceDefaultConfig}
	ok = !d.null
	c.walk(d, func(s Synonym) bool {
		first, ok = s, true
		return false
	})
	if !ok || c.schema == brokerSchema && first.Name != name {
		// log.retention.ms has no value while log.retention.hours decides.
		return "", first.Source, false
	}
	if first.Name != name {
		first.Value = inMillis(first.Name, first.Value)
	}
	return d.canonical(first.Value), first.Source, true
}

// inMillis converts the value of a config that counts hours or minutes. A
// negative value means no limit in any unit.
func inMillis(name, value string) string {
	unit := unitOf(name)
	if unit == time.Millisecond {
		return value
	}
	n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	return strconv.FormatInt(max(-1, n*unit.Milliseconds()), 10)
}

func unitOf(name string) time.Duration {
	switch {
	case strings.HasSuffix(name, ".hours"):
		return time.Hour
	case strings.HasSuffix(name, ".minutes"):
		return time.Minute
	case strings.HasSuffix(name, ".seconds"):
		return time.Second
	}
	return time.Millisecond
}

// String returns a config's value, or "" if it has none.
func (c Config) String(name string) string {
	value, _, _ := c.Lookup(name)
	return value
}

// Int returns the value of a whole-number config.
func (c Config) Int(name string) int64 {
	n, _ := strconv.ParseInt(c.String(name), 10, 64) // checked when it was set
	return n
}

// Bool returns the value of a boolean config.
func (c Config) Bool(name string) bool { return c.String(name) == "true" }

// List returns the items of a list config.
func (c Config) List(name string) []string { return split(c.String(name), ",") }

// forever is as long as a duration can be and still be added to a time.
const forever = 100 * 365 * 24 * time.Hour

// Duration returns a config in the unit that ends its name. Values beyond a
// century are cut to one, and negative values stay negative.
func (c Config) Duration(name string) time.Duration {
	unit := unitOf(name)
	limit := int64(forever / unit)
	return time.Duration(max(-limit, min(c.Int(name), limit))) * unit
}

// split returns the trimmed items of a list.
func split(list, separator string) []string {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	items := strings.Split(list, separator)
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}
