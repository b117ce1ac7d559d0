package diagnose

import (
	"fmt"
	"regexp"
	"testing"
)

func times(request string, total, queue, local, remote, responseQueue, send float64) RequestTimes {
	return RequestTimes{
		Request: request, Count: new(int64(1000)), Total: total,
		RequestQueue: queue, Local: local, Remote: remote, ResponseQueue: responseQueue, Send: send,
	}
}

func TestLatency(t *testing.T) {
	rare := times("Metadata", 900, 0, 900, 0, 0, 0)
	rare.Count = new(int64(3))
	uncounted := rare
	uncounted.Count = nil
	setting := regexp.MustCompile(`[a-z]+(\.[a-z]+){2,}`)
	for _, tc := range []struct {
		name        string
		requests    []RequestTimes
		networkIdle *float64
		want        string
	}{
		{"fast", []RequestTimes{times("Produce", 9, 1, 3, 6, 0, 0)}, nil, ""},
		{"a long poll", []RequestTimes{
			times("FetchConsumer", 503, 1, 2, 501, 0, 1),
			times("JoinGroup", 3000, 0, 1, 3000, 0, 0),
		}, nil, ""},
		{"too few to judge", []RequestTimes{rare}, nil, ""},
		{"no count", []RequestTimes{uncounted}, nil, ""},
		{"handlers", []RequestTimes{times("Produce", 48, 31, 4, 11, 1, 1)}, nil, "handlers-saturated [num.io.threads]"},
		{"a long poll that queued", []RequestTimes{times("FetchConsumer", 590, 90, 2, 501, 0, 1)}, nil,
			"handlers-saturated [num.io.threads]"},
		{"followers that wait for handlers", []RequestTimes{
			times("Produce", 200, 60, 4, 140, 1, 1),
			times("FetchFollower", 560, 60, 2, 500, 0, 1),
		}, nil, "handlers-saturated [num.io.threads]"},
		{"followers that wait for the disk", []RequestTimes{
			times("Produce", 120, 0, 40, 80, 0, 0),
			times("FetchFollower", 250, 0, 40, 210, 0, 0),
		}, nil, "slow-local-work []"},
		{"disk", []RequestTimes{times("Produce", 80, 2, 75, 4, 0, 0)}, nil, "slow-local-work []"},
		{"followers", []RequestTimes{times("Produce", 80, 1, 2, 78, 0, 0)}, nil,
			"slow-replication [num.replica.fetchers]"},
		{"response queue", []RequestTimes{times("Produce", 80, 1, 2, 5, 70, 2)}, nil,
			"network-threads-saturated [num.network.threads]"},
		{"send with busy threads", []RequestTimes{times("Produce", 80, 1, 2, 5, 35, 40)}, new(0.05),
			"network-threads-saturated [num.network.threads]"},
		{"send with idle threads", []RequestTimes{times("FetchConsumer", 600, 1, 2, 500, 1, 200)}, new(0.9),
			"slow-send [socket.send.buffer.bytes]"},
		{"a tie", []RequestTimes{times("Produce", 80, 40, 1, 38, 0, 0)}, nil, "latency-unclear []"},
		{"no stage is slow", []RequestTimes{times("Produce", 80, 9, 1, 3, 0, 0)}, nil, "latency-unclear []"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got string
			broker := BrokerLatency{Broker: "1", Requests: tc.requests, NetworkIdle: tc.networkIdle}
			for _, f := range Latency(broker, 0) {
				got += fmt.Sprint(f.Cause, " ", setting.FindAllString(fmt.Sprint(f), -1))
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
