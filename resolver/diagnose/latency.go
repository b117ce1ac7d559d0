package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Causes that [Latency] finds.
const (
	CauseHandlersSaturated Cause = "handlers-saturated"
	CauseSlowLocalWork     Cause = "slow-local-work"
	CauseSlowReplication   Cause = "slow-replication"
	CauseNetworkSaturated  Cause = "network-threads-saturated"
	CauseSlowSend          Cause = "slow-send"
	CauseLatencyUnclear    Cause = "latency-unclear"
)

// DefaultSlow is the 99th percentile from which a kind of request counts as slow.
const DefaultSlow = 25 * time.Millisecond

// MinRequests is how many requests of a kind a broker must have served before their percentiles are
// judged. Below that, the 99th percentile is one request, often the first after a start.
const MinRequests = 50

// busyIdle is the idle ratio under which a pool of threads is short of capacity.
const busyIdle = 0.3

// RequestTimes is the 99th percentile, in milliseconds, of TotalTimeMs and of each of its five parts,
// for one kind of request. Each is a percentile of its own, so the parts do not add up to the total.
type RequestTimes struct {
	// Request is Kafka's name for it: "Produce", "FetchConsumer".
	Request string `json:"request"`
	// Count is how many the broker has served, and Rate how many a second it serves now; nil if unknown.
	Count *int64   `json:"count"`
	Rate  *float64 `json:"rate"`

	Total         float64 `json:"total_ms"`
	RequestQueue  float64 `json:"request_queue_ms"`
	Local         float64 `json:"local_ms"`
	Remote        float64 `json:"remote_ms"`
	ResponseQueue float64 `json:"response_queue_ms"`
	Send          float64 `json:"send_ms"`
}

// BrokerLatency is what one broker's metrics say.
type BrokerLatency struct {
	// Broker names the broker in findings: its id where the metrics give one, or else its endpoint.
	Broker string `json:"broker"`
	// HandlerIdle and NetworkIdle are ratios from 0 to 1, or nil if they are not known.
	HandlerIdle *float64       `json:"handler_idle"`
	NetworkIdle *float64       `json:"network_idle"`
	Requests    []RequestTimes `json:"requests"`
}

// Latency names the stage that makes a broker's requests slow, and the one setting that helps, if one
// does. It gives one finding for each cause, with the affected requests as evidence. A request is slow
// from a 99th percentile of slow, or of DefaultSlow if that is zero. Remote time is held against only
// those requests that wait for replicas; for a long-polling Fetch, or a JoinGroup, it is normal.
func Latency(b BrokerLatency, slow time.Duration) []Finding {
	limit := cmp.Or(slow, DefaultSlow).Seconds() * 1000
	requests := slices.Clone(b.Requests)
	slices.SortStableFunc(requests, func(x, y RequestTimes) int { return cmp.Compare(y.served(), x.served()) })

	var causes []Cause
	affected := map[Cause][]RequestTimes{}
	// Followers fetch through this broker's own pipeline. If that delays them, they are not to blame.
	delaysFollowers := false
	for _, r := range requests {
		cause := r.cause(limit, b.NetworkIdle)
		if cause == "" {
			continue
		}
		if affected[cause] == nil {
			causes = append(causes, cause)
		}
		affected[cause] = append(affected[cause], r)
		if r.Request == "FetchFollower" || cause == CauseHandlersSaturated || cause == CauseNetworkSaturated {
			delaysFollowers = true
		}
	}
	var found []Finding
	for _, cause := range causes {
		if cause != CauseLatencyUnclear && (cause != CauseSlowReplication || !delaysFollowers) {
			found = append(found, latencyFinding(b, cause, affected[cause]))
		}
	}
	if unclear := affected[CauseLatencyUnclear]; found == nil && unclear != nil {
		found = append(found, latencyFinding(b, CauseLatencyUnclear, unclear))
	}
	return found
}

func (b BrokerLatency) subject() Subject {
	if id, err := strconv.ParseInt(b.Broker, 10, 32); err == nil {
		return BrokerSubject(int32(id))
	}
	return Subject{Kind: SubjectBrokers, Name: b.Broker}
}

// Judged says whether the broker has served enough of these requests for a 99th percentile to mean much.
// Without a count it is not known to have.
func (r RequestTimes) Judged() bool { return r.served() >= MinRequests }

func (r RequestTimes) served() int64 {
	if r.Count == nil {
		return Unknown
	}
	return *r.Count
}

