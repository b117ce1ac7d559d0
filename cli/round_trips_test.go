package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// trips counts the round trips of a write, with the brokers as seeds and no connection.
func (b *bench) trips(line string) int {
	b.t.Helper()
	const trip = 40 * time.Millisecond
	far := *b
	far.dial, far.seeds = labtest.DialFar(b.Lab, trip), strings.Join(b.Addrs(), ",")
	start := time.Now()
	code, _, stderr := far.run(strings.Fields(line + " --yes --explain")...)
	if code != 0 {
		b.t.Fatalf("%.80s: exit %d\n%s", line, code, stderr)
	}
	b.t.Cleanup(func() {
		if b.t.Failed() {
			b.t.Log(stderr)
		}
	})
	return int(time.Since(start) / trip)
}

// wantTrips also logs the count, in the form that the benchmark reads.
func wantTrips(t *testing.T, work string, got, most int) {
	t.Helper()
	t.Logf("round trips of %s: %d, at most %d", work, got, most)
	if got > most {
		t.Fail()
	}
}

func TestRoundTripsOfEveryWrite(t *testing.T) {
	measured := map[string]bool{}
	forEveryWrite(t, func(c *sampleCluster, w writeCase) {
		// How long data takes to copy is no matter of round trips.
		line := strings.TrimSuffix(w.line, " --wait")
		if measured[line] {
			return
		}
		measured[line] = true
		wantTrips(c.t, "`"+line+"`, cold", c.trips(line), 10)
	})
}

func TestRoundTripsOfEveryWriteOfAToken(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	properties := filepath.Join(t.TempDir(), "alice.properties")
	const login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password=pw\n"
	if err := os.WriteFile(properties, []byte(login), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{
			InMemory: true, KRaft: true, Users: map[string]string{"alice": "pw"},
			Settings: map[string]string{"delegation.token.secret.key": "secret"},
		})
		b := &bench{Lab: lab, t: t, ctx: t.Context(), seeds: lab.Addr(1)}
		const most = 10
		asAlice := " --command-config " + properties
		wantTrips(t, "`create-token`, cold, with a login", b.trips("create-token"+asAlice), most)
		_, listed, _ := b.run(strings.Fields("list-tokens -o json" + asAlice)...)
		id := regexp.MustCompile(`"token_id":"([^"]+)"`).FindStringSubmatch(listed)[1]
		for _, command := range []string{"renew-token", "expire-token"} {
			wantTrips(t, "`"+command+"`, cold, with a login", b.trips(command+" "+id+asAlice), most)
		}
	})
}

func TestRoundTripsOfManyRules(t *testing.T) {
	onSampleCluster(t, brokerlab.Config{KRaft: true}, func(c *sampleCluster) {
		rules := func(topics int) string {
			flags := fmt.Sprint(" --operation read --allow-principal User:of-", topics)
			for i := range topics {
				flags += fmt.Sprint(" --topic t", i)
			}
			return flags
		}
		for _, command := range []string{"create-acls", "delete-acls"} {
			few := c.trips(command + rules(3))
			wantTrips(c.t, "`"+command+"` for 300 topics, against 3", c.trips(command+rules(300)), few+2)
		}
	})
}
