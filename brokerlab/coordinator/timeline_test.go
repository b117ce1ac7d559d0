package coordinator_test

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// The model copies the whole map at every change.
func TestMapAgreesWithCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			timeline  coordinator.Timeline
			committed coordinator.Checkpoint
			m         = coordinator.NewMap[int, int](&timeline)
			copies    = map[coordinator.Checkpoint]map[int]int{0: {}}
			key       = rapid.IntRange(0, 4)
		)
		uncommitted := func(t *rapid.T) coordinator.Checkpoint {
			return coordinator.Checkpoint(rapid.Int64Range(int64(committed), int64(timeline.Checkpoint())).Draw(t,
				"checkpoint"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"change": func(t *rapid.T) {
				next := maps.Clone(copies[timeline.Checkpoint()])
				k := key.Draw(t, "key")
				v := rapid.IntRange(0, 3).Draw(t, "value")
				if next[k] = v; v == 0 {
					delete(next, k)
					m.Delete(k)
				} else {
					m.Set(k, v)
				}
				copies[timeline.Checkpoint()] = next
			},
			"commit": func(t *rapid.T) { committed = uncommitted(t); timeline.Commit(committed) },
			"revert": func(t *rapid.T) { timeline.Revert(uncommitted(t)) },
			"": func(t *rapid.T) {
				views := map[coordinator.View]map[int]int{
					coordinator.Latest: copies[timeline.Checkpoint()], coordinator.Committed: copies[committed],
				}
				for view, want := range views {
					k := key.Draw(t, "probe")
					v, ok := m.Get(view, k)
					got := maps.Collect(m.All(view))
					if !maps.Equal(got, want) || m.Len(view) != len(want) || v != want[k] || ok != (v != 0) {
						t.Fatalf("committed=%v: got %v, length %d, [%d]=%d; want %v",
							view, got, m.Len(view), k, v, want)
					}
				}
			},
		})
	})
}
