package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/coordtest"
	"github.com/kroute/kroute/brokerlab/internal/record"
)

// A transcript is a playback that writes down what it is told.
type transcript []string

func (p *transcript) Replay(at coordinator.Origin, c count) error {
	*p = append(*p, fmt.Sprintf("%d: %s=%d by %d", at.Offset, c.name, c.value, at.Producer.ID))
	return nil
}

func (p *transcript) ReplayMarker(m coordinator.Marker) error {
	*p = append(*p, fmt.Sprintf("marker of %d, commit %t", m.Producer.ID, m.Commit))
	return nil
}

func (p *transcript) Written(offset int64)   { *p = append(*p, fmt.Sprint("written ", offset)) }
func (p *transcript) Committed(offset int64) { *p = append(*p, fmt.Sprint("committed ", offset)) }

type pickyCodec struct{ countCodec }

func (c pickyCodec) Decode(key, value []byte) (count, error) {
	if strings.HasPrefix(string(key), "?") {
		return count{}, coordinator.ErrUnknownRecordType
	}
	return c.countCodec.Decode(key, value)
}

func TestLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := coordtest.NewLog()
		for i, batch := range [][]byte{
			foreignBatch("a", "1"), // compacted away
			foreignBatch("a", "2"),
			foreignBatch("?", "unknown"),
			record.Build(record.NoProducer(), record.Record{Key: []byte("b")}),
			record.Marker{ProducerID: 7, Commit: true}.Batch(0),
			foreignBatch("c", "3"), // the first above the high watermark
			foreignBatch("d", "4"),
		} {
			if i == 5 {
				log.Pause()
			}
			if _, err := log.Append(0, batch); err != nil {
				t.Fatal(err)
			}
		}
		log.Compact()
		all, _ := log.Read(0, 0, 1<<20)
		loader := coordinator.NewLoader(coordinator.LoaderConfig[count]{
			Reader: log, Codec: pickyCodec{}, BufferBytes: 1, CommitInterval: 3,
			Pace: func(context.Context, int32) error { time.Sleep(time.Second); return nil },
		})
		defer loader.Close()

		var got transcript
		loader.Load(t.Context(), 0, new(transcript))
		summary, err := loader.Load(t.Context(), 0, &got).Wait(t.Context())
		want := coordinator.LoadSummary{
			EndOffset: 7, Records: 6, Batches: 6, Bytes: int64(len(all)), Queued: time.Second, Elapsed: time.Second,
		}
		if err != nil || summary != want {
			t.Errorf("got %+v, %v; want %+v", summary, err, want)
		}
		if diff := cmp.Diff(transcript{
			"1: a=2 by -1", "written 3", "committed 3",
			"3: b=0 by -1", "marker of 7, commit true", "written 5", "committed 5",
			"5: c=3 by -1", "written 6", "6: d=4 by -1", "written 7", "written 7", "committed 5",
		}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLoadFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, damaged := coordtest.NewLog(), foreignBatch("a", "1")
		damaged[len(damaged)-2]++
		_, _ = log.Append(0, damaged)
		loader := coordinator.NewLoader(coordinator.LoaderConfig[count]{Reader: log, Codec: countCodec{},
			Pace: func(ctx context.Context, partition int32) error {
				if partition == 1 {
					<-ctx.Done()
				}
				return ctx.Err()
			},
		})
		if _, err := peek(loader.Load(t.Context(), 0, new(transcript))); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("a damaged batch gives %v", err)
		}
		held := loader.Load(t.Context(), 1, new(transcript))
		loader.Close()
		loads := []*coordinator.Future[coordinator.LoadSummary]{held, loader.Load(t.Context(), 0, new(transcript))}
		for _, load := range loads {
			if _, err := peek(load); !errors.Is(err, context.Canceled) {
				t.Errorf("a closed loader gives %v", err)
			}
		}
	})
}