// waitsForReplicas says whether the request's remote time is a wait for followers.
func (r RequestTimes) waitsForReplicas() bool {
	switch r.Request {
	case "Produce", "OffsetCommit", "TxnOffsetCommit", "AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn":
		return true
	}
	return false
}

// cause blames a stage only if it is a large part of the total, and clearly ahead of the next.
func (r RequestTimes) cause(limit float64, networkIdle *float64) Cause {
	type stage struct {
		ms    float64
		cause Cause
	}
	stages := []stage{{r.RequestQueue, CauseHandlersSaturated}, {r.Local, CauseSlowLocalWork}}
	if networkIdle != nil && *networkIdle < busyIdle {
		stages = append(stages, stage{max(r.ResponseQueue, r.Send), CauseNetworkSaturated})
	} else {
		stages = append(stages, stage{r.ResponseQueue, CauseNetworkSaturated}, stage{r.Send, CauseSlowSend})
	}
	total := r.Total
	if r.waitsForReplicas() {
		stages = append(stages, stage{r.Remote, CauseSlowReplication})
	}
	slices.SortStableFunc(stages, func(a, b stage) int { return cmp.Compare(b.ms, a.ms) })
	first, second := stages[0], stages[1]
	if !r.waitsForReplicas() && r.Remote > first.ms {
		total = first.ms // the total is mostly a wait that the client asked for
	}
	switch {
	case total < limit || !r.Judged():
		return ""
	case first.ms < total/3 || first.ms < 1.25*second.ms:
		return CauseLatencyUnclear
	}
	return first.cause
}

func latencyFinding(b BrokerLatency, cause Cause, requests []RequestTimes) Finding {
	f := Finding{Cause: cause, Severity: Warning, Subject: b.subject()}
	var stale []string
	for _, r := range requests[:min(len(requests), 3)] {
		f.Evidence = append(f.Evidence, fmt.Sprintf(
			"%s p99 %.0f ms: request queue %.0f, local %.0f, remote %.0f, response queue %.0f, send %.0f",
			r.Request, r.Total, r.RequestQueue, r.Local, r.Remote, r.ResponseQueue, r.Send))
		if r.Rate != nil && *r.Rate == 0 {
			stale = append(stale, r.Request)
		}
	}
	if len(stale) > 0 {
		f.Evidence = append(f.Evidence,
			"no "+strings.Join(stale, " or ")+" arrived while sampling, so those figures describe earlier traffic")
	}
	switch cause {
	case CauseHandlersSaturated:
		f.Summary = "Requests wait in the request queue because the handlers are saturated: " +
			"raise num.io.threads, or send larger batches."
		f.Evidence = append(f.Evidence, idleEvidence("handlers", b.HandlerIdle)...)
		if b.HandlerIdle != nil && *b.HandlerIdle >= busyIdle {
			f.Evidence = append(f.Evidence,
				"that idleness is an average, usually since the broker started, and hides bursts")
		}
		f.Next = Command("describe-balance", nil)
	case CauseSlowLocalWork:
		f.Summary = "Requests spend their time in the handler itself (local time). " +
			"No setting fixes that: look at the broker's disks, page cache and pauses."
		f.Next = Command("describe-log-dirs", nil)
	case CauseSlowReplication:
		f.Summary = "Writes wait for followers (remote time). Look for one slow follower; " +
			"if all of them trail, raise num.replica.fetchers on the followers."
		f.Next = Command("describe-topics", []string{"--under-replicated-partitions"})
	case CauseNetworkSaturated:
		f.Summary = "Responses wait for a network thread (response queue and send): raise num.network.threads."
		f.Evidence = append(f.Evidence, idleEvidence("network threads", b.NetworkIdle)...)
		f.Next = Command("describe-balance", nil)
	case CauseSlowSend:
		f.Summary = "Responses are slow to leave (send time), so a client or its link is slow to take them. " +
			"On a long link, raise socket.send.buffer.bytes."
		f.Evidence = append(f.Evidence, idleEvidence("network threads", b.NetworkIdle)...)
	default:
		f.Summary = "Requests are slow, but no one stage accounts for it. " +
			"A pause of the whole broker, or a lack of CPU, looks like this."
	}
	return f
}

func idleEvidence(pool string, idle *float64) []string {
	if idle == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s are %.0f%% idle", pool, 100**idle)}
}
