package brokerlab_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func TestStartRefusesABadConfig(t *testing.T) {
	for cause, cfg := range map[string]brokerlab.Config{
		"1 to 100 brokers":     {Brokers: 101},
		"do not fit":           {Port: 65534},
		"num.io.thread":        {Settings: map[string]string{"num.io.thread": "1"}},
		"num.io.threads":       {BrokerSettings: map[int32]map[string]string{2: {"num.io.threads": "0"}}},
		"names broker 4":       {BrokerSettings: map[int32]map[string]string{4: nil}},
		"log.dirs":             {Settings: map[string]string{"log.dirs": ""}},
		"need KRaft":           {Controllers: 3},
		"without a port":       {Advertise: "kafka:9092"},
		"its own listeners":    {Settings: map[string]string{"listeners": "PLAINTEXT://:9092"}},
		"no.such.version":      {Features: map[string]int16{"no.such.version": 1}},
		`not for "1.0"`:        {Release: "1.0"},
		`not for "new"`:        {Release: "new"},
		`creating topic "a b"`: {Topics: []brokerlab.Topic{{Name: "a b"}}},
		"use RemovedAPIs":      {MaxVersions: map[kmsg.Key]int16{kmsg.Fetch: 1}},
	} {
		synctest.Test(t, func(t *testing.T) { // fails if a goroutine is left
			cfg.InMemory = true
			if _, err := brokerlab.Start(cfg); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want an error with %q", err, cause)
			}
		})
	}
}

func TestControlsNameWhatTheyCannotDo(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Must(lab.StopBroker(2))
		for cause, err := range map[string]error{
			"no broker 9":         lab.StopBroker(9),
			"broker 2 is stopped": lab.HangBroker(2),
			`no stage "disk"`:     lab.SlowStage(1, "disk", time.Second),
			"want host:port":      lab.Advertise(1, "nowhere"),
			"partitions":          lab.CreateTopic("huge", 1<<30, 1, nil),
		} {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want an error with %q", err, cause)
			}
		}
		lab.Close()
		wiretest.Want(t, "error after Close", lab.StartBroker(2), brokerlab.ErrClosed)
	})
}

func TestStopMovesLeadersAtOnceAndAKillAfterTheSession(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(3)
		replicas := lab.Partition().Replicas
		lab.Must(lab.StopBroker(replicas[0]))
		wiretest.Want(t, "leader after the stop", lab.Partition().Leader, replicas[1])
		lab.Must(lab.KillBroker(replicas[1]))
		time.Sleep(8 * time.Second)
		wiretest.Want(t, "leader within the session", lab.Partition().Leader, replicas[1])
		wiretest.Want(t, "its end offset", lab.Partition().End, -1)
		time.Sleep(time.Second)
		wiretest.Want(t, "leader after the session", lab.Partition().Leader, replicas[2])
		wiretest.Want(t, "controller", lab.Controller(), replicas[2])
	})
}

func TestHungBrokerAnswersOnlyOnceResumed(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(3)
		lab.Must(lab.HangBroker(1))
		c, req := lab.Connect(1), wiretest.MetadataRequest()
		lab.Must(c.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := c.Request(req); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("a hung broker gave %v", err)
		}
		wiretest.Want(t, "fenced", lab.Broker(1).Fenced, true)
		lab.Connect(lab.Partition().Leader).Store(-1, "meanwhile")

		lab.Must(c.SetReadDeadline(time.Time{}))
		lab.Must(lab.ResumeBroker(1))
		wiretest.Await[*kmsg.MetadataResponse](c, req)
		wiretest.Want(t, "replicas in sync", len(lab.Partition().ISR), 3)
	})
}

func TestReaddressedBrokerKeepsItsLogs(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		advertised := func() string {
			b := wiretest.Ask[*kmsg.MetadataResponse](lab.Connect(2), wiretest.MetadataRequest()).Brokers[0]
			return fmt.Sprint(b.Host, ":", b.Port)
		}
		lab.Create(1)
		lab.Connect(1).Store(1, "kept")
		lab.Must(lab.Advertise(1, "wrong.invalid:1"))
		wiretest.Want(t, "advertised address", advertised(), "wrong.invalid:1")
		old := lab.Addr(1)
		lab.Must(lab.ReaddressBroker(1))
		if _, err := lab.Dial(t.Context(), "tcp", old); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("dialling the old address: %v", err)
		}
		wiretest.Want(t, "advertised address", advertised(), lab.Addr(1))
		wiretest.Want(t, "log", fmt.Sprint(lab.Connect(1).Values(0)), "[kept]")
	})
}

func TestDelayedBrokerLearnsLate(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Must(lab.DelayMetadata(1, 300*time.Millisecond))
		lab.Create(1)
		time.Sleep(299 * time.Millisecond)
		wiretest.WantCode(t, lab.Connect(1).ListOffset(-1).ErrorCode, kerr.UnknownTopicOrPartition)
		time.Sleep(2 * time.Millisecond)
		wiretest.WantCode(t, lab.Connect(1).ListOffset(-1).ErrorCode, nil)
	})
}

