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
	Count int64
	// P99 has the 99th percentile of each stage.
	P99 brokerlab.Stages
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
		times[broker] = ProduceTimes{Count: int64(len(requests)), P99: percentile99(requests)}
	}
	sendJSON(w, times)
}

func percentile99(requests []brokerlab.Stages) brokerlab.Stages {
	of := func(stage func(brokerlab.Stages) time.Duration) time.Duration {
		times := make([]time.Duration, len(requests))
		for i, stages := range requests {
			times[i] = stage(stages)
		}
		slices.Sort(times)
		return times[len(times)*99/100]
	}
	return brokerlab.Stages{
		RequestQueue:  of(func(s brokerlab.Stages) time.Duration { return s.RequestQueue }),
		Local:         of(func(s brokerlab.Stages) time.Duration { return s.Local }),
		Remote:        of(func(s brokerlab.Stages) time.Duration { return s.Remote }),
		ResponseQueue: of(func(s brokerlab.Stages) time.Duration { return s.ResponseQueue }),
		ResponseSend:  of(func(s brokerlab.Stages) time.Duration { return s.ResponseSend }),
		Total:         of(func(s brokerlab.Stages) time.Duration { return s.Total }),
	}
}
