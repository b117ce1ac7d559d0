package admin_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// wantRecords reads topic t, and checks the records, each written "partition@offset" with its outcome.
func (l *groupLab) wantRecords(from admin.ReadFrom, count int, want string, failures ...string) {
	l.t.Helper()
	records, err := l.client.ReadRecords(l.t.Context(), admin.RecordQuery{Topic: "t", From: from, Count: count})
	var got []string
	for _, r := range records {
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%d@%d:%s", r.Partition, r.Offset, r.Transaction), ":"))
	}
	if strings.Join(got, " ") != want {
		l.t.Errorf("got %q, want %q", got, want)
	}
	wantCodes(l.t, err, failures...)
}

func TestReadRecordsFromEachStart(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.must(l.CreateTopic("t", 3, 3, nil))
		l.produceAged("t", 0, 60*time.Minute, 40*time.Minute, 20*time.Minute)
		l.produceAged("t", 1, 50*time.Minute, 10*time.Minute, 30*time.Minute)
		l.commit("g", "t", 2, 0)
		start := time.Now()

		l.wantRecords(admin.FromTail(), 3, "0@2 1@1 1@2")
		l.wantRecords(admin.FromTail(), 100, "0@0 1@0 0@1 0@2 1@1 1@2")
		l.wantRecords(admin.FromTime(start.Add(-45*time.Minute)), 2, "0@1 0@2")
		l.wantRecords(admin.FromTime(start), 10, "")
		l.wantRecords(admin.FromGroup("g"), 2, "1@0 0@2")
		l.wantRecords(admin.FromOffset(2), 10, "1@2 0@2", "t/2 OFFSET_OUT_OF_RANGE")
		l.wantNoWrites()
		if waited := time.Since(start); waited > 0 {
			t.Errorf("the reads waited for %v", waited)
		}
	})
}

func TestReadRecordsMarksTransactions(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 1)
		l.abort("t", 2)
		l.transact("aborts", "t", 1)() // The same producer now commits.
		l.transact("open", "t", 1)
		l.produce(l.others, "t", 1)
		const all = "0@0 0@1:aborted 0@2:aborted 0@4:committed 0@6:undecided 0@7"
		l.wantRecords(admin.FromOffset(0), 10, all)
		l.wantRecords(admin.FromTail(), 6, all)
		l.wantRecords(admin.FromOffset(2), 2, "0@2:aborted 0@4:committed")
	})
}

func TestReadRecordsOfEveryCodecAndSize(t *testing.T) {
	// The finalizer of kgo's zstd decoder crashes a program that has used it under synctest.
	l := &groupLab{Lab: labtest.Start(t, brokerlab.Config{Brokers: 1, InMemory: true}), t: t}
	l.client = l.newClient(resolver.Config{})
	codecs := []kgo.CompressionCodec{
		kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
		kgo.NoCompression(),
	}
	l.must(l.CreateTopic("t", int32(len(codecs)), 1, nil))
	value := bytes.Repeat([]byte("large "), 100_000)
	for p, codec := range codecs {
		producer := l.newKgo(kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(codec))
		record := &kgo.Record{Topic: "t", Partition: int32(p), Value: value, Headers: []kgo.RecordHeader{{Key: "h"}}}
		l.must(producer.ProduceSync(t.Context(), record).FirstErr())
	}
	records, err := l.client.ReadRecords(t.Context(), admin.RecordQuery{Topic: "t", Count: 10})
	if err != nil || len(records) != len(codecs) {
		t.Fatalf("got %d records, %v", len(records), err)
	}
	for _, r := range records {
		if !bytes.Equal(r.Value, value) || r.Key != nil || r.Headers[0].Key != "h" || r.ProducerID != -1 {
			t.Errorf("partition %d has %d bytes, key %q, %v", r.Partition, len(r.Value), r.Key, r.Headers)
		}
	}
}

func TestReadRecordsNamesWhatIsWrong(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.wantRecords(admin.FromTail(), 1, "", "t UNKNOWN_TOPIC_OR_PARTITION")
		l.topic("t", 3, 5, 5, 5)
		l.topic("other", 3, 5)
		l.commit("g", "t", 4, 99)
		l.commit("elsewhere", "other", 1)
		l.wantRecords(admin.FromGroup("g"), 9, "0@4", "t/1 OFFSET_OUT_OF_RANGE", "t/2 FAILED")
		l.wantRecords(admin.FromGroup("typo"), 9, "", "typo GROUP_ID_NOT_FOUND")
		l.wantRecords(admin.FromGroup("elsewhere"), 9, "", "elsewhere FAILED")
		for _, query := range []admin.RecordQuery{
			{Count: 1}, {Topic: "t"}, {Topic: "t", Count: admin.MaxRecordCount + 1},
			{Topic: "t", Count: 1, From: admin.FromOffset(-1)},
		} {
			if _, err := l.client.ReadRecords(t.Context(), query); !errors.Is(err, resolver.ErrInvalidArgument) {
				t.Errorf("%+v gives %v", query, err)
			}
		}
		l.deny(kadm.NewACLs().Topics("t"), kadm.OpRead)
		const denied = " TOPIC_AUTHORIZATION_FAILED"
		l.wantRecords(admin.FromTail(), 1, "", "t/0"+denied, "t/1"+denied, "t/2"+denied)
	})
}

func TestReadRecordsAroundASilentLeader(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 1, 1)
		l.must(l.MoveLeader("t", 0, 1), l.MoveLeader("t", 1, 2))
		l.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.Fetch}, ClientID: subjectID, Broker: 2, Delay: time.Hour})
		l.wantRecords(admin.FromTail(), 5, "0@0", "t/1 TIMEOUT")
	})
}
