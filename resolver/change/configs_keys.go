package change

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// numberWithUnit matches the start of a value such as "7d" or "50 GiB".
var numberWithUnit = regexp.MustCompile(`^\s*[\d.]+ ?[A-Za-z]`)

// ExpandUnit turns a value such as "7d" or "50GiB" into the number that Kafka
// takes for a key. A key has a unit if it ends in ms, seconds, minutes or hours,
// or counts bytes. The values of other keys, and plain numbers, stay as they are.
func ExpandUnit(key, value string) (string, error) {
	if !numberWithUnit.MatchString(value) {
		return value, nil
	}
	unit, isTime := timeUnitOf(key)
	if (isTime || countsBytes(key)) && strings.Contains(value, "=") {
		return "", resolver.Invalidf("the value of %s holds another KEY=VALUE; give each key by itself", key)
	}
	if isTime {
		duration, err := human.ParseDuration(value)
		if err != nil {
			return "", resolver.Invalidf("%s=%s: %w", key, value, err)
		}
		if duration%unit != 0 {
			return "", resolver.Invalidf("%s=%s: it must be a multiple of %s", key, value, human.Duration(unit))
		}
		return strconv.FormatInt(int64(duration/unit), 10), nil
	}
	if countsBytes(key) {
		size, err := human.ParseSize(value)
		if err != nil {
			return "", resolver.Invalidf("%s=%s: %w", key, value, err)
		}
		return strconv.FormatInt(size, 10), nil
	}
	return value, nil
}

func timeUnitOf(key string) (unit time.Duration, isTime bool) {
	switch key[strings.LastIndex(key, ".")+1:] {
	case "ms":
		return time.Millisecond, true
	case "seconds":
		return time.Second, true
	case "minutes":
		return time.Minute, true
	case "hours":
		return time.Hour, true
	}
	return 0, false
}

func countsBytes(key string) bool {
	return strings.HasSuffix(key, ".bytes") || isThrottleRate(key) || strings.HasSuffix(key, ".bytes.per.second")
}

// isThrottleRate knows the keys that a broker lists only once they are set.
func isThrottleRate(key string) bool {
	return key == "leader.replication.throttled.rate" || key == "follower.replication.throttled.rate" ||
		key == "replica.alter.log.dirs.io.max.bytes.per.second"
}

// expandUnits returns a copy of the requests in which every value is as Kafka takes it.
func expandUnits(want []ConfigRequest) ([]ConfigRequest, error) {
	want = slices.Clone(want)
	for i := range want {
		want[i].Edits = slices.Clone(want[i].Edits)
		for j, edit := range want[i].Edits {
			if edit.Op == kadm.DeleteConfig {
				continue
			}
			if edit.Value == nil {
				return nil, resolver.Invalidf("%s has no value; kadm.DeleteConfig removes a config", edit.Name)
			}
			value, err := ExpandUnit(edit.Name, *edit.Value)
			if err != nil {
				return nil, err
			}
			want[i].Edits[j].Value = &value
		}
	}
	return want, nil
}

// brokerKeyFor returns the key from which a topic inherits one of its own, where
// the two are spelled too differently to be found by likeness.
func brokerKeyFor(topicKey string) string {
	if guard, guarded := guardOf(kadm.ConfigResourceTopic, topicKey); guarded {
		return guard.brokerKey
	}
	return map[string]string{
		"max.message.bytes":         "message.max.bytes",
		"segment.ms":                "log.roll.ms",
		"segment.bytes":             "log.segment.bytes",
		"segment.jitter.ms":         "log.roll.jitter.ms",
		"segment.index.bytes":       "log.index.size.max.bytes",
		"flush.ms":                  "log.flush.interval.ms",
		"flush.messages":            "log.flush.interval.messages",
		"file.delete.delay.ms":      "log.segment.delete.delay.ms",
		"min.cleanable.dirty.ratio": "log.cleaner.min.cleanable.ratio",
	}[topicKey]
}

// checkKey refuses a key that can have no effect. Kafka takes the deletion of any
// key without a word, and a broker takes any key at all, in case a plug-in reads it.
func (f *configFacts) checkKey(ctx context.Context, c *ConfigChange, allowUnknown bool) error {
	_, listed := admin.FindConfig(f.resources[c.Item], c.Key)
	deleting := c.edit.Op == kadm.DeleteConfig
	switch c.Kind {
	case kadm.ConfigResourceTopic, kadm.ConfigResourceGroupConfig:
		if listed || allowUnknown {
			return nil
		}
		if _, read := f.allKeys[c.Kind]; !read {
			all, _ := f.client.DescribeConfigs(ctx, c.Kind, c.Name) // Without the keys there is only no hint.
			f.allKeys[c.Kind] = keysOf(all...)
		}
		// Kafka refuses an unknown key itself, and has a few that it does not list.
		if hint := human.DidYouMean(c.Key, f.allKeys[c.Kind]); deleting || hint != "" {
			return resolver.Refusef(kerr.InvalidConfig, "it has no config named %s%s", c.Key, hint)
		}
	case kadm.ConfigResourceBroker:
		if listed && deleting {
			return nil
		}
		if c.Key == "log.retention.hours" || c.Key == "log.retention.minutes" {
			return resolver.Refusef(kerr.InvalidRequest,
				"a broker reads %s only when it starts; did you mean log.retention.ms?", c.Key)
		}
		return f.checkBrokerKey(c, allowUnknown)
	}
	return nil
}

// ErrUnknownKey refuses a broker's key that looks like a mistake for one of
// Kafka's. ConfigRequest.AllowUnknownKeys overrides it.
var ErrUnknownKey = resolver.Refusef(kerr.InvalidConfig, "no broker knows the key")

func (f *configFacts) checkBrokerKey(c *ConfigChange, allowUnknown bool) error {
	brokers := f.brokers
	if !c.isBrokerDefault() {
		brokers = []kadm.ResourceConfig{f.resources[c.Item]}
	}
	known := keysOf(brokers...)
	if len(known) == 0 || isThrottleRate(c.Key) || slices.Contains(known, c.Key) {
		return nil
	}
	// A listener's key is one of the broker's behind a prefix, which can also name a SASL mechanism.
	if strings.HasPrefix(c.Key, "listener.name.") &&
		slices.ContainsFunc(known, func(key string) bool { return strings.HasSuffix(c.Key, "."+key) }) {
		return nil
	}

	// What follows a wrong separator may be a password, so it is neither shown nor stored as a key.
	if end := strings.IndexAny(c.Key, " \t:"); end >= 0 && !allowUnknown {
		return resolver.Refusef(ErrUnknownKey, "the key that begins with %q holds a space or a colon; write KEY=VALUE",
			c.Key[:end])
	}

	c.UnknownKey = true
	hint := human.DidYouMean(c.Key, known)
	if meant := brokerKeyFor(c.Key); meant != "" {
		hint = "; did you mean " + meant + "?"
	}
	if hint == "" || allowUnknown {
		return nil
	}
	return resolver.Refusef(ErrUnknownKey, "no broker has a config named %s%s", c.Key, hint)
}

// keysOf returns the keys that Kafka itself knows in some resources. It lists
// any other that has been set as sensitive, even if it is mistyped.
func keysOf(resources ...kadm.ResourceConfig) []string {
	var keys []string
	for _, resource := range resources {
		for _, config := range resource.Configs {
			hiddenAndSet := config.Sensitive && len(config.Synonyms) > 0
			if !hiddenAndSet || admin.IsSecretConfig(config.Key) || strings.Contains(config.Key, "ssl.") {
				keys = append(keys, config.Key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
