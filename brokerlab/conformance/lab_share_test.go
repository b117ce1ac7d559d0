package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

func TestJavaShareConsumerOnTheLab(t *testing.T) {
	if !distribution(t).AtLeast(4, 2) {
		t.Skip("share groups need Kafka 4.2")
	}
	l := startGroupLab(t)
	consume := func(values ...string) {
		t.Helper()
		l.must(l.Produce(patientContext(t), "in", brokerlab.Values(values...)...))
		l.must(l.AwaitConsumed(patientContext(t), "g", "in"))
	}
	l.apache("kafka-share-groups --reset-offsets --group g --topic in --to-earliest --execute", `g in 0 0`)
	member, err := distribution(t).Command(t.Context(), kafka.Program{
		Main: "testdata/ShareMember.java", Args: []string{l.bootstrap, "g", "in"},
	})
	l.must(err)
	var out strings.Builder
	member.Stdout, member.Stderr = &out, t.Output()
	l.must(member.Start())
	defer member.Wait()         //nolint:errcheck // for a test that fails early
	defer member.Process.Kill() //nolint:errcheck // it may have ended

	consume("a", "retry")
	l.apache("kafka-share-groups --describe --group g --members --timeout 60000", `/127.0.0.1 .* in:0,1`)
	keeper, err := l.ShareCoordinator("g", "in", 0)
	l.must(err)
	l.must(l.MoveShareCoordinator("g", "in", 0, keeper%3+1))
	in, _ := l.Topic("in")
	l.must(l.MoveLeader("in", 0, in.Partitions[0].Leader%3+1))
	l.moveOn("g")
	consume("b", "stop")
	l.must(member.Wait())
	want := []string{"a#1", "retry#1", "retry#2", "b#1", "stop#1"}
	if !slices.Equal(strings.Fields(out.String()), want) {
		t.Errorf("the consumer got %q, want %q", out.String(), want)
	}

	l.must(l.AwaitMembers(patientContext(t), "g", 0))
	l.apache("kafka-share-groups --describe --group g --timeout 60000", `g in 0 2 0`)
	l.apache("kafka-share-groups --delete-offsets --group g --topic in", `in Successful`)
	l.apache("kafka-share-groups --delete --group g", `was successful`)
}
