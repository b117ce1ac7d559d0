package metrics

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
)

// A watched cluster is a lab in fake time, which franz-go fills.
type watched struct {
	*brokerlab.Lab
	t        *testing.T
	producer *kgo.Client
}

func watch(t *testing.T, test func(w *watched)) {
	synctest.Test(t, func(t *testing.T) {
		settings := map[string]string{"offsets.topic.num.partitions": "3"}
		w := &watched{Lab: labtest.Start(t, brokerlab.Config{InMemory: true, Settings: settings}), t: t}
		var err error
		w.producer, err = kgo.NewClient(kgo.SeedBrokers(w.Addrs()...), kgo.Dialer(w.Dial),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite())
		w.must(err)
		t.Cleanup(w.producer.Close)
		test(w)
	})
}

func (w *watched) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// topic makes a topic that keeps records for a day, with so many records in each partition.
func (w *watched) topic(name string, records ...int) {
	w.must(w.CreateTopic(name, int32(len(records)), 3, map[string]string{"retention.ms": "86400000"}))
	for partition, count := range records {
		for range count {
			record := &kgo.Record{Topic: name, Partition: int32(partition)}
			w.must(w.producer.ProduceSync(w.t.Context(), record).FirstErr())
		}
	}
}

// commit gives a group an offset in each of the topic's first partitions.
func (w *watched) commit(group, topic string, offsets ...int64) {
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset(topic, int32(partition), offset, -1)
	}
	w.must(kadm.NewClient(w.producer).CommitAllOffsets(w.t.Context(), group, commits))
}

// exporter returns a handler with a client of its own, and a function that closes the client.
func (w *watched) exporter(query inspect.MetricsQuery) (http.Handler, func()) {
	r, err := resolver.New(resolver.Config{Seeds: w.Addrs(), Dial: w.Dial, ReadOnly: true})
	w.must(err)
	collector := inspect.NewMetricsCollector(admin.New(r), query)
	e := &Exporter{Timeout: time.Minute, Collect: func(ctx context.Context) *inspect.Metrics {
		m, _ := collector.Collect(ctx) // The tests read what is missing from the series.
		return m
	}}
	return e.routes(w.t.Context()), r.Close
}

func (w *watched) scrapeOnce(query inspect.MetricsQuery) string {
	handler, closeClient := w.exporter(query)
	defer closeClient()
	return get(handler).Body.String()
}

func get(handler http.Handler, headers ...string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	return recorder
}

// wantSeries checks that the text has each of these lines, and no line that begins with one marked by "!".
func wantSeries(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if absent, ok := strings.CutPrefix(line, "!"); ok {
			if strings.Contains(text, "\n"+absent) {
				t.Errorf("there is a series %s", absent)
			}
		} else if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}

func TestSeriesOfAHealthyCluster(t *testing.T) {
	watch(t, func(w *watched) {
		w.topic("orders", 5, 3)
		w.commit("billing", "orders", 2, 3)
		w.commit("done", "orders", 5, 3)
		w.commit("half", "orders", 1)
		w.commit("half-done", "orders", 5)
		wantSeries(w.t, w.scrapeOnce(inspect.MetricsQuery{}),
			`kroute_scrape_complete 1`,
			`kroute_health_findings{severity="critical"} 0`,
			`kafka_brokers 3`,
			`kafka_broker_info{address="`+w.Addr(2)+`",id="2"} 1`,
			`kafka_topic_partitions{topic="orders"} 2`,
			`kafka_topic_partition_current_offset{partition="0",topic="orders"} 5`,
			`kafka_topic_partition_oldest_offset{partition="0",topic="orders"} 0`,
			`kafka_topic_partition_replicas{partition="1",topic="orders"} 3`,
			`kafka_topic_partition_in_sync_replica{partition="1",topic="orders"} 3`,
			`kafka_topic_partition_leader_is_preferred{partition="1",topic="orders"} 1`,
			`kafka_topic_partition_under_replicated_partition{partition="1",topic="orders"} 0`,
			`kafka_consumergroup_members{consumergroup="billing"} 0`,
			`kafka_consumergroup_current_offset{consumergroup="billing",partition="0",topic="orders"} 2`,
			`kafka_consumergroup_current_offset_sum{consumergroup="billing",topic="orders"} 5`,
			`kafka_consumergroup_lag{consumergroup="billing",partition="0",topic="orders"} 3`,
			`kafka_consumergroup_lag_sum{consumergroup="billing",topic="orders"} 3`,
			`kafka_consumergroup_lag_sum{consumergroup="done",topic="orders"} 0`,
			`kroute_consumergroup_behind_seconds{consumergroup="done",topic="orders"} 0`,
			`kroute_consumergroup_expires_in_seconds{consumergroup="done",topic="orders"} +Inf`,
			// Records wait in a partition with no commit, so these sums are not known.
			`!kafka_consumergroup_lag_sum{consumergroup="half`,
			`!kafka_consumergroup_lag{consumergroup="half",partition="1"`,
			`!kroute_consumergroup_behind_seconds{consumergroup="half`,
			`kroute_consumergroup_lag_lower_bound{consumergroup="half",topic="orders"} 4`,
			`!kroute_consumergroup_lag_lower_bound{consumergroup="half-done"`,
		)
	})
}

