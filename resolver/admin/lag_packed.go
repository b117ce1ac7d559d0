package admin

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// packedCommits is one group's commits, still as they came in an OffsetFetch
// reply of version 8 or 9. Unpacking every group into kmsg's structs would be a
// third of all that Lag allocates, so they stay packed until they become rows.
type packedCommits struct {
	group string
	bytes []byte
	count int
}

// A commitPacker reads OffsetFetch replies for [resolver.Decode].
type commitPacker struct {
	mu      sync.Mutex
	replies map[*kmsg.OffsetFetchResponse][]packedCommits
}

// decode fills in each group's name and code, and keeps its commits for take.
// Whatever is out of the ordinary is left to kmsg.
func (p *commitPacker) decode(reply kmsg.Response, body []byte) error {
	resp := reply.(*kmsg.OffsetFetchResponse)
	if resp.Version != 8 && resp.Version != 9 {
		return resp.ReadFrom(body)
	}
	b := kbin.Reader{Src: body}
	throttle := b.Int32()
	n := max(int(b.CompactArrayLen()), 0)
	const smallestGroup = 5
	if n > len(b.Src)/smallestGroup {
		return resp.ReadFrom(body)
	}
	groups, packed := make([]kmsg.OffsetFetchResponseGroup, n), make([]packedCommits, n)
	var u commitUnpacker
	for i := 0; i < n && b.Ok(); i++ {
		groups[i].Group = b.CompactString()
		rest := b.Src
		u.read(&b)
		packed[i] = packedCommits{groups[i].Group, rest[:len(rest)-len(b.Src)], len(u.partitions)}
		groups[i].ErrorCode = b.Int16()
		skipTags(&b)
	}
	skipTags(&b)
	if !b.Ok() || u.sawError {
		return resp.ReadFrom(body)
	}
	resp.ThrottleMillis, resp.Groups = throttle, groups

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replies == nil {
		p.replies = map[*kmsg.OffsetFetchResponse][]packedCommits{}
	}
	p.replies[resp] = packed
	return nil
}

// take returns the commits of each group that is left in resp, which are all
// empty if kmsg read it.
func (p *commitPacker) take(resp *kmsg.OffsetFetchResponse) []packedCommits {
	p.mu.Lock()
	defer p.mu.Unlock()
	packed, ok := p.replies[resp]
	if !ok {
		return make([]packedCommits, len(resp.Groups))
	}
	delete(p.replies, resp)
	left := resp.Groups // the resolver removes groups, and keeps the order
	return slices.DeleteFunc(packed, func(c packedCommits) bool {
		kept := len(left) > 0 && left[0].Group == c.group
		if kept {
			left = left[1:]
		}
		return !kept
	})
}

// A commitUnpacker unpacks one group after another into the same memory. It
// leaves out the commits' metadata and leader epochs.
type commitUnpacker struct {
	topics     []kmsg.OffsetFetchResponseGroupTopic
	partitions []kmsg.OffsetFetchResponseGroupTopicPartition
	names      map[string]string
	sawError   bool
}

func (u *commitUnpacker) unpack(c packedCommits) []kmsg.OffsetFetchResponseGroupTopic {
	u.read(&kbin.Reader{Src: c.bytes})
	return u.topics
}

func (u *commitUnpacker) read(b *kbin.Reader) {
	u.topics, u.partitions = u.topics[:0], u.partitions[:0]
	for topics := b.CompactArrayLen(); topics > 0 && b.Ok(); topics-- {
		name, first := u.intern(b.Span(int(b.Uvarint())-1)), len(u.partitions)
		for n := b.CompactArrayLen(); n > 0 && b.Ok(); n-- {
			var commit kmsg.OffsetFetchResponseGroupTopicPartition
			commit.Partition, commit.Offset = u.readCommit(b)
			u.partitions = append(u.partitions, commit)
		}
		skipTags(b)
		u.topics = append(u.topics, kmsg.OffsetFetchResponseGroupTopic{Topic: name, Partitions: u.partitions[first:]})
	}
}

func (u *commitUnpacker) readCommit(b *kbin.Reader) (partition int32, offset int64) {
	// Nearly every commit has null or empty metadata, no error and no tags, and so a fixed layout.
	const metadataAt, plainSize = 16, 20
	src := b.Src
	if len(src) >= plainSize && src[metadataAt] <= 1 && string(src[metadataAt+1:plainSize]) == "\x00\x00\x00" {
		b.Src = src[plainSize:]
		return int32(binary.BigEndian.Uint32(src)), int64(binary.BigEndian.Uint64(src[4:]))
	}
	partition, offset = b.Int32(), b.Int64()
	b.Int32() // the leader epoch
	if metadata := b.Uvarint(); metadata > 1 {
		b.Span(int(metadata) - 1)
	}
	if b.Int16() != 0 {
		u.sawError = true
	}
	skipTags(b)
	return partition, offset
}

func (u *commitUnpacker) intern(name []byte) string {
	s, ok := u.names[string(name)]
	if !ok {
		if u.names == nil {
			u.names = map[string]string{}
		}
		s = string(name)
		u.names[s] = s
	}
	return s
}

func skipTags(b *kbin.Reader) {
	for n := b.Uvarint(); n > 0 && b.Ok(); n-- {
		b.Uvarint()
		b.Span(int(b.Uvarint()))
	}
}
