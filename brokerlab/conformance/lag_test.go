package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// A lagSite is one broker with a quick log cleaner, a super user, and a watcher
// who may describe every group and the topics whose names begin with "seen".
type lagSite struct {
	*testing.T
	cluster        *kafka.Cluster
	others         *kadm.Client
	super, watcher *admin.Client
}

func newLagSite(t *testing.T) lagSite {
	c := ownCluster(t, kafka.Config{
		Nodes: 1, Authorizer: true, Listeners: map[string]string{"USERS": "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"log.cleaner.backoff.ms":  "100",
			"sasl.enabled.mechanisms": "PLAIN",
			"listener.name.users.plain.sasl.jaas.config": securityPackage +
				"plain.PlainLoginModule required user_watcher=secret;",
		},
	})
	s := lagSite{T: t, cluster: c, others: newKadm(t, c.Addrs())}
	s.super = admin.New(newResolver(t, resolver.Config{Seeds: c.Addrs()}))
	s.watcher = admin.New(newResolver(t, resolver.Config{
		Seeds: c.ListenerAddrs("USERS"), SASL: plain.Auth{User: "watcher", Pass: "secret"}.AsMechanism(),
	}))
	s.allow(kadm.NewACLs().Topics("seen").Groups("seen", "hidden"), kadm.OpDescribe)
	s.allow(kadm.NewACLs().Topics("seen-compacted"), kadm.OpDescribeConfigs)
	s.must(c.AwaitCoordinators(patientContext(t)))
	return s
}

func (s lagSite) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s lagSite) allow(resources *kadm.ACLBuilder, operation kadm.ACLOperation) {
	resources.ResourcePatternType(kadm.ACLPatternPrefixed).Allow("User:watcher").Operations(operation)
	_, err := s.others.CreateACLs(patientContext(s), resources)
	s.must(err)
}

func (s lagSite) topic(name string, partitions int32, configs map[string]*string) {
	_, err := s.others.CreateTopic(patientContext(s), partitions, 1, configs, name)
	s.must(err, s.cluster.Settle(patientContext(s), name))
}

