package admin

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func FuzzDecodeHoldersAgreesWithKmsg(f *testing.F) {
	reply := kmsg.NewPtrMetadataResponse()
	reply.ClusterID, reply.ControllerID = new("c"), 2
	reply.Brokers = []kmsg.MetadataResponseBroker{{NodeID: 1, Host: "a", Rack: new("r")}, {NodeID: 2, Host: "b"}}
	type partitions = []kmsg.MetadataResponseTopicPartition
	reply.Topics = []kmsg.MetadataResponseTopic{
		{Topic: new("t"), Partitions: partitions{
			{Replicas: []int32{1, 7}, ISR: []int32{1}, OfflineReplicas: []int32{7}},
		}},
		{Topic: new("u"), Partitions: partitions{{Replicas: []int32{2}}, {Replicas: []int32{9}, ErrorCode: 5}}},
	}
	reply.Topics[0].UnknownTags.Set(3, []byte("new"))
	for _, code := range []int16{0, 5} {
		for reply.Version = 11; reply.Version <= reply.MaxVersion(); reply.Version++ {
			reply.Topics[1].ErrorCode = code
			f.Add(reply.Version, reply.AppendTo(nil))
		}
	}

	summarize := func(resp *kmsg.MetadataResponse) (holders []int32, codes []int16) {
		for _, t := range resp.Topics {
			if t.ErrorCode != 0 {
				codes = append(codes, t.ErrorCode)
			}
			for _, p := range t.Partitions {
				holders = append(holders, p.Replicas...)
			}
		}
		resp.Topics = nil
		return sortedSet(holders), codes
	}
	f.Fuzz(func(t *testing.T, version int16, body []byte) {
		got, want := &kmsg.MetadataResponse{Version: version}, &kmsg.MetadataResponse{Version: version}
		gotErr, wantErr := decodeHolders(got, body), want.ReadFrom(body)
		if (gotErr == nil) != (wantErr == nil) {
			t.Fatalf("got the error %v, want %v", gotErr, wantErr)
		}
		gotHolders, gotCodes := summarize(got)
		wantHolders, wantCodes := summarize(want)
		same := slices.Equal(gotHolders, wantHolders) && slices.Equal(gotCodes, wantCodes) &&
			reflect.DeepEqual(got, want)
		if wantErr == nil && !same {
			t.Errorf("got %v, %v and %+v, want %v, %v and %+v", gotHolders, gotCodes, got, wantHolders, wantCodes, want)
		}
	})
}
