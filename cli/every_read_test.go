package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

// This file is the sick-cluster matrix: every read, under every condition. Each
// answer must be the one that a healthy cluster gives, or say that it is not whole.

// A readCase is one way to use a read command on the sample cluster.
type readCase struct {
	line, stdin string
	// facts are the JSON keys whose values no condition changes. A command without
	// JSON names the first words of its lines instead.
	facts string
	// verdict marks a check. On a sick cluster its truth is not the healthy answer
	// but that it does not say "all is well".
	verdict bool
	// unconcerned names a sick condition that is none of this check's business.
	unconcerned string
	// sums is set if facts add up others, and so are lower bounds in an answer that is not whole.
	sums bool
}

func readCases() []readCase {
	return []readCase{
		{line: "health", verdict: true},
		{line: "doctor", verdict: true, unconcerned: "coordinator loading"},
		{line: "check-stop 1", verdict: true},
		{line: "lag --check --max-lag 20", verdict: true},
		{line: "lag", facts: "group lag"},
		{line: "lag billing", facts: "group lag"},
		{line: "lag billing --topic audit", facts: "group lag"},
		{line: "read-records audit --last 1", facts: "topic partition offset"},
		{line: "export-metrics", facts: "kafka_consumergroup_lag kafka_topic_partition_current_offset"},
		{line: "list-groups", facts: "group state"},
		{line: "describe-groups", facts: "group topic partition committed end"},
		{line: "describe-groups billing", facts: "group topic partition committed end"},
		{line: "export-offsets", facts: "group topic partition offset"},
		{line: "export-offsets billing", facts: "group topic partition offset"},
		{line: "list-topics --sizes --exclude-internal", facts: "topic partitions size"},
		{line: "describe-topics --offsets --exclude-internal", facts: "topic partition replicas min_isr end"},
		{line: "describe-topics audit", facts: "topic partition replicas min_isr"},
		{line: "list-offsets --exclude-internal-topics", facts: "topic partition start end"},
		{line: "describe-configs --key retention.ms --key num.io.threads", facts: "type name key value"},
		{line: "export-spec --pattern audit", facts: "yaml", sums: true},
		{line: "check-spec -", stdin: "version: 1\ntopics: [{name: audit, partitions: 1}]", facts: "item"},
		{line: "describe-cluster", facts: "broker roles", sums: true},
		{line: "describe-log-dirs", facts: "broker dir topic partition"},
		{line: "describe-log-dirs audit", facts: "broker dir topic partition"},
		{line: "list-reassignments", facts: "topic partition"},
		{line: "describe-balance --sample 0", facts: "broker replicas", sums: true},
		{line: "plan-balance --sample 0 --drain 3", facts: "topic partition"},
		{line: "list-transactions", facts: "transactional_id state"},
		{line: "describe-transactions", facts: "transactional_id topic partition"},
		{line: "describe-transactions checkout", facts: "transactional_id topic partition"},
		{line: "describe-producers orders audit", facts: "topic partition transaction_start_offset"},
		{line: "find-hanging-transactions --max-transaction-timeout 0", facts: "topic partition"},
		{line: "list-acls --principal User:alice --topic orders", facts: "principal resource operation"},
		{line: "check-access User:alice --operation read --topic orders", facts: "allowed"},
		{line: "describe-quotas", facts: "key value"},
		{line: "list-users", facts: "user mechanism"},
		{line: "route DescribeGroups billing", facts: "item"},
	}
}

// A condition is something wrong with the cluster, or with the user's view of it.
type condition struct {
	name   string
	config brokerlab.Config
	begin  func(c *sampleCluster)
	// sick is set if the cluster itself is unwell, so that a check must not pass.
	sick bool
}

func conditions() []condition {
	deny := func(resource string) func(*sampleCluster) {
		return func(c *sampleCluster) {
			// Reading the rule back may be denied already.
			c.run(strings.Fields("create-acls --deny-principal User:ANONYMOUS --operation all " + resource)...)
			c.Settle()
		}
	}
	return []condition{
		{name: "broker stopped", sick: true, begin: func(c *sampleCluster) { c.check(c.StopBroker(3)) }},
		{name: "broker silent", sick: true, begin: func(c *sampleCluster) { c.check(c.HangBroker(3)) }},
		{name: "coordinator loading", sick: true, begin: func(c *sampleCluster) {
			c.t.Cleanup(c.HoldLoad())
			c.check(c.MoveCoordinator("billing", 2))
			c.check(c.MoveTransactionCoordinator("checkout", 2))
		}},
		{name: "topic denied", begin: deny("--topic audit")},
		{name: "group denied", begin: deny("--group billing")},
		{name: "transactional ids denied", begin: deny("--transactional-id *")},
		{name: "cluster denied", begin: deny("--cluster")},
		{name: "one address", begin: func(c *sampleCluster) {
			c.dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
				return c.Dial(ctx, network, c.Addr(1))
			}
		}},
		{name: "old versions", config: asRelease(kversion.V2_7_0()), begin: func(*sampleCluster) {}},
	}
}

