package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl/plain"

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

	// The users of a lab that has any. Each one's password is its name.
	superUser      = "admin"
	restrictedUser = "restricted"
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
	// secured is set if clients sign in, and the brokers have an authorizer.
	secured bool
	history history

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

func newWorld(t *testing.T, rng *rand.Rand, secured bool) *world {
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
	if secured {
		cfg.Users = map[string]string{superUser: superUser, restrictedUser: restrictedUser}
		cfg.Settings["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
		cfg.Settings["super.users"] = "User:" + superUser
	}
	w := &world{
		T: t, lab: labtest.Start(t, cfg), secured: secured,
		ends: map[partition]int64{}, commits: map[string]map[partition]int64{},
	}
	w.network = badnet.New(w.lab.Dial)
	w.referee = w.kroute("referee", superUser)
	w.must(w.lab.CreateTopic("replicated", partitions, 3, nil), w.lab.CreateTopic("single", partitions, 1, nil))

	for _, topic := range steadyTopics() {
		for number := range int32(partitions) {
			records := slices.Repeat([]brokerlab.Record{{Partition: number}}, 5+rng.IntN(20))
			w.must(w.lab.Produce(t.Context(), topic, records...))
		}
	}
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

func (w *world) kroute(clientID, user string) *admin.Client {
	cfg := resolver.Config{Seeds: w.lab.Addrs(), Dial: w.lab.Dial, ClientID: clientID}
	if w.secured {
		cfg.SASL = plain.Auth{User: user, Pass: user}.AsMechanism()
	}
	if clientID == subjectID {
		cfg.Dial = w.network.Dial
		cfg.OnAttempt = func(a resolver.Attempt) { w.trace("    %v", a) }
	}
	r, err := resolver.New(cfg)
	w.must(err)
	w.Cleanup(r.Close)
	return admin.New(r)
}

const traceTime = "04:05.000"

func (w *world) trace(format string, args ...any) {
	if *seeds == 1 {
		w.Log(time.Now().Format(traceTime), fmt.Sprintf(format, args...))
	}
}
