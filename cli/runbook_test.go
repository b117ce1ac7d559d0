//go:build unix

package cli

import (
	"errors"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/cli/clitest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A runbook is one section of the page, on a lab of its own. Brokers 1 and 4 share a rack.
type runbook struct {
	*sampleCluster
	page   clitest.Runbooks
	blocks []string
}

func TestTheRunbooks(t *testing.T) {
	t.Parallel()
	binary, err := exec.LookPath("kroute") // TestMain has put it on the path.
	if err != nil {
		t.Fatal(err)
	}
	tests := map[string]func(*runbook){
		"Is Kafka all right?":        (*runbook).allRight,
		"A group is behind or stuck": (*runbook).stuck,
		"Replay":                     (*runbook).replay,
		"A hanging transaction":      (*runbook).hanging,
		"Undo a write":               (*runbook).undo,
		"Who may do what":            (*runbook).access,
		"Raise a replication factor": (*runbook).raise,
		"Repair a rack":              (*runbook).repair,
		"A rolling restart":          (*runbook).restart,
		"Decommission a broker":      (*runbook).decommission,
	}
	page := clitest.Runbooks{Page: "../docs/runbooks.md", Binary: binary}
	blocks := page.Blocks(t)
	if headings := slices.Sorted(maps.Keys(blocks)); !slices.Equal(headings, slices.Sorted(maps.Keys(tests))) {
		t.Fatalf("the page's runbooks are %q, and each needs a test", headings)
	}
	for heading, test := range tests {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			r := &runbook{startRunbookLab(t), page, blocks[heading]}
			r.page.Bootstrap = strings.Join(r.Addrs(), ",")
			r.page.Home = t.TempDir()
			test(r)
		})
	}
}

func startRunbookLab(t *testing.T) *sampleCluster {
	lab := labtest.Start(t, brokerlab.Config{
		KRaft: true, Brokers: 4, Controllers: 3, Racks: []string{"a", "b", "c", "a"},
		Settings: map[string]string{
			"super.users": "User:ANONYMOUS", "allow.everyone.if.no.acl.found": "false",
			"offsets.topic.num.partitions":         "3",
			"transaction.state.log.num.partitions": "3", "transaction.partition.verification.enable": "false",
		},
	})
	client, err := admin.Open(resolver.Config{Seeds: lab.Addrs()})
	c := &sampleCluster{&bench{Lab: lab, t: t, ctx: t.Context(), seeds: lab.Addr(1)}, client}
	c.check(err)
	t.Cleanup(client.Close)
	return c
}

// want runs a block that must succeed, and whose output must match.
func (r *runbook) want(block, pattern string, steps clitest.Steps, args ...string) {
	r.t.Helper()
	output, err := r.page.Run(r.t, block, steps, args...)
	if err != nil || !regexp.MustCompile(pattern).MatchString(output) {
		r.t.Fatalf("%v, and the output is to match %q:\n%s", err, pattern, output)
	}
	r.Settle()
}

// billing makes the topic orders, of which the group has yet to read the last six records in partition 1.
func (r *runbook) billing() {
	r.do("create-topics orders --replica-assignment 1:2:3,2:3:4")
	r.produce("orders", 1, nil)
	r.check(r.commit(4))
}

func (r *runbook) commit(offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 1, offset, -1)
	_, err := r.admin.CommitOffsets(r.ctx, "billing", offsets)
	return err
}

func (r *runbook) wantCommit(offset int64) {
	r.t.Helper()
	if commits, err := r.Commits(r.ctx, "billing"); err != nil || commits["orders"][1] != offset {
		r.t.Errorf("billing is at %v, not %d: %v", commits, offset, err)
	}
}

// consumers are the steps of a group that must be at an offset when it starts, and then reads all.
func (r *runbook) consumers(startsAt int64) clitest.Steps {
	return clitest.Steps{
		"stop-consumers": func(string) error { return nil },
		"start-consumers": func(string) error {
			r.wantCommit(startsAt)
			return r.commit(10)
		},
	}
}

func (r *runbook) allRight() {
	r.billing()
	r.want(r.blocks[0], `(?s)Healthy.*billing +Empty +0 +6 `, nil)
}

