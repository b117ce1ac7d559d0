package commitlog

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kroute/kroute/brokerlab/internal/record"
)

// fixture is a log in which every batch gets a segment of its own.
type fixture struct {
	*Log
	cfg   Config
	usage atomic.Int64
}

func newFixture(cfg Config) *fixture {
	f := &fixture{cfg: cfg}
	f.Log = New(&f.usage)
	return f
}

func (f *fixture) add(b record.Batch) {
	b.Place(f.End(), 0)
	f.Append(b, &f.cfg, 0)
}

// put appends "key=value", or a tombstone for "key", at a time equal to its offset.
func (f *fixture) put(p record.Producer, pair string) {
	key, value, ok := strings.Cut(pair, "=")
	r := record.Record{Timestamp: f.End(), Key: []byte(key)}
	if ok {
		r.Value = []byte(value)
	}
	f.add(record.Build(p, r))
}

func (f *fixture) want(t *testing.T, content string) {
	t.Helper()
	data, _ := f.Read(f.Start(), f.End(), 1<<20, true)
	var got []string
	for b := range record.Split(data) {
		records, err := b.Records()
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range records {
			if !b.Control() {
				got = append(got, fmt.Sprintf("%d:%s=%s", r.Offset, r.Key, r.Value))
			}
		}
	}
	if strings.Join(got, " ") != content || f.Size() != int64(len(data)) || f.usage.Load() != f.Size() {
		t.Fatalf("the log holds %q in %d bytes, and counts %d and %d; want %q",
			got, len(data), f.Size(), f.usage.Load(), content)
	}
}

func inTransaction(id int64) record.Producer { return record.Producer{ID: id, Transactional: true} }

func TestRetentionDeletesOnlyCommittedSegments(t *testing.T) {
	f := newFixture(Config{Delete: true, RetentionMs: 10, RetentionBytes: -1})
	for _, pair := range []string{"a=0", "b=1", "c=2", "d=3"} {
		f.put(record.NoProducer(), pair)
	}
	f.Commit(1)
	f.Retain(&f.cfg, 12)
	f.want(t, "1:b=1 2:c=2 3:d=3")
	f.Commit(4)
	f.Retain(&f.cfg, 12)
	f.want(t, "2:c=2 3:d=3")
	f.cfg.RetentionBytes = f.Size() / 2
	f.Retain(&f.cfg, 12)
	f.want(t, "3:d=3")
	f.Retain(&f.cfg, 14)
	f.want(t, "")
	if f.Start() != 4 || f.End() != 4 {
		t.Errorf("the emptied log spans %d to %d, want 4 to 4", f.Start(), f.End())
	}
}

func TestCompactionOfTombstonesAndTransactions(t *testing.T) {
	f := newFixture(Config{Compact: true, DeleteRetentionMs: 100})
	plain := record.NoProducer()
	f.put(plain, "a=kept")
	f.put(plain, "b=deleted")
	f.put(inTransaction(1), "a=aborted")
	f.add(record.Marker{ProducerID: 1}.Batch(0))
	f.put(plain, "b")
	f.put(inTransaction(2), "a=open")
	f.put(plain, "c=active")
	f.Commit(f.End())

	f.Compact(&f.cfg, 1000)
	f.Compact(&f.cfg, 1099)
	f.want(t, "0:a=kept 4:b= 5:a=open 6:c=active")
	f.Compact(&f.cfg, 1100)
	f.want(t, "0:a=kept 5:a=open 6:c=active")
	f.add(record.Marker{ProducerID: 2, Commit: true}.Batch(0))
	f.Commit(f.End())
	f.Compact(&f.cfg, 1100)
	f.want(t, "5:a=open 6:c=active")
}

func TestTransactionsFollowTheHighWatermarkAndTruncation(t *testing.T) {
	f := newFixture(Config{})
	state := func(step, want string) {
		t.Helper()
		got := fmt.Sprint("stable ", f.LastStable())
		for _, a := range f.Aborted(0, f.End()) {
			got += fmt.Sprintf(", %d aborted from %d", a.ProducerID, a.FirstOffset)
		}
		if got != want {
			t.Fatalf("%s: %s, want %s", step, got, want)
		}
	}
	f.put(inTransaction(1), "a=0")
	f.put(inTransaction(2), "b=1")
	f.add(record.Marker{ProducerID: 1}.Batch(0))
	f.Commit(2)
	state("the marker is not replicated", "stable 0, 1 aborted from 0")
	f.Commit(3)
	state("it is", "stable 1, 1 aborted from 0")
	f.Truncate(2)
	state("it is truncated", "stable 0")
	f.want(t, "0:a=0 1:b=1")
}

func TestEpochEnd(t *testing.T) {
	f := newFixture(Config{})
	for _, epoch := range []int32{2, 2, 5} {
		b := record.Build(record.NoProducer(), record.Record{})
		b.Place(f.End(), epoch)
		f.Append(b, &f.cfg, 0)
	}
	for asked, want := range map[int32]string{-1: "-1 -1", 1: "1 0", 2: "2 2", 4: "2 2", 5: "5 3", 6: "-1 -1"} {
		if got := fmt.Sprint(f.EpochEnd(asked)); got != want {
			t.Errorf("EpochEnd(%d) = %s, want %s", asked, got, want)
		}
	}
}