func TestInjectStrikesBeforeOrAfterApplying(t *testing.T) {
	const code = 7
	for _, test := range []struct {
		fault brokerlab.Fault
		want  string
	}{
		{brokerlab.Fault{Code: code}, "code 7 after 0s, 0 stored"},
		{brokerlab.Fault{Code: code, AfterApply: true}, "code 7 after 0s, 1 stored"},
		{brokerlab.Fault{Drop: true}, "EOF after 0s, 0 stored"},
		{brokerlab.Fault{Drop: true, AfterApply: true, Delay: time.Second}, "EOF after 1s, 1 stored"},
		{brokerlab.Fault{Delay: time.Second}, "code 0 after 1s, 1 stored"},
		{brokerlab.Fault{Code: code, Broker: 2}, "code 0 after 0s, 1 stored"},
		{brokerlab.Fault{Code: code, ClientID: "other"}, "code 0 after 0s, 1 stored"},
		{brokerlab.Fault{Code: code, Keys: []kmsg.Key{kmsg.Fetch}}, "code 0 after 0s, 1 stored"},
		{brokerlab.Fault{Code: code, Match: func(kmsg.Request) bool { return false }}, "code 0 after 0s, 1 stored"},
	} {
		wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
			lab.Create(3)
			test.fault.Count = 1
			lab.Inject(test.fault)
			start := time.Now()
			resp, err := lab.Connect(1).Request(wiretest.ProduceRequest(-1, wiretest.Batch(record.NoProducer(), "v")))
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint("code ", resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
			}
			wiretest.Want(t, fmt.Sprintf("%+v", test.fault),
				fmt.Sprintf("%s after %v, %d stored", got, time.Since(start), lab.Partition().End), test.want)
			lab.Connect(1).Store(-1, "the fault is used up")
		})
	}
}

func TestJournalKeepsTheNewestRequests(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Brokers: 2}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		c := lab.Connect(2)
		c.ListOffset(-1)
		lab.ResetJournal()
		for range 10_050 {
			c.ListOffset(-1)
		}
		journal := lab.Journal()
		wiretest.Want(t, "entries, first and last",
			fmt.Sprint(len(journal), journal[0].Seq, journal[9999].Seq), "10000 52 10051")
		wiretest.Want(t, "misroutes", len(lab.Misroutes()), 1000)

		large := &kmsg.DescribeGroupsRequest{Version: 5, Groups: make([]string, 100)}
		for i := range large.Groups {
			large.Groups[i] = strings.Repeat("g", 30_000)
		}
		lab.Inject(brokerlab.Fault{Code: kerr.NotCoordinator.Code})
		wiretest.Ask[*kmsg.DescribeGroupsResponse](c, large)
		wiretest.Ask[*kmsg.DescribeGroupsResponse](c, large)
		journal = lab.Journal()
		wiretest.Want(t, "the older body is kept", journal[9998].Request != nil, false)
		wiretest.Want(t, "the newer body is kept", journal[9999].Request != nil, true)
		wiretest.Want(t, "marked as injected", journal[9999].Injected, true)
	})
}

func TestMetricsHaveKafkasNames(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Settings: map[string]string{"num.io.threads": "2"}},
		func(t *testing.T, lab wiretest.Lab) {
			scrape := func(h http.Handler, status int, lines ...string) {
				t.Helper()
				synctest.Wait()
				page := httptest.NewRecorder()
				h.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
				wiretest.Want(t, "status", page.Code, status)
				for _, line := range lines {
					if !strings.Contains(page.Body.String(), "\n"+line) {
						t.Errorf("the metrics lack %s", line)
					}
				}
			}
			lab.Create(3)
			lab.Must(lab.StopBroker(3))
			lab.Must(lab.DelayReplication(2, 30*time.Millisecond))
			lab.Connect(1).Store(-1, "v")
			lab.Must(lab.SlowStage(2, brokerlab.StageHandler, 30*time.Millisecond))
			lab.Connect(2).ListOffset(-1)

			scrape(lab.BrokerMetricsHandler(3), http.StatusServiceUnavailable)
			scrape(lab.BrokerMetricsHandler(1), http.StatusOK,
				`kafka_network_requestmetrics_remotetimems{quantile="0.99",request="Produce"} 30`,
				`kafka_network_requestmetrics_localtimems{quantile="0.50",request="Produce"} 0`,
				`kafka_network_requestmetrics_totaltimems_count{request="Produce"} 1`,
				`kafka_network_requestmetrics_requests_total{request="Produce",version="11"} 1`,
				`kafka_network_requestchannel_requestqueuesize 0`,
				`kafka_network_socketserver_networkprocessoravgidlepercent 1`,
				`kafka_server_delayedoperationpurgatory_numdelayedoperations{delayedOperation="Fetch"} 1`,
				`kafka_server_brokertopicmetrics_bytesin_total{topic="t"} 69`,
				`kafka_server_replicamanager_underreplicatedpartitions 1`)
			scrape(lab.MetricsHandler(), http.StatusOK,
				`kafka_network_requestmetrics_errors_total`+
					`{broker="2",error="NOT_LEADER_OR_FOLLOWER",request="ListOffsets"} 1`,
				`kafka_server_kafkarequesthandlerpool_requesthandleravgidle_percent{broker="2"} 0.75`,
				`kafka_server_replicamanager_leadercount{broker="1"} 1`)
		})
}

func TestAMisrouteNamesItsItemAndTheOwner(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		lab.Must(errors.Join(lab.MoveCoordinator("g", 3), lab.MoveTransactionCoordinator("tx", 1)))
		configs := []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "3",
		}}
		for want, req := range map[string]kmsg.Request{
			"partition t/0 at 1":           wiretest.ListOffsetsRequest(-1),
			"group g at 3":                 &kmsg.DescribeGroupsRequest{Groups: []string{"g"}},
			"transactional id tx at 1":     &kmsg.EndTxnRequest{TransactionalID: "tx"},
			"the configs of broker 3 at 3": &kmsg.DescribeConfigsRequest{Version: 1, Resources: configs},
			"the controller at 1":          &kmsg.ListPartitionReassignmentsRequest{},
		} {
			lab.ResetJournal()
			wiretest.Ask[kmsg.Response](lab.Connect(2), req)
			misroute := lab.Misroutes()[0]
			wiretest.Want(t, "the misroute", fmt.Sprint(misroute.Item, " at ", misroute.Owner), want)
		}
	})
}
