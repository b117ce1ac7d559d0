package metadata

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Each version of a set must keep its contents, and Since must lead from any
// version to any later one.
func TestTopicsAgainstAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sets, models := []Topics{{}}, []map[string]*Topic{{}}
		var ids byte
		for range rapid.IntRange(1, 12).Draw(t, "commits") {
			model, changes := maps.Clone(models[len(models)-1]), map[string]*Topic{}
			for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 9), 0, 5, rapid.ID).Draw(t, "topics") {
				name := fmt.Sprint("t.", n)
				ids++
				next := &Topic{Name: name, ID: TopicID{ids}, Partitions: make([]*Partition, n)}
				switch op := rapid.SampledFrom([]string{"delete", "create", "change"}).Draw(t, "op"); {
				case op == "delete":
					next = nil
				case op == "change" && model[name] != nil:
					next.ID = model[name].ID
				}
				if changes[name], model[name] = next, next; next == nil {
					delete(model, name)
				}
			}
			sets, models = append(sets, sets[len(sets)-1].With(changes)), append(models, model)
		}
		for i := range sets {
			checkContents(t, &sets[i], models[i])
			replayed := maps.Clone(models[i])
			for before, after := range sets[len(sets)-1].Since(&sets[i]) {
				if before == after || before != nil && replayed[before.Name] != before {
					t.Fatalf("Since yields %v to %v", before, after)
				}
				if after == nil {
					delete(replayed, before.Name)
				} else {
					replayed[after.Name] = after
				}
			}
			if !maps.Equal(replayed, models[len(models)-1]) {
				t.Fatalf("replaying from version %d gives %v, want %v", i, replayed, models[len(models)-1])
			}
		}
	})
}

func checkContents(t *rapid.T, set *Topics, model map[string]*Topic) {
	var want []*Topic
	partitions := 0
	for _, name := range slices.Sorted(maps.Keys(model)) {
		topic := model[name]
		want, partitions = append(want, topic), partitions+len(topic.Partitions)
		if set.ByName(name) != topic || set.ByID(topic.ID) != topic || set.Colliding(MetricName(name)) != topic {
			t.Fatalf("%s is not found by every key", name)
		}
	}
	if !slices.Equal(set.All(), want) || set.Len() != len(want) || set.PartitionCount() != partitions {
		t.Fatalf("got %v with %d partitions, want %v with %d", set.All(), set.PartitionCount(), want, partitions)
	}
}

// BenchmarkChangeOneTopic is one commit and one broker's diff in a cluster of
// 8,000 topics and 104,000 partitions.
func BenchmarkChangeOneTopic(b *testing.B) {
	all := map[string]*Topic{}
	for i := range 8000 {
		name := fmt.Sprint("t", i)
		all[name] = &Topic{Name: name, ID: TopicID{byte(i), byte(i >> 8)}, Partitions: make([]*Partition, 13)}
	}
	base := new(Topics).With(all)
	for b.Loop() {
		changed := *all["t7"]
		next := base.With(map[string]*Topic{"t7": &changed})
		for range next.Since(&base) {
		}
	}
}
