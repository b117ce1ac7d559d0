package conformance

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// A groupLab is a lab with topics in and out, of two partitions each.
type groupLab struct {
	*brokerlab.Lab
	t         *testing.T
	bootstrap string
}

func startGroupLab(t *testing.T) groupLab {
	lab := labtest.Start(t, brokerlab.Config{
		KRaft: true, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"},
	})
	l := groupLab{lab, t, strings.Join(lab.Addrs(), ",")}
	l.must(lab.CreateTopic("in", 2, 3, nil))
	l.must(lab.CreateTopic("out", 2, 3, nil))
	return l
}

func (l groupLab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l groupLab) send(values ...string) {
	cl := newKgo(l.t, l.Addrs(), kgo.DefaultProduceTopic("in"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	for _, value := range values {
		l.must(cl.ProduceSync(patientContext(l.t), kgo.StringRecord(value)).FirstErr())
	}
}

// awaitCommitted waits until a group's offsets add up to total.
func (l groupLab) awaitCommitted(group string, total int64) {
	l.t.Helper()
	adm := newKadm(l.t, l.Addrs())
	eventually(l.t, "the commits of "+group, func() error {
		offsets, err := adm.FetchOffsets(l.t.Context(), group)
		var sum int64
		for _, o := range offsets.Sorted() {
			sum += o.At
		}
		if err == nil && sum != total {
			err = fmt.Errorf("they add up to %d, not %d", sum, total)
		}
		return err
	})
}

// moveOn gives a group, and the transactional id of the same name, other coordinators.
func (l groupLab) moveOn(id string) {
	group, err := l.Coordinator(id)
	l.must(err)
	transaction, err := l.TransactionCoordinator(id)
	l.must(err)
	l.must(l.MoveCoordinator(id, group%3+1))
	l.must(l.MoveTransactionCoordinator(id, transaction%3+1))
}

// apache runs one of Apache's tools, and wants its output to match each
// pattern once every run of white space is one blank.
func (l groupLab) apache(command string, patterns ...string) {
	l.t.Helper()
	words := strings.Fields(command)
	out, err := distribution(l.t).Tool(patientContext(l.t), words[0],
		append([]string{"--bootstrap-server", l.bootstrap}, words[1:]...)...)
	l.must(err)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(out), " ")) {
			l.t.Errorf("%s: no match for %q in:\n%s", command, pattern, out)
		}
	}
}

func TestKcatGroupResumesOnAnotherCoordinator(t *testing.T) {
	l := startGroupLab(t)
	for i, values := range [][]string{{"a", "b"}, {"c", "d"}} {
		l.send(values...)
		out, err := exec.CommandContext(patientContext(t), "kcat", "-b", l.bootstrap,
			"-X", "auto.offset.reset=earliest", "-c", "2", "-q", "-G", "g", "in").Output()
		if got := slices.Sorted(strings.FieldsSeq(string(out))); err != nil || !slices.Equal(got, values) {
			t.Fatalf("kcat read %q, %v; want %q", got, err, values)
		}
		l.awaitCommitted("g", int64(2*i+2))
		l.moveOn("g")
	}
}

func TestJavaGroupMemberOnTheLab(t *testing.T) {
	for protocol, assignor := range map[string]string{"classic": "range", "consumer": "uniform"} {
		t.Run(protocol, func(t *testing.T) {
			l := startGroupLab(t)
			l.send("a", "b")
			member, err := distribution(t).Command(t.Context(), kafka.Program{
				Main: "testdata/GroupMember.java", Args: []string{l.bootstrap, protocol, "g", "in", "out"},
			})
			l.must(err)
			member.Stderr = t.Output()
			l.must(member.Start())
			defer member.Wait()         //nolint:errcheck // for a test that fails early
			defer member.Process.Kill() //nolint:errcheck // it may have ended

			l.awaitCommitted("g", 2)
			l.moveOn("g")
			l.send("c", "d")
			l.awaitCommitted("g", 4)
			l.apache("kafka-consumer-groups --describe --group g --state --timeout 60000",
				`g \S+ \(\d\) `+assignor+` Stable 1`)
			l.send("stop")
			l.awaitCommitted("g", 5)
			l.must(member.Wait())

			var copied []string
			reader := newKgo(t, l.Addrs(), kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			ctx := patientContext(t)
			for len(copied) < 5 && ctx.Err() == nil {
				reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { copied = append(copied, string(r.Value)) })
			}
			if slices.Sort(copied); !slices.Equal(copied, []string{"a", "b", "c", "d", "stop"}) {
				t.Errorf("copied %q", copied)
			}
		})
	}
}

func TestApacheGroupCommandsOnTheLab(t *testing.T) {
	l := startGroupLab(t)
	l.send("a", "b", "c", "d")
	const tool = "kafka-consumer-groups --timeout 60000 "
	l.apache(tool+"--reset-offsets --group g --topic in --to-offset 1 --execute", "g in 0 1", "g in 1 1")
	l.awaitCommitted("g", 2)
	l.apache(tool+"--describe --all-groups", "g in 0 1 2 1 -", "g in 1 1 2 1 -")
	l.apache(tool+"--delete-offsets --group g --topic in:0", "in 0 Successful")
	l.awaitCommitted("g", 1)
	l.apache(tool+"--delete --group g", "was successful")
	l.awaitCommitted("g", 0)
}

func TestApacheTransactionCommandsOnTheLab(t *testing.T) {
	l := startGroupLab(t)
	producer := newKgo(t, l.Addrs(), kgo.TransactionalID("open"),
		kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	l.must(producer.BeginTransaction())
	l.must(producer.ProduceSync(patientContext(t), &kgo.Record{Topic: "in"}).FirstErr())
	id, _, err := producer.ProducerID(t.Context())
	l.must(err)

	l.apache("kafka-transactions list", fmt.Sprintf(`open \d %d Ongoing`, id))
	l.apache("kafka-transactions describe --transactional-id open",
		fmt.Sprintf(`\d open %d 0 Ongoing 600000 \d+ \d+ in-0`, id))
	l.apache("kafka-transactions abort --topic in --partition 0 --start-offset 0")
	stable, err := newKadm(t, l.Addrs()).ListCommittedOffsets(patientContext(t), "in")
	if err != nil || stable["in"][0].Offset != 2 {
		t.Errorf("after the abort, the last stable offset is %+v, %v", stable["in"][0], err)
	}
}