func asRelease(release *kversion.Versions) brokerlab.Config {
	cfg := brokerlab.Config{MaxVersions: map[kmsg.Key]int16{}}
	for _, key := range app.APIKeys() {
		// The lab has no WriteTxnMarkers v0, and no read sends that.
		if version, served := release.LookupMaxKeyVersion(key.Int16()); served && key != kmsg.WriteTxnMarkers {
			cfg.MaxVersions[key] = version
		} else {
			cfg.RemovedAPIs = append(cfg.RemovedAPIs, key)
		}
	}
	return cfg
}

func TestEveryReadHasACase(t *testing.T) {
	for _, command := range commands() {
		covered := slices.ContainsFunc(readCases(), func(r readCase) bool {
			return strings.Fields(r.line)[0] == command.Name
		})
		if !command.Writes() && !command.Offline && !covered && !needsLogin(command) {
			t.Errorf("readCases has no line for %s", command.Name)
		}
	}
}

func TestTheSickClusterMatrix(t *testing.T) {
	blind := blindCells(t)
	for _, cond := range conditions() {
		t.Run(cond.name, func(t *testing.T) {
			cond.config.Brokers = 4 // One can then be drained.
			cond.config.KRaft = cond.config.MaxVersions == nil
			healthy := map[string]answer{}
			onSampleCluster(t, brokerlab.Config{Brokers: 4, KRaft: cond.config.KRaft}, func(c *sampleCluster) {
				for _, read := range readCases() {
					healthy[read.line] = c.answer(read)
				}
			})
			onSampleCluster(t, cond.config, func(c *sampleCluster) {
				cond.begin(c)
				for _, read := range readCases() {
					got := c.answer(read)
					fault := judge(read, cond, healthy[read.line], got)
					switch listed := slices.Contains(blind[cond.name], read.line); {
					case fault != "" && !listed:
						c.t.Errorf("%s: %s\n%.200s", read.line, fault, got.output)
					case fault == "" && listed:
						c.t.Errorf("%s is not blind: take it out of the docs", read.line)
					}
				}
			})
		})
	}
}

// blindCells reads, from the docs, the commands to which Kafka gives no sign under each condition.
func blindCells(t *testing.T) map[string][]string {
	page, err := os.ReadFile("../docs/rights.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## What Kafka hides")
	blind := map[string][]string{}
	for row := range strings.Lines(section) {
		if cells := strings.Split(row, " | "); len(cells) == 3 {
			name := strings.ToLower(strings.TrimPrefix(cells[0], "| "))
			for command := range strings.SplitSeq(strings.ReplaceAll(cells[1], "`", ""), ", ") {
				blind[name] = append(blind[name], command)
			}
		}
	}
	return blind
}

// judge says what is wrong with an answer, or returns "".
func judge(read readCase, cond condition, healthy, got answer) string {
	switch {
	case !healthy.whole && !read.verdict:
		return "even a healthy cluster gives no whole answer"
	case read.verdict && got.allClear && (cond.sick && cond.name != read.unconcerned || !healthy.allClear):
		return "a false all-clear"
	case read.verdict, read.sums && !got.whole:
		return ""
	}
	for _, fact := range got.facts {
		if !slices.Contains(healthy.facts, fact) {
			return "a wrong fact: " + fact
		}
	}
	for _, fact := range healthy.facts {
		if got.whole && !slices.Contains(got.facts, fact) {
			return "it claims to be whole, and lacks: " + fact
		}
	}
	return ""
}

type answer struct {
	output   string
	facts    []string
	whole    bool // nothing in it says that something is missing
	allClear bool // it exits with 0, and has no finding
}

func (c *sampleCluster) answer(read readCase) answer {
	args := strings.Fields(read.line + " --timeout 6s")
	keys := strings.Fields(read.facts)
	if args[0] != "export-metrics" {
		args = append(args, "-o", "json")
	}
	c.stdin = read.stdin
	code, stdout, stderr := c.run(args...)
	a := answer{output: stderr + stdout, whole: code == 0,
		allClear: code == 0 && !strings.Contains(stdout, `"cause":"`)}

	var report struct{ Results []any }
	if json.Unmarshal([]byte(stdout), &report) != nil {
		for line := range strings.Lines(stdout) {
			if name, _, _ := strings.Cut(line, "{"); slices.Contains(keys, name) {
				a.facts = append(a.facts, line)
			}
		}
	}
	a.collect(report.Results, keys, "")
	return a
}

// collect adds a fact for each of the keys in a JSON value. A fact holds those
// before it, here and above, since they say what it is about.
func (a *answer) collect(value any, keys []string, about string) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			a.collect(element, keys, about)
		}
	case map[string]any:
		// A null or a lower bound says for itself that it is not whole.
		lowerBound := value["lag_complete"] == false
		a.whole = a.whole && !lowerBound
		for _, key := range keys {
			switch fact, present := value[key]; {
			case present && fact == nil, key == "lag" && lowerBound:
				a.whole = false
			case present:
				about += fmt.Sprintf(" %s=%v", key, fact)
				a.facts = append(a.facts, about)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !slices.Contains(keys, key) && key != "findings" {
				a.collect(value[key], keys, about)
			}
		}
	}
}