func TestAnExcludedTopicCausesNoFinding(t *testing.T) {
	watch(t, func(w *watched) {
		w.topic("scratch", 0)
		old := &kgo.Record{Topic: "scratch", Timestamp: time.Now().Add(-23 * time.Hour)}
		w.must(w.producer.ProduceSync(w.t.Context(), old).FirstErr())
		w.commit("late", "scratch", 0)
		query := inspect.MetricsQuery{Topics: inspect.NameFilter{Exclude: regexp.MustCompile("scratch")}}
		wantSeries(w.t, w.scrapeOnce(query), `kroute_health_findings{severity="warning"} 0`,
			`!kroute_consumergroup_finding`)
	})
}

func TestLagInTimeAndExpiry(t *testing.T) {
	watch(t, func(w *watched) {
		w.must(w.CreateTopic("brief", 1, 3, map[string]string{"retention.ms": "3600000"}))
		const age = 55 * time.Minute
		record := &kgo.Record{Topic: "brief", Timestamp: time.Now().Add(-age)}
		w.must(w.producer.ProduceSync(w.t.Context(), record).FirstErr())
		w.commit("late", "brief", 0)

		text := w.scrapeOnce(inspect.MetricsQuery{})
		_, rest, _ := strings.Cut(text, `behind_seconds{consumergroup="late",topic="brief"} `)
		var got float64
		if _, err := fmt.Sscan(rest, &got); err != nil || got < 0.95*age.Seconds() || got > 1.05*age.Seconds() {
			w.t.Errorf("the group is %v s behind, want %v", got, age.Seconds())
		}
		if !strings.Contains(text, "\n"+`kroute_health_finding{cause="expiring",`) {
			w.t.Errorf("health does not warn of the loss:\n%s", text)
		}
		wantSeries(w.t, w.scrapeOnce(inspect.MetricsQuery{SkipBehind: true, SkipHealth: true, SkipPartitions: true}),
			`kafka_consumergroup_lag_sum{consumergroup="late",topic="brief"} 1`, `kroute_scrape_complete 1`,
			`!kroute_consumergroup_behind`, `!kroute_health`, `!kafka_topic_partition_`, `!kafka_consumergroup_lag{`)
	})
}

func TestNoCountOfFindingsWhereTheRetentionIsDenied(t *testing.T) {
	watch(t, func(w *watched) {
		w.topic("orders", 4)
		w.commit("g", "orders", 1)
		w.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.DescribeConfigs}, Topic: "orders", Code: kerr.TopicAuthorizationFailed.Code,
		})
		wantSeries(w.t, w.scrapeOnce(inspect.MetricsQuery{}),
			`kafka_consumergroup_lag_sum{consumergroup="g",topic="orders"} 3`,
			`kroute_scrape_part_complete{part="health"} 0`, `!kroute_health_findings`)
		wantSeries(w.t, w.scrapeOnce(inspect.MetricsQuery{SkipBehind: true}), `kroute_scrape_complete 1`)
	})
}

func TestACommitBeyondTheEndHasNoLag(t *testing.T) {
	watch(t, func(w *watched) {
		w.topic("orders", 4, 4)
		w.commit("g", "orders", 1, 900)
		wantSeries(w.t, w.scrapeOnce(inspect.MetricsQuery{}),
			`kroute_consumergroup_lag_lower_bound{consumergroup="g",topic="orders"} 3`,
			`kroute_consumergroup_finding{cause="commit-beyond-end",severity="critical",consumergroup="g"} 1`,
			`!kafka_consumergroup_lag_sum`, `!kafka_consumergroup_lag{consumergroup="g",partition="1"`)
	})
}

