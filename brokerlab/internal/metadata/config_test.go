package metadata

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTheNearestLayerDecides(t *testing.T) {
	image, topic, statics := &Image{Overrides: map[Resource]Settings{}}, &Topic{}, Settings{}
	for _, step := range []struct {
		set    func()
		want   time.Duration
		source kmsg.ConfigSource
	}{
		{func() {}, 168 * time.Hour, kmsg.ConfigSourceDefaultConfig},
		{func() { statics["log.retention.hours"] = "-1" }, -time.Millisecond, kmsg.ConfigSourceStaticBrokerConfig},
		{func() { statics["log.retention.minutes"] = "5" }, 5 * time.Minute, kmsg.ConfigSourceStaticBrokerConfig},
		{func() { statics["log.retention.ms"] = "4000" }, 4 * time.Second, kmsg.ConfigSourceStaticBrokerConfig},
		{
			func() { image.Overrides[BrokerDefaults()] = Settings{"log.retention.ms": "3000"} },
			3 * time.Second, kmsg.ConfigSourceDynamicDefaultBrokerConfig,
		},
		{
			func() { image.Overrides[BrokerResource(2)] = Settings{"log.retention.ms": "9"} },
			3 * time.Second, kmsg.ConfigSourceDynamicDefaultBrokerConfig,
		},
		{
			func() { image.Overrides[BrokerResource(1)] = Settings{"log.retention.ms": "2000"} },
			2 * time.Second, kmsg.ConfigSourceDynamicBrokerConfig,
		},
		{
			func() { topic.Overrides = Settings{"retention.ms": " 1000 "} },
			time.Second, kmsg.ConfigSourceDynamicTopicConfig,
		},
		{
			func() { topic.Overrides = Settings{"retention.ms": "9223372036854775807"} },
			forever, kmsg.ConfigSourceDynamicTopicConfig,
		},
	} {
		step.set()
		c := image.BrokerConfig(1, statics).Topic(topic)
		if _, source, _ := c.Lookup("retention.ms"); c.Duration("retention.ms") != step.want || source != step.source {
			t.Errorf("got %v from %v, want %v from %v", c.Duration("retention.ms"), source, step.want, step.source)
		}
	}
}

func TestDefaultsAreValidAndAgree(t *testing.T) {
	broker := StaticConfig(nil)
	for _, c := range []Config{broker, broker.Topic(&Topic{}), broker.GroupWith(nil)} {
		for _, d := range c.Schema().Defs() {
			value, _, ok := c.Lookup(d.Name)
			if ok == d.null || ok && (value != d.Default() || d.Check(value) != nil) {
				t.Errorf("%s is %q (%t), its default %q, its check %v", d.Name, value, ok, d.Default(), d.Check(value))
			}
		}
	}
}

func TestCheckStatic(t *testing.T) {
	for setting, want := range map[string]string{
		"num.io.threads=1":                          "",
		"delete.topic.enable=FALSE":                 "",
		"log.cleanup.policy=compact, delete":        "",
		"num.io.thread=1":                           `unknown broker config "num.io.thread"`,
		"retention.ms=1":                            `unknown broker config "retention.ms"`,
		"node.id=7":                                 "numbers its brokers",
		"super.users=" + strings.Repeat("x", 1<<15): "longer than 32767 bytes",
		"num.io.threads=0":                          "from 1 to 1024",
		"num.io.threads=1e3":                        "whole number",
		"delete.topic.enable=1":                     "true or false",
		"log.cleanup.policy=compact,":               "one of compact, delete",
		"log.cleaner.min.cleanable.ratio=NaN":       "from 0 to 1",
	} {
		name, value, _ := strings.Cut(setting, "=")
		err := CheckStatic(Settings{name: value})
		if (err == nil) != (want == "") ||
			err != nil && (!errors.Is(err, kerr.InvalidConfig) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}