func (r *runbook) stuck() {
	r.billing()
	r.want(r.blocks[0], `(?s)no-members.*orders/1 offset 4 `, nil)
	r.want(r.blocks[1], "start-consumers", r.consumers(5))
}

func (r *runbook) replay() {
	r.billing()
	r.want(r.blocks[0], "start-consumers", r.consumers(0))
}

func (r *runbook) hanging() {
	r.billing()
	unknown := &kmsg.InitProducerIDResponse{ProducerID: 77}
	r.produce("orders", 1, &openTransaction{id: "forgotten", producer: unknown, age: time.Hour})
	r.want(r.blocks[0], `(?s)To abort: kroute abort-transaction .*aborted`, nil)
	r.want("kroute find-hanging-transactions --max-transaction-timeout 0", "No hanging", nil)
}

func (r *runbook) undo() {
	r.billing()
	r.want("kroute reset-offsets billing --all-topics --to-latest", "To undo", nil)
	r.wantCommit(10)
	r.want(r.blocks[0], "Dry run", nil)
	r.wantCommit(4)
}

func (r *runbook) access() {
	if output, err := r.page.Run(r.t, r.blocks[0], nil); err == nil {
		r.t.Errorf("alice has no rule, and passes:\n%s", output)
	}
	r.want(r.blocks[1], "created", nil)
	r.want(r.blocks[0], `(?s)User:alice.*--topic orders.*--group billing`, nil)
}

// replicas returns those of each partition, sorted.
func (r *runbook) replicas(topic string) (all [][]int32) {
	topics, err := r.admin.ListTopics(r.ctx, topic)
	r.check(err)
	for _, p := range topics[topic].Partitions.Sorted() {
		if len(p.ISR) < len(p.Replicas) {
			r.t.Errorf("partition %d has only %v in sync, of %v", p.Partition, p.ISR, p.Replicas)
		}
		all = append(all, slices.Sorted(slices.Values(p.Replicas)))
	}
	return all
}

func (r *runbook) wantReplicas(topic string, want ...[]int32) {
	r.t.Helper()
	if got := r.replicas(topic); !slices.EqualFunc(got, want, slices.Equal) {
		r.t.Errorf("%s is on %v, not %v", topic, got, want)
	}
}

func (r *runbook) raise() {
	r.do("create-topics orders --replica-assignment 1,4")
	r.want(r.blocks[0], "The throttle was removed", nil)
	r.wantReplicas("orders", []int32{1, 2, 3}, []int32{2, 3, 4})
}

func (r *runbook) repair() {
	r.do("create-topics payments --replica-assignment 1:2:4")
	r.want(r.blocks[0], "The throttle was removed", nil)
	r.wantReplicas("payments", []int32{1, 2, 3})
}

// onNode makes a step of something that is done to a node.
func onNode(do func(id int32) error) func(string) error {
	return func(node string) error {
		id, err := strconv.ParseInt(node, 10, 32)
		return errors.Join(err, do(int32(id)))
	}
}

func (r *runbook) restart() {
	r.do("create-topics orders --partitions 6 --replication-factor 3 --config min.insync.replicas=2")
	var restarted []int32
	steps := clitest.Steps{"restart-node": onNode(func(id int32) error {
		r.replicas("orders") // All must be in sync.
		restarted = append(restarted, id)
		return errors.Join(r.StopBroker(id), r.StartBroker(id))
	})}
	r.want(r.blocks[0], "elected", steps, "1", "2", "3", "4", "1001", "1002", "1003")
	if !slices.Equal(restarted, []int32{1, 2, 3, 4, 1001, 1002, 1003}) {
		r.t.Errorf("it restarted %v", restarted)
	}

	restarted = nil
	output, err := r.page.Run(r.t, r.blocks[0], steps, "7", "1")
	if err == nil || len(restarted) > 0 || !strings.Contains(output, "there is no broker 7") {
		r.t.Errorf("after a node that does not exist, it restarted %v: %v\n%s", restarted, err, output)
	}
}

func (r *runbook) decommission() {
	r.billing()
	r.want(strings.Join(r.blocks, ""), "unregistered", clitest.Steps{"stop-node": onNode(r.StopBroker)})
	r.wantReplicas("orders", []int32{1, 2, 3}, []int32{1, 2, 3})
}
