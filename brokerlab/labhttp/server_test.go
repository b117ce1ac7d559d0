package labhttp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func serve(t *testing.T) (*brokerlab.Lab, *Client) {
	// A hung broker keeps its leaders, however long the test takes.
	lab := labtest.Start(t, brokerlab.Config{Settings: map[string]string{"broker.session.timeout.ms": "3600000"}})
	server, err := Serve(lab, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	client, err := NewClient(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	return lab, client
}

// ask sends a POST if there is a body. Headers come in pairs, and may include Host.
func ask(t *testing.T, url, body string, headers ...string) (int, string) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if req.Close = true; body != "" {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(reply)
}

func TestRefusalsChangeNothing(t *testing.T) {
	lab, client := serve(t)
	const stop = `{"fault": "stop-broker", "args": ["2"]}`
	for _, tc := range []struct {
		path, body string
		headers    []string
		want       int
	}{
		{"/", "", []string{"Host", "rebound.example"}, 403},
		{"/metrics", "", []string{"Host", "127.0.0.1.example:80"}, 403},
		{"/api/state", "", []string{"Origin", "http://other.example"}, 403},
		{"/api/state", "", []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{"/api/faults", stop, []string{"Host", "rebound.example", "Origin", "http://rebound.example"}, 403},
		{"/api/faults", stop, []string{"Origin", "http://127.0.0.1:1"}, 403},
		{"/api/faults", stop, []string{"Origin", "null"}, 403},
		{"/api/faults", stop, []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"}, 403},
		{"/api/faults", stop, []string{"Content-Type", "text/plain"}, 415},
		{"/api/faults", "", nil, 405},
		{"/api/faults", `{"fault": "stop-broker", "broker": 2}`, nil, 400},
		{"/api/faults", `{"fault": "stop-broker", "args": ["4294967298"]}`, nil, 400},
		{"/api/faults", `{"fault": "delay-metadata", "args": ["2", "-1s"]}`, nil, 400},
		{"/api/faults", `{"fault": "stop-broker", "args": ["9"]}`, nil, 409},
		{"/api/faults", `{"fault": "inject", "args": []}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["api=Produce"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["api=Prodcue", "drop=true"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["code=NO_SUCH_ERROR"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["code=999"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["drop"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["drop=true", "count=0"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["drop=true", "partition=1"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["drop=true", "topic=a", "topic=b"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["drop=true", "broker=9"]}`, nil, 409},
		{"/api/faults", `{"fault": "inject", "args": ["drop=true", "api=Produce", "group=g"]}`, nil, 400},
		{"/api/faults", `{"fault": "inject", "args": ["drop=true", "code=NOT_ENOUGH_REPLICAS"]}`, nil, 400},
		{"/api/faults", `{"fault": "advertise", "args": ["1", ":0"]}`, nil, 400},
		{"/api/faults", `{"fault": "advertise", "args": ["1", "127.0.0.1:99999"]}`, nil, 400},
		{"/api/faults", `{"fault": "size-disk", "args": ["1", "/brokerlab/data", "10", "20"]}`, nil, 400},
		{"/api/faults", `{"fault": "move-txn-coordinator", "args": ["id", "9"]}`, nil, 409},
		{"/api/faults", stop + stop, nil, 400},
		{"/api/journal?after=x", "", nil, 400},
		{"/metrics/9", "", nil, 404},

		{
			"/", "",
			[]string{"Host", "localhost:8080", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, 200,
		},
		{"/metrics/1", "", []string{"Host", "[::1]:8080"}, 200},
	} {
		if got, reply := ask(t, client.URL()+tc.path, tc.body, tc.headers...); got != tc.want {
			t.Errorf("%+v: got %d %.100s", tc, got, reply)
		}
	}
	if !lab.Brokers()[1].Running || len(lab.ArmedFaults()) > 0 {
		t.Fatal("a refused request stopped the broker or armed a fault")
	}
	if _, exists := lab.Topic("__transaction_state"); exists {
		t.Error("a refused move of a coordinator created its topic")
	}
	got, _ := ask(t, client.URL()+"/api/faults", stop, "Origin", client.URL())
	if got != 204 || lab.Brokers()[1].Running {
		t.Errorf("the page's own request got %d", got)
	}
}

func TestPageIsSelfContained(t *testing.T) {
	_, client := serve(t)
	_, html := ask(t, client.URL(), "")
	outside := regexp.MustCompile(`https?:|src=|@import|url\(|innerHTML|/\* page\.`).FindString(html)
	if outside != "" || !strings.Contains(html, "/api/state") {
		t.Errorf("the page holds %q, or lacks its script", outside)
	}
}

func TestEveryFaultApplies(t *testing.T) {
	lab, client := serve(t)
	if err := lab.CreateTopic("orders", 1, 3, nil); err != nil {
		t.Fatal(err)
	}
	broker := func(id int32) brokerlab.BrokerState { return lab.Brokers()[id-1] }
	leader := func() int32 { topic, _ := lab.Topic("orders"); return topic.Partitions[0].Leader }
	oldAddr, untried := lab.Addr(3), Faults()
	for _, step := range []struct {
		line string
		took func() bool // nil where only a client can see the effect, which the lab's own tests measure
	}{
		{"move-leader orders 0 3", func() bool { return leader() == 3 }},
		{"move-coordinator billing 2", func() bool { id, _ := lab.Coordinator("billing"); return id == 2 }},
		{"move-txn-coordinator t 3", func() bool { id, _ := lab.TransactionCoordinator("t"); return id == 3 }},
		{"move-share-state g orders 0 2", func() bool {
			id, _ := lab.ShareCoordinator("g", "orders", 0)
			return id == 2
		}},
		{"move-controller 2", func() bool { return lab.Controller() == 2 }},
		{"pause-replication 1", func() bool { return broker(1).ReplicationPaused }},
		{"resume-replication 1", func() bool { return !broker(1).ReplicationPaused }},
		{"hang-broker 1", func() bool { return broker(1).Hung }},
		{"resume-broker 1", func() bool { return !broker(1).Hung }},
		{"stop-broker 3", func() bool { return broker(3).Fenced && leader() != 3 }},
		{"start-broker 3", func() bool { return broker(3).Running }},
		{"readdress-broker 3", func() bool { return lab.Addr(3) != oldAddr }},
		{"add-broker", func() bool { return broker(4).Running }},
		{"advertise 4 localhost:1", nil},
		{"size-disk 4 /brokerlab/data 9000000 0", func() bool { return broker(4).LogDirs[0].TotalBytes == 9e6 }},
		{"inject api=Fetch drop=true", func() bool { return len(lab.ArmedFaults()) == 1 }},
		{"clear-injected", func() bool { return len(lab.ArmedFaults()) == 0 }},
		{"fail-disk 3 /brokerlab/data", func() bool { return broker(3).LogDirs[0].Failed }},
		{"repair-disk 3 /brokerlab/data", func() bool { return broker(3).Running && !broker(3).LogDirs[0].Failed }},
		{"kill-broker 3", func() bool { return !broker(3).Running }},
		{"delay-replication 1 1ms", nil}, {"delay-metadata 1 0", nil},
		{"slow-stage 1 send 1ms", nil}, {"slow-loads 1ms", nil},
	} {
		words := strings.Fields(step.line)
		untried = slices.DeleteFunc(untried, func(f Fault) bool { return f.Name == words[0] })
		err := client.Apply(t.Context(), FaultRequest{words[0], words[1:]})
		if err != nil || step.took != nil && !step.took() {
			t.Errorf("%s had no effect: %v", step.line, err)
		}
	}
	for _, f := range untried {
		t.Errorf("%s has no step", f.Name)
	}
}

func TestStateShowsLeadersAndMisroutes(t *testing.T) {
	lab, client := serve(t)
	err := cmp.Or(lab.CreateTopic("orders", 6, 3, nil), lab.MoveCoordinator("billing", 2), lab.HangBroker(3))
	if err != nil {
		t.Fatal(err)
	}
	kafka, err := kgo.NewClient(kgo.SeedBrokers(lab.Addr(1)), kgo.ClientID("lost"))
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	if _, err := kafka.SeedBrokers()[0].Request(t.Context(), &kmsg.HeartbeatRequest{Group: "billing"}); err != nil {
		t.Fatal(err)
	}
	state, err := client.State(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	first, m := state.Brokers[0], state.Misroutes[0]
	got := fmt.Sprint(first.Leads[0], first.Pipeline.Handlers, " ",
		state.Brokers[2].Status, " ", []string{m.ClientID, m.Request, m.Code}, m.Broker)
	if want := "{orders 2} 8 hung [lost Heartbeat NOT_COORDINATOR] 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnInjectedFaultShowsInTheStateAndTheJournal(t *testing.T) {
	lab, client := serve(t)
	args := strings.Fields("api=Heartbeat broker=1 client=c group=g count=2 code=NOT_LEADER_OR_FOLLOWER")
	if err := client.Apply(t.Context(), FaultRequest{"inject", args}); err != nil {
		t.Fatal(err)
	}
	kafka, err := kgo.NewClient(kgo.SeedBrokers(lab.Addr(1)), kgo.ClientID("c"))
	if err != nil {
		t.Fatal(err)
	}
	defer kafka.Close()
	for _, group := range []string{"other", "g"} {
		if _, err := kafka.SeedBrokers()[0].Request(t.Context(), &kmsg.HeartbeatRequest{Group: group}); err != nil {
			t.Fatal(err)
		}
	}
	state, err := client.State(t.Context())
	if got, want := fmt.Sprint(state.Injected), fmt.Sprint([]Injected{{args, 1}}); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	var entries []JournalEntry
	_, body := ask(t, fmt.Sprint(client.URL(), "/api/journal?after=", len(lab.Journal())-2), "")
	if err := json.Unmarshal([]byte(body), &entries); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprintf("%s %s %t %q", e.Request, *e.Code, e.Injected, *cmp.Or(e.Item, new("none"))))
	}
	want := []string{`Heartbeat NOT_COORDINATOR false "group other"`, `Heartbeat NOT_LEADER_OR_FOLLOWER true "none"`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMisrouteWithNoOwnerHasNull(t *testing.T) {
	text, err := json.Marshal(recentMisroutes([]brokerlab.Entry{
		{Item: "group a", Owner: 2}, {Item: "group b", Owner: -1},
	}))
	for _, want := range []string{`"item":"group a","owner":2`, `"item":"group b","owner":null`} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("got %s, %v; want %s", text, err, want)
		}
	}
}

func TestProduceTimesAreInMilliseconds(t *testing.T) {
	const ms = time.Millisecond
	text, err := json.Marshal(produceTimesOf([]brokerlab.Stages{{
		RequestQueue: 1 * ms, Local: 2 * ms, Remote: 3 * ms, ResponseQueue: 4 * ms, ResponseSend: 5 * ms,
		Total: 15 * ms,
	}}))
	const want = `{"count":1,"total_ms":15,"request_queue_ms":1,"local_ms":2,"remote_ms":3,` +
		`"response_queue_ms":4,"send_ms":5}`
	if err != nil || string(text) != want {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
}

func TestHistoryTakesMeansAndSurvivesARestart(t *testing.T) {
	totals := func(n int64, local time.Duration) brokerlab.BrokerState {
		return brokerlab.BrokerState{Produces: n, ProduceTime: brokerlab.Stages{Local: local}}
	}
	h := history{last: []brokerlab.BrokerState{totals(10, time.Second), totals(500, time.Minute)}}
	h.add([]brokerlab.BrokerState{totals(13, time.Second+6*time.Millisecond), totals(1, 2*time.Millisecond)})
	if got, want := h.recent()[0], (ProducePoint{4, [5]float64{1: 2}}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for range 2 * historySeconds {
		h.add(h.last)
	}
	if got := h.recent(); len(got) != historySeconds || got[0] != (ProducePoint{}) {
		t.Errorf("after two quiet minutes: %v", got)
	}
}

func TestClientTalksOnlyToALab(t *testing.T) {
	for _, address := range []string{"http://broker.example:19080", "192.0.2.1:19080", "https://127.0.0.1:1", ""} {
		if _, err := NewClient(address); err == nil { // which makes no connection
			t.Errorf("%q was accepted", address)
		}
	}
	bodies := []string{
		"<html>", `{"brokers": []}`, `{"server": "kroute lab", "brokers": [{"address": "broker.example:9092"}]}`,
	}
	for _, body := range bodies {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, body)
		}))
		client, _ := NewClient(other.URL)
		if _, err := client.State(t.Context()); err == nil || !strings.Contains(err.Error(), "is not a lab") {
			t.Errorf("%s: %v", body, err)
		}
		other.Close()
	}
}
