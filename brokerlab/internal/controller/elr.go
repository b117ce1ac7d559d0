package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Eligible leader replicas (KIP-966) rest on one fact: the high watermark stands
// still while the ISR is below its minimum. A replica that leaves the ISR then
// holds every committed record, and may lead once the ISR is empty.

const minISRConfig = "min.insync.replicas"

func (e *Edit) tracksELR() bool { return e.next.Features[metadata.ELRVersion] > 0 }

// setISR gives p a new ISR, and makes the replicas that leave it eligible. Without
// ELR the last member stays, since nothing else would say who holds the log.
func (e *Edit) setISR(p *metadata.Partition, isr []int32) {
	if !e.tracksELR() {
		if len(isr) > 0 {
			p.ISR = isr
		}
		return
	}
	if len(isr) == 0 && p.Leader != metadata.NoBroker {
		p.LastKnownELR = []int32{p.Leader}
	}
	p.ELR = slices.Concat(p.ELR, without(p.ISR, isr...))
	slices.Sort(p.ELR)
	p.ISR = isr
}

// trimELR keeps the eligible replicas of a partition only while they mean something.
func (e *Edit) trimELR(t *metadata.Topic, p *metadata.Partition) {
	if p.Leader != metadata.NoBroker {
		p.LastKnownELR = nil
	}
	if len(p.ELR) == 0 {
		return
	}
	// Kafka's effective minimum is never above the number of replicas.
	minimum := min(int(e.Config().Topic(t).Int(minISRConfig)), len(p.Replicas))
	if len(p.ISR) >= minimum {
		p.ELR = nil
		return
	}
	p.ELR = among(without(p.ELR, p.ISR...), p.Replicas)
}

// clearELR forgets a partition's eligible replicas, which were chosen under another minimum.
func (e *Edit) clearELR(topic string, index int32, p *metadata.Partition) {
	if len(p.ELR) > 0 {
		next := *p
		next.ELR, next.LastKnownELR = nil, nil
		e.update(topic, index, next)
	}
}

// Crashed takes a broker out of every ELR, as its last writes may not have reached its disk.
func (c *Controller) Crashed(id int32) {
	c.Commit(func(e *Edit) {
		e.eachPartition(func(topic string, index int32, p *metadata.Partition) {
			if slices.Contains(p.ELR, id) {
				next := *p
				next.ELR = without(p.ELR, id)
				e.update(topic, index, next)
			}
		})
	})
}

// shareMinISR makes min.insync.replicas a default of the cluster and of no single
// broker, so that the controller and the leaders agree on it.
func (e *Edit) shareMinISR() {
	for resource, settings := range e.base.Overrides {
		_, set := settings[minISRConfig]
		if set && resource.Kind == kmsg.ConfigResourceTypeBroker && resource.Name != "" {
			settings = maps.Clone(settings)
			delete(settings, minISRConfig)
			put(&e.next.Overrides, &e.copied.overrides, resource, settings, len(settings) > 0)
		}
	}
	defaults := metadata.Settings{minISRConfig: metadata.StaticConfig(e.statics).String(minISRConfig)}
	maps.Copy(defaults, e.next.Overrides[metadata.BrokerDefaults()])
	put(&e.next.Overrides, &e.copied.overrides, metadata.BrokerDefaults(), defaults, true)
}

// checkSharedMinISR refuses broker configs that would undo shareMinISR.
func (e *Edit) checkSharedMinISR(resource metadata.Resource, settings metadata.Settings) error {
	_, set := settings[minISRConfig]
	switch {
	case !e.tracksELR():
	case set && resource.Name != "":
		return metadata.Refuse(kerr.InvalidConfig, "with eligible leader replicas, no broker has its own %s",
			minISRConfig)
	case !set && resource.Name == "":
		return metadata.Refuse(kerr.InvalidConfig, "with eligible leader replicas, the default %s must stay",
			minISRConfig)
	}
	return nil
}
