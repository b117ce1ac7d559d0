package labhttp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

// ProduceTimes is where one client's Produce requests to one broker spent their time. A broker's metrics
// cannot say that, since they mix the requests of all clients.
type ProduceTimes struct {
	// Count is how many of them the lab's journal still holds.
	Count int64 `json:"count"`
	// The others are the 99th percentile of each stage, in milliseconds.
	Total         float64 `json:"total_ms"`
	RequestQueue  float64 `json:"request_queue_ms"`
	Local         float64 `json:"local_ms"`
	Remote        float64 `json:"remote_ms"`
	ResponseQueue float64 `json:"response_queue_ms"`
	Send          float64 `json:"send_ms"`
}

// ProduceTimes returns, by broker, the times of the requests that have come from a client id since a moment.
func (c *Client) ProduceTimes(ctx context.Context, clientID string, since time.Time) (map[int32]ProduceTimes, error) {
	query := url.Values{"client": {clientID}, "since": {since.Format(time.RFC3339Nano)}}
	status, body, err := c.send(ctx, http.MethodGet, "/api/produce-times?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("the lab at %s gives no times of requests: %s", c.url, http.StatusText(status))
	}
	var times map[int32]ProduceTimes
	err = json.Unmarshal(body, &times)
	return times, err
}

func (s *Server) serveProduceTimes(w http.ResponseWriter, r *http.Request) {
	since, err := time.Parse(time.RFC3339Nano, r.FormValue("since"))
	if err != nil {
		http.Error(w, "since must be a time like 2026-03-01T09:00:00Z", http.StatusBadRequest)
		return
	}
	client := r.FormValue("client")
	byBroker := map[int32][]brokerlab.Stages{}
	for _, e := range s.lab.Journal() {
		if e.Key == kmsg.Produce && e.ClientID == client && e.Stages.Total > 0 && !e.Time.Before(since) {
			byBroker[e.Broker] = append(byBroker[e.Broker], e.Stages)
		}
	}
	times := map[int32]ProduceTimes{}
	for broker, requests := range byBroker {
		times[broker] = produceTimesOf(requests)
	}
	sendJSON(w, times)
}

func produceTimesOf(requests []brokerlab.Stages) ProduceTimes {
	p99 := func(stage func(brokerlab.Stages) time.Duration) float64 {
		times := make([]time.Duration, len(requests))
		for i, stages := range requests {
			times[i] = stage(stages)
		}
		slices.Sort(times)
		return 1000 * times[len(times)*99/100].Seconds()
	}
	return ProduceTimes{
		Count:         int64(len(requests)),
		Total:         p99(func(s brokerlab.Stages) time.Duration { return s.Total }),
		RequestQueue:  p99(func(s brokerlab.Stages) time.Duration { return s.RequestQueue }),
		Local:         p99(func(s brokerlab.Stages) time.Duration { return s.Local }),
		Remote:        p99(func(s brokerlab.Stages) time.Duration { return s.Remote }),
		ResponseQueue: p99(func(s brokerlab.Stages) time.Duration { return s.ResponseQueue }),
		Send:          p99(func(s brokerlab.Stages) time.Duration { return s.ResponseSend }),
	}
}
