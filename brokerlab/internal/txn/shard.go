package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const latest = coordinator.Latest

type write = coordinator.Write[Record]

// Config holds the broker settings that transactions obey.
type Config struct {
	MaxTimeout           time.Duration
	TimeoutCheckInterval time.Duration
	Expiration           time.Duration // of an id that is not used
	ExpiryCheckInterval  time.Duration

	// Verifies reports whether leaders check the writes of transactions version 1.
	Verifies func() bool
	// A leader that cannot add a partition yet tries again each AddBackoff, for AddPatience.
	AddBackoff, AddPatience time.Duration
}

// A Shard holds the transactional ids of one partition.
type Shard struct {
	cfg      Config
	host     coordinator.Host[Record]
	courier  *courier
	ids      *coordinator.Map[string, *transaction]
	sweeping map[string]bool // by kind of timer

	newProducerID func() int64
	level         func() int16 // of transaction.version
}

func (s *Service) newShard(partition int32, host coordinator.Host[Record]) *Shard {
	return &Shard{
		cfg: s.cfg, host: host, courier: &courier{service: s, partition: partition},
		ids: coordinator.NewMap[string, *transaction](host.Timeline()), sweeping: map[string]bool{},
		newProducerID: s.newProducerID,
		level:         func() int16 { return s.Image().Features[metadata.TransactionVersion] },
	}
}

// Replay implements [coordinator.Shard].
func (s *Shard) Replay(_ coordinator.Origin, r Record) error {
	if r.value == nil {
		s.ids.Delete(r.id)
	} else {
		s.ids.Set(r.id, r.value)
	}
	return nil
}

// ReplayMarker implements [coordinator.Shard].
func (s *Shard) ReplayMarker(coordinator.Marker) error {
	return errors.New("the transaction log holds a transaction marker")
}

// OnLoaded finishes the transactions that an earlier coordinator prepared.
func (s *Shard) OnLoaded() {
	for id, t := range s.ids.All(latest) {
		s.watch(t)
		if prepared(t) {
			s.courier.deliver(Record{id, t})
		}
	}
}

// OnUnloaded leaves undelivered markers to the next coordinator.
func (s *Shard) OnUnloaded() { s.courier.recall() }

func (s *Shard) now() int64 { return s.host.Now().UnixMilli() }

// get returns an id's latest state or nil, and whether that is still uncommitted.
func (s *Shard) get(id string) (t *transaction, inFlight bool) {
	t, _ = s.ids.Get(latest, id)
	committed, _ := s.ids.Get(coordinator.Committed, id)
	return t, t != committed
}

func prepared(t *transaction) bool {
	return t.State == kmsg.TransactionStatePrepareCommit || t.State == kmsg.TransactionStatePrepareAbort
}

// busy reports whether an id, whose t may be nil, is between two states. That is checked before the producer:
// under version 2 a client has its next epoch, or even its next id, while the last transaction is still ending.
func busy(t *transaction, inFlight bool) bool { return inFlight || t != nil && prepared(t) }

// step returns the write that takes ids to new states.
func (s *Shard) step(records ...Record) write {
	for _, r := range records {
		r.value.LastUpdateTimestamp = s.now()
		s.watch(r.value)
	}
	return write{Records: records, Splittable: true, OnOutcome: func(err error) {
		for _, r := range records {
			if prepared(r.value) {
				s.dispatch(r, err)
			}
		}
	}}
}

// dispatch sends a Prepare's markers, once. If the write's caller gave up, the
// record may yet commit, so it keeps looking until that is settled.
func (s *Shard) dispatch(r Record, err error) {
	if err == nil {
		s.courier.deliver(r)
		return
	}
	if t, _ := s.get(r.id); t != r.value {
		return // rolled back
	}
	s.host.Schedule(coordinator.TimerKey{Kind: "await-prepare", ID: r.id}, 0, func() write {
		return write{OnOutcome: func(err error) { s.dispatch(r, err) }}
	})
}

// complete ends a prepared transaction whose markers are all written.
func (s *Shard) complete(r Record) write {
	if t, _ := s.get(r.id); t != r.value {
		return write{}
	}
	return s.step(Record{r.id, completed(r.value)})
}

// watch starts the sweeps that t needs. Each runs only while some id needs it.
func (s *Shard) watch(t *transaction) {
	s.sweep("expire-ids", s.cfg.ExpiryCheckInterval, s.expireUnused)
	if t.State == kmsg.TransactionStateOngoing {
		s.sweep("abort-overdue", s.cfg.TimeoutCheckInterval, s.abortOverdue)
	}
}

func (s *Shard) sweep(kind string, interval time.Duration, op func() write) {
	if s.sweeping[kind] {
		return
	}
	s.sweeping[kind] = true
	s.host.Schedule(coordinator.TimerKey{Kind: kind}, interval, func() write {
		s.sweeping[kind] = false
		for _, view := range []coordinator.View{latest, coordinator.Committed} {
			for _, t := range s.ids.All(view) {
				s.watch(t)
			}
		}
		return op()
	})
}

func (s *Shard) abortOverdue() write {
	var records []Record
	for id := range s.ids.All(latest) {
		t, inFlight := s.get(id)
		if !inFlight && t.State == kmsg.TransactionStateOngoing && s.now() > t.StartTimestamp+int64(t.TimeoutMillis) {
			records = append(records, Record{id, s.fenced(t)})
		}
	}
	return s.step(records...)
}

func (s *Shard) expireUnused() write {
	w := write{Splittable: true}
	for id, t := range s.ids.All(latest) {
		if t.State != kmsg.TransactionStateOngoing && !prepared(t) &&
			s.now()-t.LastUpdateTimestamp >= s.cfg.Expiration.Milliseconds() {
			w.Records = append(w.Records, Record{id: id})
		}
	}
	return w
}
