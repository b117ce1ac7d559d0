package admin_test

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// deny forbids everyone some operations on resources, and allows them the rest.
func (l *groupLab) deny(resources *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
	l.t.Helper()
	resources.ResourcePatternType(kadm.ACLPatternLiteral)
	allowed := *resources
	_, allowErr := kadm.NewClient(l.others).CreateACLs(l.t.Context(), allowed.Allow("User:*").Operations(kadm.OpAll))
	_, denyErr := kadm.NewClient(l.others).CreateACLs(l.t.Context(), resources.Deny("User:*").Operations(operations...))
	l.must(allowErr, denyErr)
	l.Settle()
}

// describeOnly leaves the user nothing but Describe of what lag needs on a topic.
func (l *groupLab) describeOnly(topic string) {
	l.deny(kadm.NewACLs().Topics(topic), kadm.OpRead, kadm.OpDescribeConfigs)
}

// produceAged writes a record of each age to a partition.
func (l *groupLab) produceAged(topic string, partition int32, ages ...time.Duration) {
	l.t.Helper()
	records := make([]*kgo.Record, len(ages))
	for i, age := range ages {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Key: []byte("k"), Timestamp: time.Now().Add(-age)}
	}
	l.must(l.others.ProduceSync(l.t.Context(), records...).FirstErr())
}

// abort writes records to partition 0 in a transaction that is then aborted.
func (l *groupLab) abort(topic string, count int) {
	l.t.Helper()
	client := l.newKgo(kgo.TransactionalID("aborts"))
	_, _, err := client.ProducerID(l.t.Context())
	l.must(err, client.BeginTransaction())
	l.produce(client, topic, count)
	l.must(client.EndTransaction(l.t.Context(), kgo.TryAbort))
	time.Sleep(time.Second) // for the markers
}

// sample returns the report of the one group that a query finds.
func (l *groupLab) sample(query inspect.LagQuery) diagnose.LagReport {
	l.t.Helper()
	sample, err := inspect.Lag(l.t.Context(), l.client, query)
	if err != nil || len(sample.Reports) != 1 {
		l.t.Fatalf("got %+v, %v", sample.Reports, err)
	}
	return sample.Reports[0]
}

func causesOf(findings []diagnose.Finding) string {
	causes := make([]string, len(findings))
	for i, f := range findings {
		causes[i] = string(f.Cause)
	}
	return strings.Join(causes, " ")
}
