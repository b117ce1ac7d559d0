package labhttp

import (
	"context"
	"sync"
	"time"

	"github.com/kroute/kroute/brokerlab"
)

const historySeconds = 60

// ProducePoint sums up the Produce requests that all brokers finished in one second.
type ProducePoint struct {
	Requests int64 `json:"requests"`
	// Stages holds the mean milliseconds in the request queue, local, remote, in the response queue
	// and sending. Unlike percentiles, means add up to the total.
	Stages [5]float64 `json:"stages_ms"`
}

// history is kept by the server, so that a page opened after a test still shows it.
type history struct {
	last []brokerlab.BrokerState

	mu     sync.Mutex
	points []ProducePoint
}

func (h *history) record(ctx context.Context, lab *brokerlab.Lab) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			h.add(lab.Brokers())
		case <-ctx.Done():
			return
		}
	}
}

func (h *history) add(brokers []brokerlab.BrokerState) {
	var point ProducePoint
	for i, now := range brokers {
		var then brokerlab.BrokerState // a broker that is new, or has stopped, counts from zero
		if i < len(h.last) && h.last[i].Produces <= now.Produces {
			then = h.last[i]
		}
		point.Requests += now.Produces - then.Produces
		before := parts(then.ProduceTime)
		for stage, d := range parts(now.ProduceTime) {
			point.Stages[stage] += 1000 * max(0, d-before[stage]).Seconds()
		}
	}
	for stage := range point.Stages {
		point.Stages[stage] /= float64(max(point.Requests, 1))
	}
	h.last = brokers

	h.mu.Lock()
	defer h.mu.Unlock()
	h.points = append(h.points[max(0, len(h.points)+1-historySeconds):], point)
}

func parts(s brokerlab.Stages) [5]time.Duration {
	return [...]time.Duration{s.RequestQueue, s.Local, s.Remote, s.ResponseQueue, s.ResponseSend}
}

func (h *history) recent() []ProducePoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]ProducePoint{}, h.points...)
}
