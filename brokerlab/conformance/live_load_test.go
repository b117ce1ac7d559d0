package conformance

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

const liveGroup = "live"

// A liveLoad writes numbered records with acks=all to every partition of some topics, and reads them in a group.
type liveLoad struct {
	cluster     *kafka.Cluster
	stopWriting func()

	mu       sync.Mutex
	written  int
	read     map[string]bool
	failures []error
}

func startLiveLoad(t *testing.T, c *kafka.Cluster, topics ...string) *liveLoad {
	l := &liveLoad{cluster: c, read: map[string]bool{}}
	consumer := newKgo(t, c.Addrs(), kgo.ConsumerGroup(liveGroup), kgo.ConsumeTopics(topics...),
		kgo.FetchMaxWait(200*time.Millisecond), kgo.AutoCommitInterval(500*time.Millisecond))
	go func() {
		for t.Context().Err() == nil {
			consumer.PollFetches(t.Context()).EachRecord(l.note)
		}
	}()

	producer := newKgo(t, c.Addrs(), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.WithLogger(l),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	writing, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 0; writing.Err() == nil; n++ {
			record := &kgo.Record{Topic: topics[n%len(topics)], Key: []byte(strconv.Itoa(n))}
			l.count(producer.ProduceSync(t.Context(), record).FirstErr())
			time.Sleep(20 * time.Millisecond)
		}
	})
	l.stopWriting = func() {
		cancel()
		writer.Wait()
	}
	l.awaitProgress(t)
	return l
}

func (l *liveLoad) count(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failures = append(l.failures, err)
	} else {
		l.written++
	}
}

func (l *liveLoad) note(r *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Key != nil {
		l.read[string(r.Key)] = true
	}
}

func (l *liveLoad) counts() (written, read int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written, len(l.read)
}

func (l *liveLoad) failed() []error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.failures)
}

// Level implements [kgo.Logger].
func (*liveLoad) Level() kgo.LogLevel { return kgo.LogLevelDebug }

// Log counts a write that too few replicas could take as failed. The producer would hide that by trying again.
func (l *liveLoad) Log(_ kgo.LogLevel, _ string, fields ...any) {
	for _, field := range fields {
		if text := fmt.Sprint(field); strings.Contains(text, kerr.NotEnoughReplicas.Message) {
			l.count(errors.New(text))
		}
	}
}

// wantRefusalSeen proves that Log works, with a partition that is under its min ISR.
func wantRefusalSeen(t *testing.T, seeds []string, topic string, partition int32) {
	l := new(liveLoad)
	producer := newKgo(t, seeds, kgo.WithLogger(l), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	producer.Produce(t.Context(), &kgo.Record{Topic: topic, Partition: partition}, nil)
	eventually(t, "a refused write", func() error {
		if len(l.failed()) == 0 {
			return errors.New("none was seen")
		}
		return nil
	})
}

// awaitProgress waits until the group has read records that are written from now on.
func (l *liveLoad) awaitProgress(t *testing.T) {
	before, _ := l.counts()
	eventually(t, "the group to read new records", func() error {
		if written, read := l.counts(); read < before+12 {
			return fmt.Errorf("it has read %d of %d", read, written)
		}
		return nil
	})
}

// stop checks that every write was taken and read, and has Apache's tool confirm that the group has no lag.
func (l *liveLoad) stop(t *testing.T) {
	l.stopWriting()
	eventually(t, "the group to read every record", func() error {
		if written, read := l.counts(); read < written {
			return fmt.Errorf("it has read %d of %d", read, written)
		}
		return nil
	})
	written, _ := l.counts()
	t.Logf("%d records were written and read", written)
	if failures := l.failed(); len(failures) > 0 {
		t.Errorf("%d writes failed, first with %v", len(failures), failures[0])
	}
	caughtUp := regexp.MustCompile(`(?m)^` + liveGroup + ` +\S+ +\d+ +\d+ +\d+ +0 +kgo-`)
	eventually(t, "the group's commits", func() error {
		described, err := l.cluster.Tool(patientContext(t), "kafka-consumer-groups",
			"--bootstrap-server", l.cluster.Addr(1), "--describe", "--group", liveGroup)
		if len(caughtUp.FindAllString(described, -1)) != 8 {
			return errors.Join(err, errors.New(described))
		}
		return nil
	})
}
