package sharestate

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const latest = coordinator.Latest

// A Shard holds the share partitions whose keys hash to one partition of the topic.
type Shard struct {
	host   coordinator.Host[Record]
	states *coordinator.Map[Key, snapshot]
}

// NewShard returns a shard that holds nothing.
func NewShard(_ int32, host coordinator.Host[Record]) *Shard {
	return &Shard{host, coordinator.NewMap[Key, snapshot](host.Timeline())}
}

// Replay implements [coordinator.Shard].
func (s *Shard) Replay(_ coordinator.Origin, r Record) error {
	if r.value == nil {
		s.states.Delete(r.key)
	} else {
		s.states.Set(r.key, *r.value)
	}
	return nil
}

// ReplayMarker has nothing to do, because share state is never part of a transaction.
func (s *Shard) ReplayMarker(coordinator.Marker) error { return nil }

// OnLoaded has nothing to do, because a shard has no timers.
func (s *Shard) OnLoaded() {}

// OnUnloaded has nothing to do, because a shard parks no requests.
func (s *Shard) OnUnloaded() {}

// An outcome is the records that an operation makes, and the state that it answers with.
type outcome = coordinator.Result[Record, State]

// An operation is one of the APIs, for one key. It gets the fields of the request as a state.
type operation func(s *Shard, key Key, given State) (outcome, error)

func (s *Shard) store(key Key, state State) outcome {
	next := &snapshot{State: state, writtenAt: s.host.Now().UnixMilli()}
	if current, ok := s.states.Get(latest, key); ok {
		next.sequence = current.sequence + 1
	}
	return outcome{Write: coordinator.Write[Record]{Records: []Record{{key, next}}}, Response: state}
}

// initialize creates the state, or replaces it with one that has had no deliveries.
func (s *Shard) initialize(key Key, given State) (outcome, error) {
	if current, ok := s.states.Get(latest, key); ok && current.StateEpoch > given.StateEpoch {
		return outcome{}, kerr.FencedStateEpoch
	}
	if given.Start == Unknown {
		given.Complete = Unknown
	}
	return s.store(key, given), nil
}

// forLeader returns the state, if a leader of this epoch may use it.
func (s *Shard) forLeader(key Key, leaderEpoch int32) (State, error) {
	current, ok := s.states.Get(latest, key)
	switch {
	case !ok:
		return State{}, metadata.Refuse(kerr.InvalidRequest, "The share partition has not been initialized.")
	case current.LeaderEpoch > leaderEpoch:
		return State{}, kerr.FencedLeaderEpoch
	}
	return current.State, nil
}

func (s *Shard) read(key Key, given State) (outcome, error) {
	current, err := s.forLeader(key, given.LeaderEpoch)
	if err != nil || current.LeaderEpoch == given.LeaderEpoch {
		return outcome{Response: current}, err
	}
	current.LeaderEpoch = given.LeaderEpoch
	return s.store(key, current), nil
}

func (s *Shard) write(key Key, given State) (outcome, error) {
	current, err := s.forLeader(key, given.LeaderEpoch)
	switch {
	case err != nil:
		return outcome{}, err
	case current.StateEpoch > given.StateEpoch:
		return outcome{}, kerr.FencedStateEpoch
	}
	return s.store(key, current.updated(given)), nil
}

func (s *Shard) summarize(key Key, _ State) (outcome, error) {
	if current, ok := s.states.Get(latest, key); ok {
		return outcome{Response: current.State}, nil
	}
	return outcome{Response: State{Start: Unknown, Complete: Unknown}}, nil
}

func (s *Shard) delete(key Key, _ State) (deleted outcome, err error) {
	if _, ok := s.states.Get(latest, key); ok {
		deleted.Records = []Record{{key: key}}
	}
	return deleted, nil
}

// forgetTopics deletes the state of topics that no longer exist.
func (s *Shard) forgetTopics(deleted map[metadata.TopicID]bool) (forgotten outcome) {
	forgotten.Splittable = true
	for key := range s.states.All(latest) {
		if deleted[key.Topic] {
			forgotten.Records = append(forgotten.Records, Record{key: key})
		}
	}
	return forgotten
}
