package metrics

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/network"
)

// Quantiles are taken over an API's last reservoirSize requests, leaving out
// those that came more than reservoirAge before the newest.
const (
	reservoirSize = 1024
	reservoirAge  = 5 * time.Minute
)

// Requests measures one broker's requests. The zero value is ready for use.
type Requests struct {
	byKey                        [kmsg.MaxKey + 1]series
	fetchConsumer, fetchFollower series
}

// series is what is known of one kind of request.
type series struct {
	mu        sync.Mutex
	versions  map[int16]int64
	errors    map[int16]int64
	completed int64
	sums      network.Stages
	recent    []sample
}

type sample struct {
	at     time.Time
	stages network.Stages
}

// kinds returns the series that c counts in. The second is nil except for a Fetch.
func (r *Requests) kinds(c *network.Call) [2]*series {
	switch {
	case c.Key != kmsg.Fetch:
		return [2]*series{&r.byKey[c.Key]}
	case c.Session.Internal:
		return [2]*series{&r.byKey[c.Key], &r.fetchFollower}
	}
	return [2]*series{&r.byKey[c.Key], &r.fetchConsumer}
}

// Answered counts a request, and the error codes in its response.
func (r *Requests) Answered(c *network.Call, counts []codes.Count) {
	for _, s := range r.kinds(c) {
		if s == nil {
			return
		}
		s.mu.Lock()
		if s.versions == nil {
			s.versions, s.errors = map[int16]int64{}, map[int16]int64{}
		}
		s.versions[c.Body.GetVersion()]++
		for _, count := range counts {
			s.errors[count.Code] += int64(count.N)
		}
		s.mu.Unlock()
		counts = nil // Kafka counts errors under Fetch alone
	}
}

// Completed records where a request spent its time.
func (r *Requests) Completed(c *network.Call, stages network.Stages) {
	latest := sample{time.Now(), stages}
	for _, s := range r.kinds(c) {
		if s == nil {
			return
		}
		s.mu.Lock()
		if len(s.recent) < reservoirSize {
			s.recent = append(s.recent, latest)
		} else {
			s.recent[s.completed%reservoirSize] = latest
		}
		s.completed++
		s.sums.RequestQueue += stages.RequestQueue
		s.sums.Local += stages.Local
		s.sums.Remote += stages.Remote
		s.sums.ResponseQueue += stages.ResponseQueue
		s.sums.ResponseSend += stages.ResponseSend
		s.sums.Total += stages.Total
		s.mu.Unlock()
	}
}

// ProduceTotals returns the number of completed Produce requests, and the sums of their stages.
func (r *Requests) ProduceTotals() (int64, network.Stages) {
	s := &r.byKey[kmsg.Produce]
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.completed, s.sums
}

func (r *Requests) collect(out sink) {
	for key := range r.byKey {
		r.byKey[key].collect(out, RequestName(kmsg.Key(key)))
	}
	r.fetchConsumer.collect(out, "FetchConsumer")
	r.fetchFollower.collect(out, "FetchFollower")
}

func (s *series) collect(out sink, request string) {
	s.mu.Lock()
	versions := maps.Clone(s.versions)
	errors := maps.Clone(s.errors)
	completed := s.completed
	recent := slices.Clone(s.recent)
	s.mu.Unlock()
	const prefix = "kafka_network_requestmetrics_"
	for version, n := range versions {
		out.counter(prefix+"requests_total", "Requests answered.", n,
			"request", request, "version", strconv.Itoa(int(version)))
	}
	byName := map[string]int64{}
	for code, n := range errors {
		byName[ErrorName(code)] += n
	}
	for name, n := range byName {
		out.counter(prefix+"errors_total", "Error codes in responses.", n, "request", request, "error", name)
	}
	if completed == 0 {
		// Kafka shows zeros for every API. Produce alone is enough to tell an idle broker from one
		// without these metrics.
		if request != "Produce" {
			return
		}
		recent = []sample{{}}
	}
	cutoff := recent[max(completed-1, 0)%reservoirSize].at.Add(-reservoirAge)
	recent = slices.DeleteFunc(recent, func(x sample) bool { return x.at.Before(cutoff) })
	values := make([]time.Duration, len(recent))
	for _, stage := range stages() {
		for i, x := range recent {
			values[i] = stage.of(x.stages)
		}
		slices.Sort(values)
		for _, q := range quantiles() {
			value := values[min(len(values)-1, int(q.rank*float64(len(values))))].Round(time.Millisecond)
			out.gauge(prefix+stage.name, stage.help, float64(value.Milliseconds()),
				"request", request, "quantile", q.label)
		}
		out.untyped(prefix+stage.name+"_count", "Requests measured.", float64(completed), "request", request)
	}
}

type stage struct {
	name, help string
	of         func(network.Stages) time.Duration
}

func stages() []stage {
	return []stage{
		{
			"requestqueuetimems", "Milliseconds waiting for a handler.",
			func(s network.Stages) time.Duration { return s.RequestQueue },
		},
		{"localtimems", "Milliseconds on a handler.", func(s network.Stages) time.Duration { return s.Local }},
		{
			"remotetimems", "Milliseconds waiting for followers, data or a coordinator.",
			func(s network.Stages) time.Duration { return s.Remote },
		},
		{
			"throttletimems", "Milliseconds throttled. The lab enforces no quota.",
			func(network.Stages) time.Duration { return 0 },
		},
		{
			"responsequeuetimems", "Milliseconds waiting for a network thread.",
			func(s network.Stages) time.Duration { return s.ResponseQueue },
		},
		{
			"responsesendtimems", "Milliseconds writing the response.",
			func(s network.Stages) time.Duration { return s.ResponseSend },
		},
		{
			"totaltimems", "Milliseconds from a request's last byte to its response's.",
			func(s network.Stages) time.Duration { return s.Total },
		},
	}
}

type quantile struct {
	label string
	rank  float64
}

func quantiles() []quantile {
	return []quantile{{"0.50", 0.5}, {"0.75", 0.75}, {"0.95", 0.95}, {"0.98", 0.98}, {"0.99", 0.99}, {"0.999", 0.999}}
}

// ErrorName is Kafka's name for a code.
func ErrorName(code int16) string {
	switch code {
	case 0:
		return "NONE"
	case kerr.NotLeaderForPartition.Code:
		return "NOT_LEADER_OR_FOLLOWER"
	}
	return kerr.TypedErrorForCode(code).Message
}

// RequestName is Kafka's name for an API. Unlike kmsg, Kafka writes acronyms as words.
func RequestName(key kmsg.Key) string {
	name := key.Name()
	spellings := [...][2]string{
		{"ACL", "Acl"}, {"SASL", "Sasl"}, {"SCRAM", "Scram"}, {"ID", "Id"}, {"Assignments", "Reassignments"},
	}
	for _, acronym := range spellings {
		name = strings.Replace(name, acronym[0], acronym[1], 1)
	}
	return name
}
