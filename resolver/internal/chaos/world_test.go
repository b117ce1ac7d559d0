package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/badnet"
)

const (
	brokers     = 4
	partitions  = 3
	steadyCount = 6
	subjectID   = "subject"
)

// The steady topics and groups never change, so their truth holds at every moment.
func steadyTopics() []string { return []string{"replicated", "single"} }

func steadyGroup(i int) string { return "steady-" + strconv.Itoa(i) }

type partition struct {
	topic  string
	number int32
}

// world is a lab and what is true in it.
type world struct {
	*testing.T
	lab *brokerlab.Lab
	// network is what the subject reaches the lab through.
	network *badnet.Network
	// referee prepares and reads back, outside the storm.
	referee *admin.Client

	ends map[partition]int64
	// holders gives the broker that has each partition of the topic "single".
	holders map[int32]int32
	commits map[string]map[partition]int64
}

func (w *world) must(errs ...error) {
	w.Helper()
	if err := errors.Join(errs...); err != nil {
		w.Fatal(err)
	}
}

func newWorld(t *testing.T, rng *rand.Rand) *world {
	cfg := brokerlab.Config{
		Brokers: brokers, InMemory: true, KRaft: rng.IntN(2) == 0,
		Settings: map[string]string{
			"offsets.topic.num.partitions": "5", "broker.session.timeout.ms": "3000", "replica.lag.time.max.ms": "4000",
			"num.network.threads": "1", "auto.leader.rebalance.enable": "false",
		},
		BrokerSettings: map[int32]map[string]string{},
	}
	for id := int32(1); id <= brokers; id++ {
		cfg.BrokerSettings[id] = map[string]string{"num.io.threads": strconv.Itoa(int(id))}
	}
	w := &world{
		T: t, lab: labtest.Start(t, cfg), ends: map[partition]int64{}, commits: map[string]map[partition]int64{},
	}
	w.network = badnet.New(w.lab.Dial)
	w.referee = w.kroute("referee")
	w.must(w.lab.CreateTopic("replicated", partitions, 3, nil), w.lab.CreateTopic("single", partitions, 1, nil))

	producer, err := kgo.NewClient(
		kgo.SeedBrokers(w.lab.Addrs()...), kgo.Dialer(w.lab.Dial), kgo.DisableIdempotentWrite(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	w.must(err)
	defer producer.Close()
	var records []*kgo.Record
	for _, topic := range steadyTopics() {
		for number := range int32(partitions) {
			for range 5 + rng.IntN(20) {
				records = append(records, &kgo.Record{Topic: topic, Partition: number})
			}
		}
	}
	w.must(producer.ProduceSync(t.Context(), records...).FirstErr())
	var all []partition
	for _, name := range steadyTopics() {
		topic, _ := w.lab.Topic(name)
		for _, p := range topic.Partitions {
			all = append(all, partition{name, p.Partition})
			w.ends[partition{name, p.Partition}] = p.End
		}
	}
	single, _ := w.lab.Topic("single")
	w.holders = map[int32]int32{}
	for _, p := range single.Partitions {
		w.holders[p.Partition] = p.Replicas[0]
	}
	for i := range steadyCount {
		commits := map[partition]int64{}
		for _, p := range all[:partitions+partitions*(i%2)] {
			commits[p] = rng.Int64N(w.ends[p])
		}
		w.commit(steadyGroup(i), commits)
		w.commits[steadyGroup(i)] = commits
	}
	return w
}

func offsetsOf(commits map[partition]int64) kadm.Offsets {
	var offsets kadm.Offsets
	for p, at := range commits {
		offsets.AddOffset(p.topic, p.number, at, -1)
	}
	return offsets
}

func oneCommit() map[partition]int64 { return map[partition]int64{{"replicated", 0}: 1} }

func (w *world) commit(group string, commits map[partition]int64) {
	_, err := w.referee.CommitOffsets(w.Context(), group, offsetsOf(commits))
	w.must(err)
}

func (w *world) kroute(clientID string) *admin.Client {
	cfg := resolver.Config{Seeds: w.lab.Addrs(), Dial: w.lab.Dial, ClientID: clientID}
	if clientID == subjectID {
		cfg.Dial = w.network.Dial
		cfg.OnAttempt = func(a resolver.Attempt) { w.trace("    %v", a) }
	}
	r, err := resolver.New(cfg)
	w.must(err)
	w.Cleanup(r.Close)
	return admin.New(r)
}

func (w *world) trace(format string, args ...any) {
	if *seeds == 1 {
		w.Log(time.Now().Format("04:05.000 ") + fmt.Sprintf(format, args...))
	}
}

// storm does one harm after another until calm is closed, and undoes each. One
// broker is out at a time, so no replicated data is lost. A move that the
// cluster refuses is no harm, which is why their errors are only traced.
func (w *world) storm(rng *rand.Rand, calm <-chan struct{}) {
	pause := func(limit time.Duration) {
		select {
		case <-time.After(time.Duration(rng.Int64N(int64(limit)))):
		case <-calm:
		}
	}
	broker := func() int32 { return 1 + rng.Int32N(brokers) }
	shuffle := func() {
		for range 1 + rng.IntN(4) {
			switch to := broker(); rng.IntN(3) {
			case 0:
				w.trace("move the controller to %d: %v", to, w.lab.MoveController(to))
			case 1:
				p := rng.Int32N(partitions)
				w.trace("move replicated/%d to %d: %v", p, to, w.lab.MoveLeader("replicated", p, to))
			default:
				p := rng.Int32N(5)
				w.trace("move __consumer_offsets/%d to %d: %v", p, to, w.lab.MoveLeader("__consumer_offsets", p, to))
			}
			pause(300 * time.Millisecond)
		}
	}
	outage := func(name string, id int32, harm, heal func(int32) error) {
		w.trace("%s broker %d", name, id)
		w.must(harm(id))
		pause(6 * time.Second)
		w.trace("bring back broker %d", id)
		w.must(heal(id), w.lab.AwaitReplication(w.Context()))
	}
	for {
		select {
		case <-calm:
			return
		default:
		}
		switch id := broker(); rng.IntN(11) {
		case 0:
			outage("stop", id, w.lab.StopBroker, w.lab.StartBroker)
		case 1:
			outage("kill", id, w.lab.KillBroker, w.lab.StartBroker)
		case 2:
			outage("hang", id, w.lab.HangBroker, w.lab.ResumeBroker)
		case 3:
			// Broker 1 stays, so that one seed always leads somewhere.
			outage("re-address", max(id, 2), w.lab.StopBroker, w.lab.ReaddressBroker)
		case 4:
			w.trace("delay the metadata of broker %d", id)
			w.must(w.lab.DelayMetadata(id, time.Duration(1+rng.IntN(1500))*time.Millisecond))
			shuffle()
			pause(time.Second)
			w.must(w.lab.DelayMetadata(id, 0), w.lab.AwaitReplication(w.Context()))
		case 5, 6:
			fault := brokerlab.Fault{ClientID: subjectID, Drop: true, AfterApply: true, Count: 1 + rng.IntN(3)}
			if rng.IntN(2) == 0 {
				fault.Keys = []kmsg.Key{kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.DeleteGroups, kmsg.OffsetCommit}
			}
			w.trace("lose %d replies of %v", fault.Count, fault.Keys)
			remove := w.lab.Inject(fault)
			pause(2 * time.Second)
			remove()
		case 7:
			w.trace("the NAT forgets every connection")
			w.network.Forget()
			pause(4 * time.Second)
		case 8:
			rate := 2000 + rng.IntN(20000)
			w.trace("the link slows to %d bytes a second", rate)
			w.network.SetRate(rate)
			shuffle()
			pause(4 * time.Second)
			w.network.SetRate(0)
		case 9:
			addr, other := w.lab.Addr(id), w.lab.Addr(1+id%brokers)
			w.trace("swap the addresses of brokers %d and %d", id, 1+id%brokers)
			w.network.Swap(addr, other)
			pause(3 * time.Second)
			w.trace("swap them back")
			w.network.Swap(addr, addr)
		default:
			shuffle()
		}
		pause(500 * time.Millisecond)
	}
}
