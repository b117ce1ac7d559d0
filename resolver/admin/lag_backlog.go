package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// denialMemory is how long a BacklogReader does not ask again for what it was denied.
const denialMemory = time.Hour

// A BacklogReader finds out how old the records are that groups have not read.
//
// It needs only Describe on the topics. With Read it can tell records from
// transaction markers and aborted records, and with DescribeConfigs it knows the
// retention. It remembers denials, so that repeated use does not fill the
// brokers' audit logs. It is safe for concurrent use.
type BacklogReader struct {
	client *Client

	mu       sync.Mutex
	deniedAt map[denial]time.Time
}

// A denial is a right that the user lacks on a topic.
type denial struct {
	topic     string
	operation kmsg.ACLOperation
}

// NewBacklogReader returns a reader that sends through c.
func (c *Client) NewBacklogReader() *BacklogReader {
	return &BacklogReader{client: c, deniedAt: map[denial]time.Time{}}
}

func (r *BacklogReader) denied(d denial) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, found := r.deniedAt[d]
	return found && time.Since(at) < denialMemory
}

func (r *BacklogReader) noteIfDenied(d denial, err error) {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.deniedAt[d] = time.Now()
	}
}

func (r *BacklogReader) forgetOldDenials() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.deniedAt, func(_ denial, at time.Time) bool { return time.Since(at) >= denialMemory })
}

// BacklogOptions adjusts [BacklogReader.Read].
type BacklogOptions struct {
	// Exact fetches the record at every commit, which suits a few groups. Without
	// it, records are fetched only from transactional and compacted topics.
	Exact bool
}

// Backlogs is what [BacklogReader.Read] found.
type Backlogs struct {
	// Groups has an entry for each group that was given, in the same order.
	Groups []Backlog
	// Next covers the commits whose records were fetched.
	Next NextOffsets
}

// Read returns the backlogs of groups, as [Client.Lag] has just returned them.
// However many groups there are, it searches their logs by timestamp in at most
// four round trips, and fetches records meanwhile. It sends nothing if no group lags.
//
// A right that is lacking is no error, and only leaves more unknown.
func (r *BacklogReader) Read(ctx context.Context, groups []GroupLag, opts BacklogOptions) (Backlogs, error) {
	ctx, cancel := r.client.r.WithDeadline(ctx)
	defer cancel()
	r.forgetOldDenials()
	s := newAgeSearch(r.client, groups)

	// The first round stays among recent records, so it need not wait to learn which topics are tiered.
	awaitRetention := steps.Start(ctx, func(ctx context.Context) error {
		ctx, cancel := steps.Share(ctx, 0.5)
		defer cancel()
		return r.readRetention(ctx, s.topics)
	})
	var fetched fetchedRecords
	err := steps.Parallel(ctx,
		func(context.Context) error { return resolver.Ignore(awaitRetention(), kerr.TopicAuthorizationFailed) },
		func(ctx context.Context) error {
			s.probeRecent(ctx)
			_ = awaitRetention() // The first step reports the error.
			s.refine(ctx)
			return nil
		},
		func(ctx context.Context) error {
			ctx, cancel := steps.Share(ctx, 0.5)
			defer cancel()
			fetched = r.fetchRecords(ctx, s, opts.Exact, func() { _ = awaitRetention() })
			return nil
		})

	// A commit that looked the oldest may have rested on a marker, and then others matter.
	s.fetched = fetched
	if len(fetched.next) > 0 {
		s.refine(ctx)
	}
	backlogs := Backlogs{Groups: s.backlogs(), Next: offsetsOf(fetched.next)}
	return backlogs, resolver.Join(err, resolver.Partial(s.failed))
}

// NearExpiry returns those of the groups that may have an unread record that has
// used up the given share, such as 0.75, of its topic's retention.ms. It takes two
// round trips, and one look-up for each partition. A topic whose retention cannot
// be read is a failure.
func (r *BacklogReader) NearExpiry(ctx context.Context, groups []GroupLag, share float64) ([]GroupLag, error) {
	ctx, cancel := r.client.r.WithDeadline(ctx)
	defer cancel()
	s := newAgeSearch(r.client, groups)
	reading, cancelReading := steps.Share(ctx, 0.5)
	defer cancelReading()
	err := r.readRetention(reading, s.topics)

	threshold := func(log *searchedLog) (step int, expires bool) {
		limit := log.topic.retention
		if limit < 0 || limit == Forever {
			return 0, false
		}
		return s.grid.stepWithin(min(time.Duration(share*float64(limit)), log.topic.localRetention)), true
	}
	for _, log := range s.logs {
		if step, expires := threshold(log); expires && log.lagging {
			log.wanted[step] = true
		}
	}
	s.sendProbes(ctx)

	var near []GroupLag
	for i := range groups {
		if slices.ContainsFunc(groups[i].Partitions, func(p PartitionLag) bool {
			log := s.logs[p.PartitionLog]
			return p.Lag > 0 && log != nil && len(log.probes) > 0 && log.probes[0].offset > p.Position().Offset
		}) {
			near = append(near, groups[i])
		}
	}
	return near, resolver.Join(err, resolver.Partial(s.failed))
}

// backlogs sums up the search.
func (s *ageSearch) backlogs() []Backlog {
	backlogs := make([]Backlog, len(s.groups))
	for i := range s.groups {
		group, backlog := &s.groups[i], &backlogs[i]
		for name, rows := range group.Topics() {
			topic := s.topicBacklog(name, rows)
			backlog.Topics = append(backlog.Topics, topic)
			backlog.Age = backlog.Age.older(topic.Age)
		}
		if _, complete := group.Total(); !complete {
			backlog.Age.Max = Forever
		}
		backlog.Traffic = s.trafficOf(i)
	}
	return backlogs
}

func (s *ageSearch) topicBacklog(name string, rows []PartitionLag) TopicBacklog {
	backlog := TopicBacklog{Position: Position{name, resolver.NoPartition, -1}, Exact: true, Retention: -1}
	if topic := s.topics[name]; topic != nil {
		backlog.Retention, backlog.SizeLimited = topic.retention, topic.sizeLimited
	}
	var oldest Age
	for _, p := range rows {
		age, retentionAge, exact := unknownAge(), unknownAge(), false
		switch log := s.logs[p.PartitionLog]; {
		case !p.Measured():
		case p.Lag <= 0:
			continue
		case log != nil:
			at := p.Position()
			next, fetched := s.fetched.next[at]
			if fetched && next.none() {
				continue
			}
			retentionAge = s.retentionAge(log, at.Offset)
			age, exact = retentionAge, fetched
			if fetched {
				age, at.Offset = s.ageOf(next), next.offset
			}
			if p.Lag < p.lagAt(p.Committed) {
				// A share group has acknowledged records beyond its start offset, and does not say which.
				age.Min, retentionAge.Min, exact = 0, 0, false
			}
			if backlog.Offset < 0 || age.Min > oldest.Min || age.Min == oldest.Min && age.Max > oldest.Max {
				backlog.Position, oldest = at, age
			}
		}
		backlog.Age = backlog.Age.older(age)
		backlog.RetentionAge = backlog.RetentionAge.older(retentionAge)
		backlog.Exact = backlog.Exact && exact
	}
	return backlog
}
