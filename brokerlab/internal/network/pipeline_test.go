package network_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/record"
	wt "github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func settings(pairs ...string) brokerlab.Config {
	cfg := brokerlab.Config{Settings: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		cfg.Settings[pairs[i]] = pairs[i+1]
	}
	return cfg
}

func produce(acks int16, value string) *kmsg.ProduceRequest {
	return wt.ProduceRequest(acks, wt.Batch(record.NoProducer(), value))
}

func TestParkedProducesHoldNoHandler(t *testing.T) {
	wt.Run(t, settings("num.io.threads", "1"), func(t *testing.T, lab wt.Lab) {
		lab.Create(3)
		lab.Must(lab.PauseReplication(2))
		req, conns := produce(-1, "v"), make([]wt.Conn, 100)
		for i := range conns {
			conns[i] = lab.Connect(1)
			conns[i].Post(req)
		}
		wt.Want(t, "parked produces", lab.Broker(1).ParkedProduces, 100)

		start := time.Now()
		wt.Ask[*kmsg.MetadataResponse](lab.Connect(1), wt.MetadataRequest())
		wt.Want(t, "virtual time for Metadata", time.Since(start), 0)
		wt.Want(t, "parked produces afterwards", lab.Broker(1).ParkedProduces, 100)

		lab.Must(lab.ResumeReplication(2))
		for _, c := range conns {
			wt.WantCode(t, wt.Await[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0].ErrorCode, nil)
		}
	})
}

func TestFullQueueLosesAndReordersNothing(t *testing.T) {
	const clients, each = 20, 10
	wt.Run(t, settings("num.io.threads", "2", "queued.max.requests", "3"), func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		lab.Must(lab.SlowStage(1, brokerlab.StageHandler, time.Millisecond))
		conns := make([]wt.Conn, clients)
		for i := range conns {
			conns[i] = lab.Connect(1)
			for n := range each {
				conns[i].Post(produce(1, fmt.Sprint(i, "/", n)))
			}
		}
		load := lab.Broker(1)
		wt.Want(t, "queued requests", load.RequestQueue, 3)
		wt.Want(t, "busy handlers", load.BusyHandlers, 2)

		sentAt := map[int64]string{}
		for i, c := range conns {
			last := int64(-1)
			for n := range each {
				offset := wt.Await[*kmsg.ProduceResponse](c, produce(1, "")).Topics[0].Partitions[0].BaseOffset
				if offset <= last {
					t.Fatalf("request %d of client %d got offset %d after %d", n, i, offset, last)
				}
				last, sentAt[offset] = offset, fmt.Sprint(i, "/", n)
			}
		}
		values := conns[0].Values(0)
		wt.Want(t, "records in the log", len(values), clients*each)
		for offset, value := range values {
			wt.Want(t, fmt.Sprint("value at ", offset), value, sentAt[int64(offset)])
		}
	})
}

func TestParkedRequestMutesItsConnection(t *testing.T) {
	wt.Run(t, settings(), func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		c, fetch, start := lab.Connect(1), wt.FetchRequest(0), time.Now()
		fetch.MaxWaitMillis = 700
		c.Post(fetch)
		c.Post(wt.MetadataRequest())
		synctest.Wait()
		wt.Want(t, "requests inside the broker", len(lab.Journal()), 1)
		wt.Await[*kmsg.FetchResponse](c, fetch)
		wt.Await[*kmsg.MetadataResponse](c, wt.MetadataRequest())
		wt.Want(t, "virtual time for both", time.Since(start), 700*time.Millisecond)
	})
}

