package apis

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// populate fills a message with small random lists, and names that never repeat.
type populate struct {
	rng  *rand.Rand
	next int
}

func (p *populate) fill(v reflect.Value, name string) {
	p.next++
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint("n", p.next))
	case reflect.Int32:
		if name == "Partition" || name == "Partitions" {
			v.SetInt(int64(p.next))
		}
	case reflect.Array:
		v.Index(0).SetUint(uint64(p.next % 256))
		v.Index(1).SetUint(uint64(p.next / 256))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		p.fill(v.Elem(), name)
	case reflect.Slice:
		n := 1 + p.rng.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			p.fill(v.Index(i), name)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				p.fill(v.Field(i), field.Name)
			}
		}
	}
}

func populated[M interface{ Key() int16 }](m M, rng *rand.Rand) M {
	(&populate{rng: rng}).fill(reflect.ValueOf(m).Elem(), "")
	return m
}

func sortedItems(items []Item) []string {
	return slices.Sorted(slices.Values(each(items, func(item *Item) string { return fmt.Sprint(*item) })))
}

// A split must hand each item to exactly one share, and leave the request as it was.
func checkSplit(t *testing.T, key int16, rng *rand.Rand) {
	req := populated(kmsg.RequestForKey(key), rng)
	req.SetVersion(req.MaxVersion())
	before := req.AppendTo(nil)
	s := Of(req)
	shares := make([][]int, 3)
	for i := range s.Items {
		to := rng.IntN(len(shares))
		shares[to] = append(shares[to], i)
	}
	for _, share := range shares {
		if len(share) == 0 {
			continue
		}
		if got, want := Of(s.Build(share)).Items, Pick(s.Items, share); !slices.Equal(got, want) {
			t.Errorf("%s: a share holds %v, want %v", kmsg.NameForKey(key), got, want)
		}
	}
	if !bytes.Equal(before, req.AppendTo(nil)) {
		t.Errorf("%s: the split changed the request", kmsg.NameForKey(key))
	}
}

// A merge must hold what the parts kept, and leave the parts as they were.
func checkMerge(t *testing.T, key int16, rng *rand.Rand) {
	req := populated(kmsg.RequestForKey(key), rng)
	s := Of(req)
	undivided := s.Items[0].Kind == Request || s.Route.Class == routing.Coordinator && s.Route.Spread == routing.One
	if s.Merge == nil || undivided {
		return
	}
	entries := func(resp kmsg.Response, keep func() bool) (kept []Item) {
		s.Sift(req, resp, func(item Item, _ int16) bool {
			if !keep() {
				return false
			}
			kept = append(kept, item)
			return true
		})
		return kept
	}
	var parts []kmsg.Response
	var wire [][]byte
	var want []Item
	for range 3 {
		resp := populated(req.ResponseKind(), rng)
		resp.SetVersion(resp.MaxVersion())
		want = append(want, entries(resp, func() bool { return rng.IntN(4) > 0 })...)
		parts, wire = append(parts, resp), append(wire, resp.AppendTo(nil))
	}
	merged := ShallowCopy(parts[0])
	s.Merge(merged, parts)
	for i, part := range parts {
		if !bytes.Equal(wire[i], part.AppendTo(nil)) {
			t.Errorf("%s: the merge changed a part", kmsg.NameForKey(key))
		}
	}
	if got := entries(merged, func() bool { return true }); !slices.Equal(sortedItems(got), sortedItems(want)) {
		t.Errorf("%s: merged %v, want %v", kmsg.NameForKey(key), got, want)
	}
}

func FuzzSplitAndMerge(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 0))
		for key := range int16(kmsg.MaxKey + 1) {
			checkSplit(t, key, rng)
			checkMerge(t, key, rng)
		}
	})
}

func TestEveryRoutedAPIHasAShape(t *testing.T) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		route := routing.Of(key)
		if route.Internal {
			continue
		}
		s := Of(populated(key.Request(), rand.New(rand.NewPCG(1, 0))))
		if route.Spread != routing.One && s.Merge == nil {
			t.Errorf("%s is spread over brokers, and its replies cannot be merged", key.Name())
		}
		if route.Class == routing.Coordinator && s.Items[0].Name == "" {
			t.Errorf("%s goes to a coordinator, and has no id", key.Name())
		}
		if (route.Spread == routing.PerPartition) != (s.Items[0].Partition != NoPartition) {
			t.Errorf("%s is spread %v, and its items are like %v", key.Name(), route.Spread, s.Items[0])
		}
	}
}

func TestARefusalAnswersEveryItemWithItsCode(t *testing.T) {
	const code = 15 // COORDINATOR_NOT_AVAILABLE, on which every API acts
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		req := populated(key.Request(), rand.New(rand.NewPCG(1, 0)))
		spec := Of(req)
		if spec.Route.Internal {
			continue
		}
		sent := spec.Build(Indexes(len(spec.Items)))
		resp := Refusal(sent, code)
		resp.SetVersion(resp.MaxVersion())
		if len(spec.Items) == 1 && spec.Route.Spread == routing.One {
			if !bytes.Contains(resp.AppendTo(nil), []byte{0, code}) {
				t.Errorf("%s: the refusal has no code: %+v", key.Name(), resp)
			}
			continue
		}
		var refused []Item
		top := TopCode(resp)
		spec.Sift(sent, resp, func(item Item, got int16) bool {
			if got == code || top == code {
				refused = append(refused, item)
			}
			return true
		})
		if !slices.Equal(refused, spec.Items) {
			t.Errorf("%s: refused %v, want %v", key.Name(), refused, spec.Items)
		}
	}
}
