package admin_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"sort"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

var (
	agedRecords = flag.Int("ages.records", 150, "records in each partition for TestAgesOfManyGroups")
	agedSpread  = flag.Float64("ages.spread", 10, "how many times a group's partitions differ in age there")
)

// agedLog returns the falling ages of a partition's records over a day. By its
// topic's number it is steady, bursty, or idle for the last hours.
func agedLog(random *rand.Rand, topic int) []time.Duration {
	const day = 24 * time.Hour
	ages := make([]time.Duration, *agedRecords)
	var burst time.Duration
	for i := range ages {
		ages[i] = time.Duration(random.Int64N(int64(day)))
		switch topic % 3 {
		case 1:
			if i%max(len(ages)/30, 1) == 0 {
				burst = varied(random, day, 1e5)
			}
			ages[i] = burst + ages[i]/100_000
		case 2:
			ages[i] = day/4 + ages[i]*3/4
		}
		ages[i] = ages[i].Truncate(time.Millisecond)
	}
	slices.Sort(ages)
	slices.Reverse(ages)
	return ages
}

// varied returns a time from most/spread to most, with each order of magnitude as likely.
func varied(random *rand.Rand, most time.Duration, spread float64) time.Duration {
	return scale(most, math.Pow(spread, -random.Float64()))
}

// manyAgedGroups makes 600 partitions and 2,000 groups of 24, and returns the
// timestamp of each group's oldest unread record.
func (l *groupLab) manyAgedGroups() (oldest []time.Time) {
	const topics, partitions, groups = 25, 24, 2000
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now()
	l.others = l.newKgo(kgo.DisableIdempotentWrite(), kgo.ProducerBatchMaxBytes(16<<10)) // as Java's producer has
	var logs [topics][partitions][]time.Duration
	for topic := range topics {
		name := fmt.Sprint("t", topic)
		l.must(l.CreateTopic(name, partitions, 1, nil))
		for p := range int32(partitions) {
			logs[topic][p] = agedLog(random, topic)
			shift := time.Since(start)
			ages := slices.Clone(logs[topic][p])
			for i := range ages {
				ages[i] += shift
			}
			l.produceAged(name, p, ages...)
		}
	}
	oldest = make([]time.Time, groups)
	for g := range groups {
		behind := varied(random, 24*time.Hour, 1e5)
		var commits []int64
		for _, ages := range logs[g%topics] {
			here := varied(random, behind, *agedSpread)
			at := sort.Search(len(ages), func(i int) bool { return ages[i] <= here })
			commits = append(commits, int64(at))
			if at < len(ages) && (oldest[g].IsZero() || start.Add(-ages[at]).Before(oldest[g])) {
				oldest[g] = start.Add(-ages[at])
			}
		}
		l.commit(fmt.Sprintf("g%04d", g), fmt.Sprint("t", g%topics), commits...)
	}
	return oldest
}

// A meteredConn counts the bytes in each direction.
type meteredConn struct {
	net.Conn
	read, written *atomic.Int64
}

func (c meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.read.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(b []byte) (int, error) {
	c.written.Add(int64(len(b)))
	return c.Conn.Write(b)
}

func TestAgesOfManyGroups(t *testing.T) {
	if testing.Short() {
		t.Skip("it is a test of size")
	}
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		oldest := l.manyAgedGroups()
		var read, written atomic.Int64
		client := l.newClient(resolver.Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := l.dialFar(ctx, network, addr)
			return meteredConn{conn, &read, &written}, err
		}})
		groups, err := client.Lag(t.Context())
		l.must(err)
		read.Store(0)
		written.Store(0)
		l.ResetJournal()

		now := time.Now()
		var backlogs admin.Backlogs
		trips := tripsOf(func() {
			backlogs, err = client.NewBacklogReader().Read(t.Context(), groups, admin.BacklogOptions{})
		})
		l.must(err)
		var errs []float64
		for g, backlog := range backlogs.Groups {
			var want time.Duration
			if !oldest[g].IsZero() {
				want = now.Sub(oldest[g])
			}
			if !holds(backlog.Age, exactly(want)) || backlog.Age.Min > want || backlog.Age.Max < want {
				t.Fatalf("group %d: got %v, want %v", g, backlog.Age, want)
			}
			if got, _ := backlog.Age.Estimate(); want > 20*time.Second {
				errs = append(errs, 100*math.Abs(float64(got-want)/float64(want)))
			}
		}
		slices.Sort(errs)
		t.Logf("%v round trips, %d requests, %d bytes read, %d written; from 20 s on, off by %.1f%% and at most %.1f%%",
			trips, len(l.sent()), read.Load(), written.Load(), errs[len(errs)/2], errs[len(errs)-1])
		if trips > 4 || read.Load()+written.Load() > 1e6 {
			t.Error("want at most 4 round trips and 1 MB")
		}
	})
}