func TestEachBrakeRaisesItsOwnStage(t *testing.T) {
	const d = 20 * time.Millisecond
	slow := func(stage brokerlab.Stage) func(wt.Lab) error {
		return func(lab wt.Lab) error { return lab.SlowStage(1, stage, d) }
	}
	for name, test := range map[string]struct {
		brake   func(wt.Lab) error
		acks    int16
		clients int
		worst   brokerlab.Stages
	}{
		"slow handlers": {
			slow(brokerlab.StageHandler), 1, 4, brokerlab.Stages{RequestQueue: 3 * d, Local: d, Total: 4 * d},
		},
		"slow follower": {
			func(lab wt.Lab) error { return lab.DelayReplication(2, d) }, -1, 1, brokerlab.Stages{Remote: d, Total: d},
		},
		"slow network": {slow(brokerlab.StageNetwork), 1, 1, brokerlab.Stages{ResponseQueue: d, Total: d}},
		"slow send":    {slow(brokerlab.StageSend), 1, 1, brokerlab.Stages{ResponseSend: d, Total: d}},
	} {
		t.Run(name, func(t *testing.T) {
			wt.Run(t, settings("num.io.threads", "1"), func(t *testing.T, lab wt.Lab) {
				lab.Create(map[int16]int16{1: 1, -1: 3}[test.acks])
				lab.Must(test.brake(lab))
				for range test.clients {
					lab.Connect(1).Post(produce(test.acks, "v"))
				}
				time.Sleep(time.Second)
				worst := slices.MaxFunc(lab.Journal(), func(a, b brokerlab.Entry) int {
					return int(a.Stages.Total - b.Stages.Total)
				})
				wt.Want(t, "stages of the slowest request", worst.Stages, test.worst)
			})
		})
	}
}

// Virtual time stands still between stages, so this one runs on the real clock.
func TestStagesSumToTotalOnTheRealClock(t *testing.T) {
	lab, err := brokerlab.Start(brokerlab.Config{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	defer lab.Close()
	if err := lab.CreateTopic(wt.Topic, 1, 3, nil); err != nil {
		t.Fatal(err)
	}
	// The delay sends these through the continuation queue.
	lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Delay: time.Nanosecond})
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			c, err := dial(t, lab)
			for i := 0; i < 90 && err == nil; i++ {
				_, err = c.Request([]kmsg.Request{produce(-1,
					"v"), wt.MetadataRequest(), wt.ListOffsetsRequest(-1)}[i%3])
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	lab.Close()
	wt.Want(t, "requests", len(lab.Journal()), 8*90)
	for _, e := range lab.Journal() {
		s := e.Stages
		if min(s.RequestQueue, s.Local, s.Remote, s.ResponseQueue, s.ResponseSend) < 0 || s.Total <= 0 ||
			s.RequestQueue+s.Local+s.Remote+s.ResponseQueue+s.ResponseSend != s.Total {
			t.Fatalf("%s took %+v", e.Key.Name(), s)
		}
	}
}

func TestBadFrameClosesOnlyItsConnection(t *testing.T) {
	for name, frame := range map[string]string{
		"garbage":             "GET / HTTP/1.1\r\n\r\n",
		"negative size":       "\xff\xff\xff\xff",
		"oversized":           "\x06\x40\x00\x01",
		"too short":           "\x00\x00\x00\x02\x00\x03",
		"unknown key":         "\x05\x00\x00\x00\x7f\x00\x00\x00",
		"negative key":        "\x05\x00\x00\x00\xff\x00\x00\x00",
		"unsupported version": "\x05\x00\x00\x00\x00\x03\x00\x63",
		"overlong client id":  "\x00\x00\x00\x0a\x00\x03\x00\x01\x00\x00\x00\x01\x7f\x00",
		"overlong header tag": "\x00\x00\x00\x0d\x00\x03\x00\x0c\x00\x00\x00\x01\x00\x00\x01\x00\x7f",
		"overlong array":      "\x00\x00\x00\x0e\x00\x03\x00\x01\x00\x00\x00\x01\x00\x00\x7f\xff\xff\xff",
	} {
		t.Run(name, func(t *testing.T) {
			wt.Run(t, settings("num.network.threads", "1"), func(t *testing.T, lab wt.Lab) {
				good, bad, start := lab.Connect(1), lab.Connect(1), time.Now()
				_, err := io.WriteString(bad, frame)
				lab.Must(err)
				wantClosed(t, bad)
				wt.Want(t, "virtual time until the close", time.Since(start), 0)
				wt.Ask[*kmsg.MetadataResponse](good, wt.MetadataRequest())
			})
		})
	}
}

func wantClosed(t *testing.T, c wt.Conn) {
	t.Helper()
	if reply, err := io.ReadAll(c); err != nil || len(reply) > 0 {
		t.Fatalf("read %q, %v; want a close with no reply", reply, err)
	}
}

func TestHalfSentRequestExpiresWithItsConnection(t *testing.T) {
	wt.Run(t, settings("connections.max.idle.ms", "200"), func(t *testing.T, lab wt.Lab) {
		stuck, busy := lab.Connect(1), lab.Connect(1)
		_, err := io.WriteString(stuck, "\x05\x00\x00\x00\x00\x03\x00\x01half")
		lab.Must(err)
		for _, open := range []int{2, 1, 1} {
			time.Sleep(150 * time.Millisecond)
			wt.Ask[*kmsg.MetadataResponse](busy, wt.MetadataRequest())
			wt.Want(t, "open connections", lab.Broker(1).Connections, open)
		}
		wantClosed(t, stuck)
	})
}

func TestClientThatNeverReadsStallsNobody(t *testing.T) {
	wt.Run(t, settings("num.network.threads", "1", "num.io.threads", "1"), func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		good, deaf := lab.Connect(1), lab.Connect(1)
		good.Store(1, strings.Repeat("x", 900_000))
		for range 10 {
			deaf.Post(wt.FetchRequest(0))
		}
		synctest.Wait()
		if served := len(lab.Journal()) - 1; served >= 10 {
			t.Fatalf("all %d fetches were served, so the broker never had to wait for the reader", served)
		}
		good.Store(1, "still served")
	})
}