func TestASilentBrokerCostsOnlyItsOwnSeries(t *testing.T) {
	watch(t, func(w *watched) {
		w.topic("split", 4, 4)
		w.topic("safe", 4)
		w.commit("g", "split", 1, 1)
		w.commit("g", "safe", 2)
		w.must(w.MoveCoordinator("g", 1))
		w.must(w.MoveLeader("split", 0, 1))
		w.must(w.MoveLeader("split", 1, 3))
		w.must(w.MoveLeader("safe", 0, 2))
		w.Settle()
		handler, closeClient := w.exporter(inspect.MetricsQuery{})
		defer closeClient()
		// It stays registered, and so goes on leading.
		w.Inject(brokerlab.Fault{Broker: 3, ClientID: "kroute", Delay: time.Hour})

		for range 2 {
			start := time.Now()
			text := get(handler, timeoutHeader, "10").Body.String()
			if took := time.Since(start); took > 8*time.Second {
				w.t.Errorf("the scrape took %v", took)
			}
			wantSeries(w.t, text,
				`kroute_scrape_complete 0`,
				`kafka_brokers 3`,
				`kafka_topic_partition_leader{partition="1",topic="split"} 3`,
				`kafka_topic_partition_current_offset{partition="0",topic="split"} 4`,
				`!kafka_topic_partition_current_offset{partition="1",topic="split"}`,
				`kafka_consumergroup_lag{consumergroup="g",partition="0",topic="split"} 3`,
				`!kafka_consumergroup_lag{consumergroup="g",partition="1",topic="split"}`,
				`!kafka_consumergroup_lag_sum{consumergroup="g",topic="split"}`,
				`kroute_consumergroup_lag_lower_bound{consumergroup="g",topic="split"} 3`,
				`kafka_consumergroup_lag_sum{consumergroup="g",topic="safe"} 2`,
				`kroute_health_finding{cause="broker-silent",severity="critical",subject="broker 3"} 1`,
				`!kroute_health_findings{severity="warning"} 0`,
			)
			if !strings.Contains(text, `behind_seconds{consumergroup="g",topic="safe"} `) {
				w.t.Error("the age in a topic on a healthy broker is missing")
			}
		}
	})
}

func TestAClusterThatIsGoneHasNoFigures(t *testing.T) {
	watch(t, func(w *watched) {
		w.topic("orders", 1)
		w.commit("billing", "orders", 0)
		handler, closeClient := w.exporter(inspect.MetricsQuery{})
		defer closeClient()
		wantSeries(w.t, get(handler).Body.String(), `kroute_scrape_complete 1`)
		for id := range int32(3) {
			w.must(w.KillBroker(id + 1))
		}
		wantSeries(w.t, get(handler).Body.String(), `kroute_scrape_complete 0`, `!kafka_`, `!kroute_health`)
	})
}

func TestNamesStayText(t *testing.T) {
	labels := map[string]string{
		`CORP\tina`: `CORP\tina`, "a\"} 1\nforged 2": "a\"} 1\nforged 2", "café": "café", "": "",
		"red\x1b[31m": `red\x1b[31m`, "bad\xff": `bad\xff`,
	}
	for name, want := range labels {
		var text strings.Builder
		if err := WriteText(&text, &inspect.Metrics{Groups: []inspect.GroupMetrics{{Group: name}}}); err != nil {
			t.Fatal(err)
		}
		parser := expfmt.NewTextParser(model.LegacyValidation)
		parsed, err := parser.TextToMetricFamilies(strings.NewReader(text.String()))
		if err != nil {
			t.Fatalf("%q: %v", name, err)
		}
		got := parsed["kafka_consumergroup_members"].GetMetric()
		if len(got) != 1 || got[0].GetLabel()[0].GetValue() != want {
			t.Errorf("%q is read back as %v", name, got)
		}
	}
}

