package controller

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// ConfigChange is one operation on one config.
type ConfigChange struct {
	Name  string
	Op    kmsg.IncrementalAlterConfigOp
	Value string
}

// AlterConfigs changes some configs of a topic, broker or group and keeps the rest.
func (e *Edit) AlterConfigs(resource metadata.Resource, changes []ConfigChange) error {
	settings := metadata.Settings{}
	maps.Copy(settings, e.overrides(resource))
	for _, change := range changes {
		switch change.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			settings[change.Name] = change.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(settings, change.Name)
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			d := metadata.SchemaOf(resource.Kind).Def(change.Name)
			if d == nil || d.Type != kmsg.ConfigTypeList {
				return metadata.Refuse(kerr.InvalidConfig, "%q is not a list, so nothing can be appended or subtracted",
					change.Name)
			}
			list, ok := settings[change.Name]
			if !ok {
				list = d.Default()
			}
			if change.Op == kmsg.IncrementalAlterConfigOpAppend {
				settings[change.Name] = metadata.Append(list, change.Value)
			} else {
				settings[change.Name] = metadata.Subtract(list, change.Value)
			}
		default:
			return metadata.Refuse(kerr.InvalidRequest, "unknown config operation %d", change.Op)
		}
	}
	return e.ReplaceConfigs(resource, settings)
}

func (e *Edit) overrides(resource metadata.Resource) metadata.Settings {
	if resource.Kind != kmsg.ConfigResourceTypeTopic {
		return e.next.Overrides[resource]
	}
	if t := e.topic(resource.Name); t != nil {
		return t.Overrides
	}
	return nil
}

// ReplaceConfigs makes settings the only configs of a topic, broker or group.
func (e *Edit) ReplaceConfigs(resource metadata.Resource, settings metadata.Settings) error {
	if err := e.checkConfigs(resource, settings); err != nil {
		return err
	}
	if maps.Equal(settings, e.overrides(resource)) {
		return nil
	}
	e.records += differences(settings, e.overrides(resource))
	// The new configs may allow an unclean election, or outdate the eligible replicas.
	newMinimum := settings[minISRConfig] != e.overrides(resource)[minISRConfig]
	if resource.Kind == kmsg.ConfigResourceTypeTopic {
		e.own(resource.Name).Overrides = settings
		if newMinimum {
			e.eachPartitionOf(resource.Name, e.clearELR)
		}
		e.eachPartitionOf(resource.Name, e.retryElection)
		return nil
	}
	put(&e.next.Overrides, &e.copied.overrides, resource, settings, len(settings) > 0)
	e.changed = true
	if resource.Kind == kmsg.ConfigResourceTypeBroker {
		if newMinimum {
			e.eachPartition(e.clearELR)
		}
		e.eachPartition(e.retryElection)
	}
	return nil
}

func (e *Edit) checkConfigs(resource metadata.Resource, settings metadata.Settings) error {
	switch resource.Kind {
	case kmsg.ConfigResourceTypeTopic:
		if err := metadata.CheckTopicName(resource.Name); err != nil {
			return err
		}
		if err := e.checkTopicConfigs(settings); err != nil || e.topic(resource.Name) != nil {
			return err
		}
		return unknownTopic(resource.Name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return e.checkGroupConfigs(resource.Name, settings)
	}
	return cmp.Or(checkBrokerConfigs(settings), e.checkSharedMinISR(resource, settings))
}

func (e *Edit) checkTopicConfigs(settings metadata.Settings) error {
	if err := metadata.SchemaOf(kmsg.ConfigResourceTypeTopic).Check(settings); err != nil {
		return err
	}
	c := e.Config().Topic(&metadata.Topic{Overrides: settings})
	if c.Int("min.compaction.lag.ms") > c.Int("max.compaction.lag.ms") {
		return metadata.Refuse(kerr.InvalidConfig, "min.compaction.lag.ms is above max.compaction.lag.ms")
	}
	return nil
}

func (e *Edit) checkGroupConfigs(group string, settings metadata.Settings) error {
	if group == "" {
		return metadata.Refuse(kerr.InvalidRequest, "the group's name is empty")
	}
	if err := metadata.SchemaOf(kmsg.ConfigResourceTypeGroupConfig).Check(settings); err != nil {
		return err
	}
	broker := e.Config()
	c := broker.GroupWith(settings)
	for name := range settings {
		kind, suffix, _ := strings.Cut(name, ".")
		lowest, highest := "group."+kind+".min."+suffix, "group."+kind+".max."+suffix
		if broker.Schema().Def(lowest) == nil {
			continue
		}
		low, high := broker.Int(lowest), broker.Int(highest)
		if value := c.Int(name); value < low || value > high {
			return metadata.Refuse(kerr.InvalidConfig, "%s is %d, outside the brokers' range of %d to %d",
				name, value, low, high)
		}
	}
	for _, kind := range []string{"consumer", "share"} {
		session, heartbeat := kind+".session.timeout.ms", kind+".heartbeat.interval.ms"
		if c.Int(session) <= c.Int(heartbeat) {
			return metadata.Refuse(kerr.InvalidConfig, "%s must be above %s", session, heartbeat)
		}
	}
	return nil
}

// checkBrokerConfigs lets unknown names through, as Kafka does: they may
// belong to a plug-in.
func checkBrokerConfigs(settings metadata.Settings) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		d := metadata.SchemaOf(kmsg.ConfigResourceTypeBroker).Def(name)
		if d == nil {
			continue
		}
		if d.ReadOnly {
			return metadata.Refuse(kerr.InvalidRequest, "%s cannot change while a broker runs", name)
		}
		if err := d.Check(settings[name]); err != nil {
			return metadata.Refuse(kerr.InvalidRequest, "%v", err)
		}
	}
	return nil
}