func TestAcksZeroSendsNothingAndClosesOnError(t *testing.T) {
	wt.Run(t, settings(), func(t *testing.T, lab wt.Lab) {
		lab.Create(1)
		leader, other := lab.Connect(1), lab.Connect(2)
		leader.Post(produce(0, "v"))
		wt.Want(t, "end offset", leader.ListOffset(-1).Offset, 1)
		other.Post(produce(0, "v"))
		wantClosed(t, other)
	})
}

func TestApiVersions(t *testing.T) {
	cfg := brokerlab.Config{
		MaxVersions: map[kmsg.Key]int16{kmsg.ApiVersions: 3, kmsg.Metadata: 4},
		RemovedAPIs: []kmsg.Key{kmsg.DescribeConfigs},
	}
	wt.Run(t, cfg, func(t *testing.T, lab wt.Lab) {
		c := lab.Connect(1)
		c.Post(&kmsg.ApiVersionsRequest{Version: 4})
		tooNew := wt.Await[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 0})
		wt.WantCode(t, tooNew.ErrorCode, kerr.UnsupportedVersion)
		wt.Want(t, "versions offered instead", fmt.Sprint(tooNew.ApiKeys),
			fmt.Sprint([]kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 3}}))

		req := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "bad name", ClientSoftwareVersion: "1.0"}
		wt.WantCode(t, wt.Ask[*kmsg.ApiVersionsResponse](c, req).ErrorCode, kerr.InvalidRequest)
		req.ClientSoftwareName = "good-name"
		highest := map[kmsg.Key]int16{}
		for _, k := range wt.Ask[*kmsg.ApiVersionsResponse](c, req).ApiKeys {
			highest[kmsg.Key(k.ApiKey)] = k.MaxVersion
		}
		_, offered := highest[kmsg.DescribeConfigs]
		wt.Want(t, "DescribeConfigs is offered", offered, false)
		wt.Want(t, "highest Metadata version", highest[kmsg.Metadata], 4)

		c.Post(&kmsg.MetadataRequest{Version: 5})
		wantClosed(t, c)
	})
}

func TestHandlerPoolFollowsItsDynamicConfig(t *testing.T) {
	wt.Run(t, settings("num.io.threads", "1"), func(t *testing.T, lab wt.Lab) {
		for _, threads := range []int{4, 2} {
			wt.Ask[*kmsg.IncrementalAlterConfigsResponse](lab.Connect(1), &kmsg.IncrementalAlterConfigsRequest{
				Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
					ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
					Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{
						Name: "num.io.threads", Value: new(fmt.Sprint(threads)),
					}},
				}},
			})
			synctest.Wait()
			lab.Must(lab.SlowStage(1, brokerlab.StageHandler, time.Second))
			for range 6 {
				lab.Connect(1).Post(wt.MetadataRequest())
			}
			wt.Want(t, "busy handlers", lab.Broker(1).BusyHandlers, threads)
			wt.Want(t, "handlers", lab.Broker(1).Handlers, threads)
			lab.Must(lab.SlowStage(1, brokerlab.StageHandler, 0))
		}
	})
}
