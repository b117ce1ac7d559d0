package metadata

import (
	"hash/maphash"
	"iter"
	"maps"
)

const tableShards = 64

// table is a copy-on-write map of topics. A write copies one shard, and two
// tables are compared shard by shard. The zero value is empty.
type table[K comparable] struct {
	seed   maphash.Seed
	shards [tableShards]*map[K]*Topic
}

func (t *table[K]) shardOf(key K) uint64 { return maphash.Comparable(t.seed, key) % tableShards }

func (t *table[K]) shard(i uint64) map[K]*Topic {
	if t.shards[i] == nil {
		return nil
	}
	return *t.shards[i]
}

func (t *table[K]) get(key K) *Topic {
	if t.seed == (maphash.Seed{}) {
		return nil
	}
	return t.shard(t.shardOf(key))[key]
}

// set stores topic, or removes key if topic is nil. t must have started as a
// copy of base: shards that the two still share are copied before the write.
func (t *table[K]) set(base *table[K], key K, topic *Topic) {
	if t.seed == (maphash.Seed{}) {
		t.seed = maphash.MakeSeed()
	}
	i := t.shardOf(key)
	if t.shards[i] == base.shards[i] {
		own := make(map[K]*Topic, len(t.shard(i))+1)
		maps.Copy(own, t.shard(i))
		t.shards[i] = &own
	}
	if topic == nil {
		delete(t.shard(i), key)
	} else {
		t.shard(i)[key] = topic
	}
}

func (t *table[K]) all() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for i := range uint64(tableShards) {
			for _, topic := range t.shard(i) {
				if !yield(topic) {
					return
				}
			}
		}
	}
}

// missingFrom yields the topics of t that other lacks or holds another version of.
func (t *table[K]) missingFrom(other *table[K]) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for i := range uint64(tableShards) {
			if t.shards[i] == other.shards[i] {
				continue
			}
			for key, topic := range t.shard(i) {
				if other.get(key) != topic && !yield(topic) {
					return
				}
			}
		}
	}
}
