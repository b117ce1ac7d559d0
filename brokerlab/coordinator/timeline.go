package coordinator

import (
	"iter"
	"slices"
)

// A View selects which state of a [Map] or [Value] is read.
type View bool

const (
	// Latest includes changes that may still be undone. Writes decide on it.
	Latest View = false
	// Committed is the state at the high watermark.
	Committed View = true
)

// A Timeline orders the uncommitted changes of one shard's maps. Each change is
// either committed, oldest first, or reverted, newest first. The zero value is
// ready to use.
type Timeline struct {
	committed Checkpoint
	changes   []undoLog // the owner of each uncommitted change
}

// A Checkpoint is a position on a [Timeline].
type Checkpoint int64

type undoLog interface {
	forgetOldest()
	undoNewest()
}

// Checkpoint returns the position after the latest change.
func (t *Timeline) Checkpoint() Checkpoint { return t.committed + Checkpoint(len(t.changes)) }

// Commit makes the changes before c part of the [Committed] view.
func (t *Timeline) Commit(c Checkpoint) {
	for ; t.committed < c; t.committed++ {
		shift(&t.changes).forgetOldest()
	}
}

// Revert undoes the changes after c, which must not be committed.
func (t *Timeline) Revert(c Checkpoint) {
	for t.Checkpoint() > c {
		last := len(t.changes) - 1
		t.changes[last].undoNewest()
		t.changes = slices.Delete(t.changes, last, last+1)
	}
}

// A Map is a map whose changes are on a [Timeline]. A stored value is never
// changed in place, except through the maps that it holds.
type Map[K comparable, V any] struct {
	timeline *Timeline
	latest   map[K]V
	undo     []previous[K, V]
	oldest   map[K]int // each key's first entry in undo; built when a read needs it
}

type previous[K comparable, V any] struct {
	key     K
	value   V
	present bool
}

// NewMap returns an empty map on t.
func NewMap[K comparable, V any](t *Timeline) *Map[K, V] { return &Map[K, V]{timeline: t} }

// Get returns the value of key.
func (m *Map[K, V]) Get(view View, key K) (V, bool) {
	if i, changed := m.hidden(view)[key]; changed {
		return m.undo[i].value, m.undo[i].present
	}
	value, ok := m.latest[key]
	return value, ok
}

// All yields the entries in no particular order.
func (m *Map[K, V]) All(view View) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		hidden := m.hidden(view)
		for key, value := range m.latest {
			if _, changed := hidden[key]; !changed && !yield(key, value) {
				return
			}
		}
		for key, i := range hidden {
			if m.undo[i].present && !yield(key, m.undo[i].value) {
				return
			}
		}
	}
}

// Len returns the number of entries.
func (m *Map[K, V]) Len(view View) int {
	n := len(m.latest)
	for key, i := range m.hidden(view) {
		if _, ok := m.latest[key]; ok {
			n--
		}
		if m.undo[i].present {
			n++
		}
	}
	return n
}

// Set stores value under key.
func (m *Map[K, V]) Set(key K, value V) {
	if m.latest == nil {
		m.latest = make(map[K]V)
	}
	m.remember(key)
	m.latest[key] = value
}

// Delete removes key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	if _, ok := m.latest[key]; ok {
		m.remember(key)
		delete(m.latest, key)
	}
}

// hidden returns the keys whose latest value the view must not show.
func (m *Map[K, V]) hidden(view View) map[K]int {
	if view == Latest || len(m.undo) == 0 {
		return nil
	}
	if m.oldest == nil {
		m.oldest = make(map[K]int)
		for i, p := range slices.Backward(m.undo) {
			m.oldest[p.key] = i
		}
	}
	return m.oldest
}

func (m *Map[K, V]) remember(key K) {
	value, present := m.latest[key]
	m.undo, m.oldest = append(m.undo, previous[K, V]{key, value, present}), nil
	m.timeline.changes = append(m.timeline.changes, m)
}

func (m *Map[K, V]) forgetOldest() {
	m.undo, m.oldest = m.undo[1:], nil
	if len(m.undo) == 0 {
		m.undo = nil
	}
}

func (m *Map[K, V]) undoNewest() {
	p := m.undo[len(m.undo)-1]
	m.undo, m.oldest = m.undo[:len(m.undo)-1], nil
	if p.present {
		m.latest[p.key] = p.value
	} else {
		delete(m.latest, p.key)
	}
}

// A Value is a variable whose changes are on a [Timeline].
type Value[T any] struct{ m Map[struct{}, T] }

// NewValue returns a variable on t that holds T's zero value.
func NewValue[T any](t *Timeline) *Value[T] { return &Value[T]{Map[struct{}, T]{timeline: t}} }

// Get returns the value.
func (v *Value[T]) Get(view View) T {
	value, _ := v.m.Get(view, struct{}{})
	return value
}

// Set replaces the value.
func (v *Value[T]) Set(value T) { v.m.Set(struct{}{}, value) }
