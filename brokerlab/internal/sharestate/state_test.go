package sharestate

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// TestWritesCombineInAnyOrder compares the batches with a model that keeps each offset by itself.
func TestWritesCombineInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var writes []State
		var start int64
		best := map[int64]Batch{}
		for range 1 + random.IntN(8) {
			first := random.Int64N(30)
			b := Batch{first, first + random.Int64N(10), 2 * int8(random.IntN(3)), int16(random.IntN(3))}
			writes = append(writes, State{Start: random.Int64N(10), Batches: []Batch{b}})
			start = max(start, writes[len(writes)-1].Start)
			for offset := b.First; offset <= b.Last; offset++ {
				if old := best[offset]; cmp.Or(int(b.Deliveries-old.Deliveries), int(b.State-old.State)) >= 0 {
					best[offset] = Batch{offset, offset, b.State, b.Deliveries}
				}
			}
		}
		var want []Batch
		for offset := start; offset < 40; offset++ {
			if b, ok := best[offset]; ok {
				want = Append(want, b)
			}
		}
		random.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
		var got State
		for _, write := range writes {
			got = got.updated(write)
		}
		if got.Start != start || !slices.Equal(got.Batches, want) {
			t.Fatalf("%v gave %v, want %v from %d", writes, got, want, start)
		}
	}
}

func TestRecordsAndKeysReadBack(t *testing.T) {
	key := Key{"a:b", [16]byte{0xfb, 0xff}, 7}
	if parsed, ok := ParseKey(key.String()); !ok || parsed != key {
		t.Errorf("%s was read as %v", key, parsed)
	}
	state := State{StateEpoch: 1, LeaderEpoch: 2, Start: 3, Complete: 4, Batches: []Batch{{5, 6, Archived, 7}}}
	for _, want := range []Record{{key, nil}, {key, &snapshot{state, 8, 9}}} {
		got, err := Codec{}.Decode(Codec{}.AppendKey(nil, want), Codec{}.AppendValue(nil, want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}
