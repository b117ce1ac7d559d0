package conformance

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// A parityScenario is played on the lab and on Kafka. It states no expectation:
// what it notes on one must equal what it notes on the other.
type parityScenario struct {
	name string
	// since is the oldest Kafka release that the scenario applies to.
	since [2]int
	// alone marks a scenario that disturbs the whole cluster. These run after
	// the others, one at a time and in the table's order.
	alone bool
	play  func(*side)
}

func parityScenarios() []parityScenario {
	return slices.Concat(
		clusterScenarios(),
		topicScenarios(),
		configScenarios(),
		accessScenarios(),
		dataScenarios(),
		coordinatorScenarios(),
		shareScenarios(),
		tokenScenarios(),
		controllerScenarios(),
		diskScenarios(),
		// The last one leaves a broker stopped.
		outageScenarios(),
	)
}

// The users of both clusters. Each one's password is its name.
const (
	parityAdmin = "admin"
	parityGuest = "guest"
)

// paritySettings are given to both clusters.
func paritySettings(since func(major, minor int) bool) map[string]string {
	settings := map[string]string{
		"allow.everyone.if.no.acl.found":   "false",
		"auto.leader.rebalance.enable":     "false",
		"broker.session.timeout.ms":        "60000",
		"delegation.token.secret.key":      "for-tests-only",
		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     "1000",
		"log.index.size.max.bytes":         "262144",
		"offsets.commit.timeout.ms":        "20000",
		"offsets.topic.num.partitions":     "12",
		"replica.fetch.backoff.ms":         "100",
		"replica.fetch.wait.max.ms":        "200",
		"replica.selector.class":           "org.apache.kafka.common.replica.RackAwareReplicaSelector",
		"sasl.enabled.mechanisms":          "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"super.users":                      "User:ANONYMOUS;User:" + parityAdmin,

		"group.consumer.heartbeat.interval.ms":     "500",
		"group.consumer.min.heartbeat.interval.ms": "500",
		"transaction.state.log.min.isr":            "1",
		"transaction.state.log.num.partitions":     "6",
	}
	if since(4, 4) { // older releases refuse some of these values, and play no share scenario
		maps.Copy(settings, shareParitySettings())
	}
	return settings
}

// A parityCluster is brokers 1 to 3 behind SASL, of either kind.
type parityCluster struct {
	addrs    []string
	stop     func(id int32) error
	failDisk func(id int32, dir string) error
}

func parityRacks() []string { return []string{"a", "b", "c"} }

// startParityLab starts a lab like the Kafka releases of which since is true.
func startParityLab(t *testing.T, since func(major, minor int) bool) parityCluster {
	settings := paritySettings(since)
	settings["log.dirs"] = "/data-a,/data-b"
	features := map[string]int16{}
	switch {
	case !since(4, 0):
		features["metadata.version"] = 21
	case !since(4, 1):
		features["metadata.version"] = 25
	}
	lab := labtest.Start(t, brokerlab.Config{
		Brokers: 3, KRaft: since(4, 0), Features: features, Racks: parityRacks(), Settings: settings,
		Users: map[string]string{parityAdmin: parityAdmin, parityGuest: parityGuest},
	})
	return parityCluster{lab.Addrs(), lab.StopBroker, lab.FailDisk}
}

func startParityKafka(t *testing.T) parityCluster {
	const listener, scram = "listener.name.secure.", "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	const plain = "org.apache.kafka.common.security.plain.PlainLoginModule required " +
		`user_admin="admin" user_guest="guest";`
	properties := paritySettings(distribution(t).AtLeast)
	maps.Copy(properties, map[string]string{
		"controller.quorum.fetch.timeout.ms":        "30000",
		"group.share.assignment.interval.ms":        "0",
		"zookeeper.session.timeout.ms":              "60000",
		listener + "scram-sha-256.sasl.jaas.config": scram,
		listener + "scram-sha-512.sasl.jaas.config": scram,
		listener + "plain.sasl.jaas.config":         plain,
	})
	c := ownCluster(t, kafka.Config{
		Racks: parityRacks(), Authorizer: true,
		Listeners: map[string]string{"SECURE": "SASL_PLAINTEXT"}, Properties: properties,
	})
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	stop := func(id int32) error { return c.Stop(t.Context(), id) }
	return parityCluster{
		c.ListenerAddrs("SECURE"), stop, func(_ int32, dir string) error { return breakDirectory(dir) },
	}
}

// eachScenario runs a subtest for each scenario, and gives it a suffix for names.
func eachScenario(t *testing.T, run func(t *testing.T, sc parityScenario, suffix string)) {
	subtest := func(sc parityScenario) {
		t.Run(sc.name, func(t *testing.T) { run(t, sc, strings.ToLower(rand.Text()[:6])) })
	}
	var together errgroup.Group
	together.SetLimit(4)
	for _, sc := range parityScenarios() {
		if !sc.alone {
			together.Go(func() error { subtest(sc); return nil })
		}
	}
	_ = together.Wait() // failures go to t
	for _, sc := range parityScenarios() {
		if sc.alone {
			subtest(sc)
		}
	}
}

func TestLabAnswersAsKafkaDoes(t *testing.T) {
	release := distribution(t)
	apache, lab := startParityKafka(t), startParityLab(t, release.AtLeast)
	versions, theirs := newestVersions(t, lab), newestVersions(t, apache)
	for key, version := range versions {
		versions[key] = min(version, theirs[key])
		if release.Version == kafka.DefaultVersion && version != theirs[key] {
			t.Errorf("the lab serves %s up to version %d, and Kafka up to %d", key.Name(), version, theirs[key])
		}
	}
	eachScenario(t, func(t *testing.T, sc parityScenario, suffix string) {
		if !release.AtLeast(sc.since[0], sc.since[1]) {
			t.Skipf("applies from Kafka %d.%d", sc.since[0], sc.since[1])
		}
		play := func(kind string, c parityCluster) []string {
			s := newSide(t, kind, c, suffix, versions, release.AtLeast)
			sc.play(s)
			return s.record.notes
		}
		got, want := play("lab", lab), play("Kafka", apache)
		if len(want) == 0 {
			t.Error("the scenario noted nothing")
		}
		if len(got) != len(want) {
			t.Fatalf("-Kafka +lab:\n%s", cmp.Diff(want, got))
		}
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("\nKafka: %s\nlab:   %s", want[i], got[i])
			}
		}
	})
}

func TestEveryLabAPIHasAScenario(t *testing.T) {
	newest := func(int, int) bool { return true }
	lab := startParityLab(t, newest)
	versions := newestVersions(t, lab)
	var asked sync.Map
	eachScenario(t, func(t *testing.T, sc parityScenario, suffix string) {
		s := newSide(t, "lab", lab, suffix, versions, newest)
		sc.play(s)
		for sent := range s.record.asked {
			asked.Store(sent, true)
		}
	})
	for _, key := range slices.Sorted(maps.Keys(versions)) {
		if _, ok := asked.Load(apiVersion{key, versions[key]}); !ok {
			t.Errorf("the lab advertises %s up to version %d, and no scenario sends that", key.Name(), versions[key])
		}
	}
}

// newestVersions returns the highest version of each API that a cluster advertises.
func newestVersions(t *testing.T, c parityCluster) map[kmsg.Key]int16 {
	s := newSide(t, "start-up", c, "", map[kmsg.Key]int16{kmsg.ApiVersions: 0}, nil)
	versions := map[kmsg.Key]int16{}
	for _, api := range s.ask(1, &kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		versions[kmsg.Key(api.ApiKey)] = api.MaxVersion
	}
	return versions
}
