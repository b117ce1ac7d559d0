package admin

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// FuzzPackedCommits holds the lean reader of OffsetFetch replies to kmsg's.
func FuzzPackedCommits(f *testing.F) {
	type partition = kmsg.OffsetFetchResponseGroupTopicPartition
	tagged := partition{Partition: 1, Offset: 7, Metadata: new("note")}
	tagged.UnknownTags.Set(3, []byte("new"))
	for _, last := range []partition{{Partition: 2, Offset: -1}, {Partition: 2, ErrorCode: 88}} {
		body := (&kmsg.OffsetFetchResponse{Version: 9, Groups: []kmsg.OffsetFetchResponseGroup{
			{Group: "moved", ErrorCode: 16},
			{Group: "a", Topics: []kmsg.OffsetFetchResponseGroupTopic{
				{Topic: "t", Partitions: []partition{tagged}}, {Topic: "u", Partitions: []partition{tagged, last}},
			}},
			{Group: "b", Topics: []kmsg.OffsetFetchResponseGroupTopic{{Topic: "t", Partitions: []partition{last}}}},
		}}).AppendTo(nil)
		f.Add(body)
		f.Add(body[:len(body)-4])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		want, got := &kmsg.OffsetFetchResponse{Version: 9}, &kmsg.OffsetFetchResponse{Version: 9}
		var packer commitPacker
		wantErr, err := want.ReadFrom(body), packer.decode(got, body)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, and kmsg %v", err, wantErr)
		}
		names := convertEach(want.Groups, func(g *kmsg.OffsetFetchResponseGroup) string { return g.Group })
		if err != nil || len(nameItems(resolver.KindGroup, names)) < len(names) {
			return
		}
		lines := func(resp *kmsg.OffsetFetchResponse) (lines []string) {
			// The resolver takes out the groups that it must ask about again.
			resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.OffsetFetchResponseGroup) bool {
				return g.ErrorCode == 16
			})
			var u commitUnpacker
			for i, packed := range packer.take(resp) {
				g := resp.Groups[i]
				if packed.count > 0 {
					g.Topics = u.unpack(packed)
				}
				lines = append(lines, fmt.Sprint(g.Group, g.ErrorCode))
				for _, topic := range g.Topics {
					for _, p := range topic.Partitions {
						lines = append(lines, fmt.Sprint(topic.Topic, p.Partition, p.Offset, p.ErrorCode))
					}
				}
			}
			return lines
		}
		if got, want := lines(got), lines(want); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
