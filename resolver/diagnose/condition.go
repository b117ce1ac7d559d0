package diagnose

import (
	"maps"
	"slices"
	"time"
)

// Condition holds the facts about what works now: brokers, disks, partitions and the quorum. Both
// [Health] and [CheckStop] start from it.
type Condition struct {
	Cluster
	// Fenced lists the brokers that are registered and not live.
	Fenced []int32
	// Silent has the error of each broker that the cluster lists as live and that gave no answer.
	Silent map[int32]error
	// Patience is how long the brokers and the quorum had to answer.
	Patience time.Duration
	LogDirs  []LogDir
	Quorum   Quorum
	// MayLackTopics is set unless the brokers' disks have shown that no topic is hidden from the user.
	MayLackTopics bool
}

// LogDir is one log directory of a broker.
type LogDir struct {
	Broker int32
	Path   string
	Failed bool
	// Total and Usable are the bytes of its volume, or Unknown.
	Total, Usable int64
}

// A faultKind is what is wrong with a broker.
type faultKind int

const (
	faultDown faultKind = iota
	faultSilent
	faultDisk
)

// A fault is a broker that has failed in some way, and the partitions that suffer from it.
type fault struct {
	broker int32
	kind   faultKind

	offline, underMinISR, underReplicated []Partition
	// trusted are the partitions in which the cluster still counts the failed replica as in sync.
	trusted []Partition
	// moving are the partitions that are being copied to the broker.
	moving []Partition
}

// damage sorts the partitions that are in trouble by their root cause. Each is listed under every
// fault that it suffers from. If one fault does not explain its trouble, it is in a list here too.
type damage struct {
	faults               map[int32]*fault
	offline, underMinISR []Partition
	// lagging has, for each broker without a fault, the partitions in which it is out of sync.
	lagging map[int32][]Partition
}

// findings names what is wrong with the brokers, the partitions and the quorum.
func (c Condition) findings() []Finding {
	d := damage{faults: c.faults(), lagging: map[int32][]Partition{}}
	for _, p := range c.Partitions {
		d.add(p)
	}
	var findings []Finding
	for _, id := range slices.Sorted(maps.Keys(d.faults)) {
		findings = append(findings, c.faultFinding(d.faults[id]))
	}
	return slices.Concat(c.quorumFindings(), d.offlineFindings(), findings, d.minISRFindings(), d.laggingFindings())
}

// faults gives each failed broker one fault. Later loops overwrite earlier ones, so the gravest stays.
func (c Condition) faults() map[int32]*fault {
	faults := map[int32]*fault{}
	blame := func(kind faultKind, ids ...int32) {
		for _, id := range ids {
			faults[id] = &fault{broker: id, kind: kind}
		}
	}
	for _, p := range c.Partitions {
		blame(faultDisk, p.OnFailedDisk...)
	}
	for _, dir := range c.LogDirs {
		if dir.Failed {
			blame(faultDisk, dir.Broker)
		}
	}
	blame(faultSilent, slices.Collect(maps.Keys(c.Silent))...)
	blame(faultDown, c.stoppedBrokers()...)
	return faults
}

// stoppedBrokers lists the brokers that are not live, whether or not they hold replicas.
func (c Condition) stoppedBrokers() []int32 {
	live := c.liveBrokers()
	fenced := slices.DeleteFunc(slices.Clone(c.Fenced), func(id int32) bool { return live[id] })
	return append(c.downBrokers(), fenced...)
}

// strikes says whether the fault has taken its broker's replica of p out of service.
func (f *fault) strikes(p Partition) bool {
	if f.kind != faultDisk {
		return true
	}
	return slices.Contains(p.OnFailedDisk, f.broker) || !slices.Contains(p.ISR, f.broker)
}

func (d *damage) add(p Partition) {
	var faults []*fault
	var lagging []int32
	for _, id := range p.Replicas {
		f, inSync := d.faults[id], slices.Contains(p.ISR, id)
		struck := f != nil && f.strikes(p)
		switch {
		case slices.Contains(p.Adding, id) && !inSync:
			// A new replica is out of sync until it is filled, and that takes no copy away.
			if struck && f.kind != faultDisk {
				f.moving = append(f.moving, p)
			}
		case struck && inSync && !p.offline():
			f.trusted = append(f.trusted, p)
		case struck:
			faults = append(faults, f)
		case !inSync:
			lagging = append(lagging, id)
		}
	}

	explained := len(faults) == 1 && len(lagging) == 0
	switch {
	case p.offline():
		for _, f := range faults {
			f.offline = append(f.offline, p)
		}
		if !explained {
			d.offline = append(d.offline, p)
		}
	case UnderMinISR(p.MinISR, len(p.Replicas), len(p.ISR)) == Yes:
		for _, f := range faults {
			f.underMinISR = append(f.underMinISR, p)
		}
		if !explained {
			d.underMinISR = append(d.underMinISR, p)
		}
	default:
		for _, f := range faults {
			f.underReplicated = append(f.underReplicated, p)
		}
		for _, id := range lagging {
			d.lagging[id] = append(d.lagging[id], p)
		}
	}
}