func (s lagSite) producer(opts ...kgo.Opt) *kgo.Client {
	return newKgo(s, s.cluster.Addrs(), append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

// burst writes 50 records a millisecond apart, and returns the first one's
// timestamp. They share a key if one is given.
func (s lagSite) burst(producer *kgo.Client, topic string, partition int32, age time.Duration, key string) time.Time {
	first := time.Now().Add(-age).Truncate(time.Millisecond)
	records := make([]*kgo.Record, 50)
	for i := range records {
		at := first.Add(time.Duration(i) * time.Millisecond)
		records[i] = &kgo.Record{
			Topic: topic, Partition: partition, Timestamp: at,
			Key: []byte(cmp.Or(key, at.String())), Value: []byte("v"),
		}
	}
	s.must(producer.ProduceSync(patientContext(s), records...).FirstErr())
	return first
}

// transact writes a burst in a transaction, and waits for its marker.
func (s lagSite) transact(producer *kgo.Client, topic string, age time.Duration, how kgo.TransactionEndTry) time.Time {
	s.must(producer.BeginTransaction())
	first := s.burst(producer, topic, 0, age, "")
	s.must(producer.EndTransaction(patientContext(s), how))
	eventually(s, "the marker", func() error {
		ends, endErr := s.others.ListEndOffsets(patientContext(s), topic)
		stable, stableErr := s.others.ListCommittedOffsets(patientContext(s), topic)
		if ends[topic][0].Offset != stable[topic][0].Offset {
			return errors.New("the transaction is open")
		}
		return errors.Join(endErr, stableErr)
	})
	return first
}

// backlogs reads a group by its name and by a pattern, which fetches no record unless it must.
func (s lagSite) backlogs(client *admin.Client, group string) (named, matched *admin.Backlog) {
	s.Helper()
	read := func(query inspect.LagQuery) *admin.Backlog {
		query.Behind = true
		sample, err := inspect.Lag(patientContext(s), client, query)
		s.must(err)
		return sample.Reports[0].Backlog
	}
	return read(inspect.LagQuery{Groups: []string{group}}),
		read(inspect.LagQuery{Pattern: regexp.MustCompile("^" + group + "$")})
}

// wantAge checks that a group's oldest unread record is found to have a timestamp,
// to within 5% if closely is set.
func (s lagSite) wantAge(client *admin.Client, group string, timestamp time.Time, closely bool) {
	s.Helper()
	const slack = 100 * time.Millisecond // for the rest of the burst
	least := time.Since(timestamp) - slack
	named, matched := s.backlogs(client, group)
	most := time.Since(timestamp) + slack
	for _, age := range []admin.Age{named.Age, matched.Age} {
		if _, narrow := age.Estimate(); age.Max < least || age.Min > most || narrow != closely {
			s.Errorf("%s: got %v, and the record is %v to %v old", group, age, least, most)
		}
	}
}

func TestLagAsTimeAndRecords(t *testing.T) {
	site := newLagSite(t)
	for name, test := range map[string]func(lagSite){
		"bursty": lagSite.bursty, "compacted": lagSite.compacted, "transactional": lagSite.transactional,
		"aborted tail": lagSite.abortedTail, "denied topic": lagSite.deniedTopic,
	} {
		t.Run(name, func(t *testing.T) {
			s := site
			s.T = t
			test(s)
		})
	}
}

func (s lagSite) bursty() {
	const topic = "seen-bursty"
	s.topic(topic, 2, map[string]*string{"retention.ms": new("360000000")}) // 100 hours
	producer := s.producer(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var bursts []time.Time
	for _, age := range []time.Duration{90 * time.Hour, 7 * time.Hour, 20 * time.Minute, 15 * time.Second} {
		s.burst(producer, topic, 0, age/2, "")
		bursts = append(bursts, s.burst(producer, topic, 1, age, ""))
	}
	for i, timestamp := range bursts {
		group, offset := fmt.Sprint(topic, i), int64(50*i+25)
		commitPositions(s.T, s.cluster, group, topic, offset, offset)
		s.wantAge(s.super, group, timestamp, true)
		s.wantAge(s.watcher, group, timestamp, true)
	}
	findings, err := inspect.Expiring(patientContext(s), s.super)
	if err != nil || len(findings) != 1 || findings[0].Subject.Name != topic+"0" ||
		!regexp.MustCompile(`in (10h|9h5\dm)\.$`).MatchString(findings[0].Summary) {
		s.Errorf("got %+v, %v", findings, err)
	}
}

func (s lagSite) compacted() {
	const topic = "seen-compacted"
	s.topic(topic, 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("60000"), "min.cleanable.dirty.ratio": new("0"),
	})
	producer := s.producer()
	s.burst(producer, topic, 0, 5*time.Hour, "")
	s.burst(producer, topic, 0, 3*time.Hour, "overwritten")
	afterGap := s.burst(producer, topic, 0, time.Hour, "")
	s.burst(producer, topic, 0, 10*time.Minute, "overwritten")
	s.burst(producer, topic, 0, time.Minute, "")
	eventually(s, "compaction", func() error {
		records, err := s.super.ReadRecords(patientContext(s), admin.RecordQuery{
			Topic: topic, From: admin.FromOffset(70), Count: 1,
		})
		if err == nil && records[0].Offset != 100 {
			return fmt.Errorf("offset %d is still there", records[0].Offset)
		}
		return err
	})
	commitPositions(s.T, s.cluster, topic, topic, 70)
	s.wantAge(s.super, topic, afterGap, true)
	s.wantAge(s.watcher, topic, afterGap, false)

	tail, err := s.super.ReadRecords(patientContext(s), admin.RecordQuery{Topic: topic, Count: 102})
	if err != nil || len(tail) != 102 || tail[0].Offset > 198 {
		s.Errorf("got %d records, %v", len(tail), err)
	}
}

func (s lagSite) transactional() {
	const topic = "seen-transactional"
	s.topic(topic, 1, nil)
	producer := s.producer(kgo.TransactionalID(topic))
	first := s.transact(producer, topic, time.Hour, kgo.TryCommit)
	commitPositions(s.T, s.cluster, topic, topic, 10)
	s.wantAge(s.super, topic, first, true)

	// The group has read every record, and stands before the marker.
	commitPositions(s.T, s.cluster, topic, topic, 50)
	s.wantCaughtUp(topic)
	if named, _ := s.backlogs(s.watcher, topic); named.Age.Min > 0 {
		s.Errorf("without Read, the group is said to be %v behind", named.Age)
	}

	s.transact(producer, topic, 30*time.Minute, kgo.TryAbort)
	s.wantCaughtUp(topic)
	s.wantAge(s.super, topic, s.transact(producer, topic, 10*time.Minute, kgo.TryCommit), true)

	records, err := s.super.ReadRecords(patientContext(s), admin.RecordQuery{Topic: topic, Count: 1000})
	if err != nil || len(records) != 150 {
		s.Fatalf("got %d records, %v", len(records), err)
	}
	for i, r := range records {
		if aborted := i/50 == 1; aborted != (r.Transaction == admin.RecordAborted) || r.Transaction == "" {
			s.Fatalf("offset %d is %q", r.Offset, r.Transaction)
		}
	}
}

func (s lagSite) wantCaughtUp(group string) {
	s.Helper()
	if named, matched := s.backlogs(s.super, group); named.Age.Max > 0 || matched.Age.Max > 0 {
		s.Errorf("a group that has caught up is %v and %v behind", named.Age, matched.Age)
	}
}

// join returns once a member that commits nothing holds the topic.
func (s lagSite) join(group, topic string) {
	newKgo(s, s.cluster.Addrs(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	eventually(s, "the member", func() error {
		groups, err := s.others.DescribeGroups(patientContext(s), group)
		if g := groups[group]; g.State != "Stable" || len(g.AssignedPartitions()) == 0 {
			return errors.Join(err, fmt.Errorf("the group is %s", g.State))
		}
		return nil
	})
}

func (s lagSite) abortedTail() {
	const topic = "seen-aborted"
	s.topic(topic, 1, nil)
	producer := s.producer(kgo.TransactionalID(topic))
	s.transact(producer, topic, time.Minute, kgo.TryAbort)
	commitPositions(s.T, s.cluster, topic, topic, 0)
	s.join(topic, topic)
	thirdSample := func() []diagnose.Finding {
		sampler := inspect.NewLagSampler(s.super, inspect.LagQuery{Groups: []string{topic}, StallAfter: 1})
		var sample inspect.LagSample
		for range 3 {
			var err error
			sample, err = sampler.Sample(patientContext(s))
			s.must(err)
		}
		return sample.Reports[0].Findings
	}
	if findings := thirdSample(); len(findings) > 0 {
		s.Errorf("with nothing to deliver: %+v", findings)
	}
	s.transact(producer, topic, 0, kgo.TryCommit)
	if findings := thirdSample(); len(findings) != 1 || findings[0].Cause != diagnose.CauseStalled {
		s.Errorf("with records to deliver: %+v", findings)
	}
}

func (s lagSite) deniedTopic() {
	const topic, group = "secret", "hidden"
	s.topic(topic, 1, nil)
	produceRecords(s, s.cluster.Addrs(), topic, 1000)
	commitPositions(s.T, s.cluster, group, topic, 40)
	check := func(query inspect.LagQuery, wantCode string) {
		query.Groups = []string{group}
		sample, err := inspect.Lag(patientContext(s), s.watcher, query)
		verdict := sample.CaughtUp(diagnose.LagLimit{MaxLag: 10_000}).Verdict
		if resolver.Code(err) != wantCode || sample.Reports[0].Complete || verdict != diagnose.CannotTell {
			s.Errorf("%+v gives %+v, %v, %v", query, sample.Reports, verdict, err)
		}
	}
	const denied = "TOPIC_AUTHORIZATION_FAILED"
	check(inspect.LagQuery{}, "")
	check(inspect.LagQuery{Topics: kadm.TopicsSet{topic: nil}}, denied)
	s.join(group, topic)
	check(inspect.LagQuery{}, denied)

	s.topic("seen-unreadable", 1, nil)
	produceRecords(s, s.cluster.Addrs(), "seen-unreadable", 1)
	for _, name := range []string{topic, "seen-unreadable"} {
		_, err := s.watcher.ReadRecords(patientContext(s), admin.RecordQuery{Topic: name, Count: 1})
		if resolver.Code(err) != denied || !strings.HasPrefix(err.Error(), name) {
			s.Errorf("reading %s gives %v", name, err)
		}
	}
}
