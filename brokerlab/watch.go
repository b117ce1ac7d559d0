package brokerlab

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Metadata is what the controller holds after one change. Brokers learn of it later.
type Metadata struct {
	// Fenced lists the brokers that the controller counts as gone.
	Fenced []int32
	// Topics have -1 for every offset and size, which only a leader knows.
	Topics []TopicState
	// BrokerConfigs holds each broker's own dynamic configs.
	BrokerConfigs map[int32]map[string]string
	Rules         []kmsg.CreateACLsRequestCreation
	// Quotas holds the limits of each entity, which is spelled as in "user=alice,client-id=<default>".
	Quotas map[string]map[string]float64
}

// Watch calls see with the controller's metadata now, and after each change, until stop is called.
// So a test can check what must hold at every moment. The controller waits for see, which must
// neither block nor call the lab.
func (l *Lab) Watch(see func(Metadata)) (stop func()) {
	return l.ctl.Subscribe(func(image *metadata.Image) { see(metadataOf(image)) })
}

func metadataOf(image *metadata.Image) Metadata {
	m := Metadata{BrokerConfigs: map[int32]map[string]string{}, Quotas: map[string]map[string]float64{}}
	for _, b := range image.Brokers {
		m.BrokerConfigs[b.ID] = maps.Clone(image.Overrides[metadata.BrokerResource(b.ID)])
		if b.Fenced {
			m.Fenced = append(m.Fenced, b.ID)
		}
	}
	for _, t := range image.Topics.All() {
		m.Topics = append(m.Topics, placementOf(t))
	}
	for _, a := range image.ACLs {
		m.Rules = append(m.Rules, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	for entity, limits := range image.Quotas {
		m.Quotas[spellEntity(entity)] = maps.Clone(limits)
	}
	return m
}

// placementOf returns the part of a topic's state that the controller knows.
func placementOf(t *metadata.Topic) TopicState {
	s := TopicState{Name: t.Name, ID: t.ID, Internal: metadata.IsInternal(t.Name), Configs: maps.Clone(t.Overrides)}
	for i, p := range t.Partitions {
		s.Partitions = append(s.Partitions, PartitionState{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
			Replicas: slices.Clone(p.Replicas), ISR: slices.Clone(p.ISR),
			ELR: slices.Clone(p.ELR), Offline: slices.Clone(p.Offline),
			Adding: slices.Clone(p.Adding), Removing: slices.Clone(p.Removing),
			Start: -1, HighWatermark: -1, LastStable: -1, End: -1, Size: -1,
		})
	}
	return s
}

func spellEntity(entity metadata.QuotaEntity) string {
	var parts []string
	for _, kind := range []string{metadata.QuotaUser, metadata.QuotaClientID, metadata.QuotaIP} {
		if part := entity.Part(kind); part.Default {
			parts = append(parts, kind+"=<default>")
		} else if part.Present {
			parts = append(parts, kind+"="+part.Name)
		}
	}
	return strings.Join(parts, ",")
}