func TestWritingHoldsNoSeries(t *testing.T) {
	allocations := func(partitions int) float64 {
		log := &admin.PartitionLog{Topic: "t"}
		rows := slices.Repeat([]admin.PartitionLag{{PartitionLog: log}}, partitions)
		topics := []inspect.GroupTopicMetrics{{Topic: "t", Partitions: rows}}
		m := &inspect.Metrics{Groups: []inspect.GroupMetrics{{Group: "g", Topics: topics}}}
		return testing.AllocsPerRun(1, func() {
			if err := WriteText(io.Discard, m); err != nil {
				t.Fatal(err)
			}
		})
	}
	if few, many := allocations(10), allocations(100_000); many > few+5 {
		t.Errorf("20 series take %v allocations, and 200,000 take %v", few, many)
	}
}

func TestScrapesShareOneCollection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var collections atomic.Int32
		e := &Exporter{Timeout: 15 * time.Second, Collect: func(ctx context.Context) *inspect.Metrics {
			collections.Add(1)
			<-ctx.Done()
			return new(inspect.Metrics)
		}}
		handler := e.routes(t.Context())
		// scrape starts one scraper after the other, and returns when all have their answer.
		scrape := func(timeouts ...string) time.Duration {
			start := time.Now()
			var scrapers sync.WaitGroup
			for _, timeout := range timeouts {
				scrapers.Go(func() { wantSeries(t, get(handler, timeoutHeader, timeout).Body.String(), "!kafka_") })
				synctest.Wait()
			}
			scrapers.Wait()
			return time.Since(start)
		}
		if took := scrape("", "60", "NaN", "-1", "1e300"); took != 15*time.Second || collections.Load() != 1 {
			t.Errorf("patient scrapers took %v and %d collections", took, collections.Load())
		}
		if took := scrape("60", "5"); took != 4*time.Second || collections.Load() != 2 {
			t.Errorf("with a hasty scraper it took %v and %d collections", took, collections.Load())
		}
	})
}

func TestOnlyGetIsServed(t *testing.T) {
	nothing := func(context.Context) *inspect.Metrics { return new(inspect.Metrics) }
	e := &Exporter{Timeout: time.Minute, Collect: nothing}
	handler := e.routes(t.Context())
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/metrics", nil))
	if recorder.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %d", recorder.Code)
	}
	compressed, err := gzip.NewReader(get(handler, "Accept-Encoding", "gzip").Body)
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(compressed); err != nil || string(text) != get(handler).Body.String() {
		t.Errorf("gzip gives %q, %v", text, err)
	}
}

func liveBytes() int64 {
	synctest.Wait()
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// heldAfter returns the memory that an exporter holds after so many scrapes, each of which sees a new topic and
// a new group. The lab shares the heap, so it measures what is freed with the exporter.
func (w *watched) heldAfter(scrapes int) int64 {
	handler, closeClient := w.exporter(inspect.MetricsQuery{})
	r, err := resolver.New(resolver.Config{Seeds: w.Addrs(), Dial: w.Dial})
	w.must(err)
	defer r.Close()
	operator := admin.New(r)
	ctx := w.t.Context()
	for i := range scrapes {
		name := fmt.Sprintf("%0200d-%d", i, scrapes)
		w.must(w.CreateTopic(name, 4, 1, nil))
		w.must(w.producer.ProduceSync(ctx, &kgo.Record{Topic: name}).FirstErr())
		w.commit(name, name, 0)
		wantSeries(w.t, get(handler).Body.String(), `kroute_scrape_complete 1`,
			fmt.Sprintf(`kafka_consumergroup_lag_sum{consumergroup=%q,topic=%[1]q} 1`, name))
		if w.t.Failed() {
			w.t.FailNow()
		}
		_, groupErr := operator.DeleteGroups(ctx, name)
		_, topicErr := operator.DeleteTopics(ctx, name)
		w.must(resolver.Join(groupErr, topicErr))
		w.producer.PurgeTopicsFromClient(name)
	}
	with := liveBytes()
	runtime.KeepAlive(handler)
	closeClient()
	return with - liveBytes()
}

func TestMemoryStaysFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("it is a test of size")
	}
	watch(t, func(w *watched) {
		early, late := w.heldAfter(50), w.heldAfter(1000)
		w.t.Logf("the exporter holds %d bytes after 50 scrapes, and %d after 1,000", early, late)
		// Keeping nothing but each topic's name would take more than this.
		const mostGrowth = 150_000
		if late > early+mostGrowth {
			w.t.Errorf("the exporter holds %d bytes after 50 scrapes, and %d after 1,000", early, late)
		}
	})
}
