package cli

import (
	"hash/crc32"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A sampleCluster is a bench with a little of everything that a command can read
// or write, for the tests that cover every command:
//
//	orders    3 partitions of 3 replicas, with 10 records each; the open transaction "checkout" in partition 0
//	audit     1 partition on broker 3 alone, with 10 records
//	billing   an idle group, at offset 4 in both topics, coordinated by broker 3
//	reports   an idle group, at offset 4 in orders, coordinated by broker 1
//	workers   a group with one member, coordinated by broker 2
//
// The user alice has a password, a quota and a rule. Everyone may do everything.
type sampleCluster struct {
	*bench
	admin *admin.Client
}

func onSampleCluster(t *testing.T, cfg brokerlab.Config, test func(c *sampleCluster)) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	settings := map[string]string{
		"super.users": "User:root", "allow.everyone.if.no.acl.found": "true", "log.dirs": "/a,/b",
		"offsets.topic.num.partitions": "6", "transaction.state.log.num.partitions": "6",
		"group.initial.rebalance.delay.ms": "0", "broker.session.timeout.ms": "3600000",
	}
	maps.Copy(settings, cfg.Settings)
	cfg.Settings = settings
	cfg.InMemory = true
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, cfg)
		client, err := admin.Open(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
		c := &sampleCluster{&bench{Lab: lab, t: t, ctx: t.Context(), seeds: lab.Addr(1)}, client}
		c.check(err)
		t.Cleanup(client.Close)
		c.fill()
		test(c)
	})
}

func (c *sampleCluster) fill() {
	c.stdin = "hunter2"
	c.do("create-acls --allow-principal User:* --operation all --topic * --group * --transactional-id * --cluster",
		"create-acls --allow-principal User:alice --operation read --topic orders",
		"alter-users alice --password-file - --iterations 4096",
		"alter-quotas --user alice --set producer_byte_rate=1000",
		"create-topics orders --replica-assignment 1:2:3,2:3:1,3:1:2 --config retention.ms=86400000",
		"create-topics audit --replica-assignment 3")
	for partition := range int32(3) {
		c.produce("orders", partition, nil)
	}
	c.produce("audit", 0, nil)
	c.do("reset-offsets billing --create --topic orders --topic audit --to-offset 4",
		"reset-offsets reports --create --topic orders --to-offset 4")
	c.check(c.MoveCoordinator("billing", 3))
	c.check(c.MoveCoordinator("reports", 1))
	c.check(c.MoveCoordinator("workers", 2))
	c.join("workers")
	c.produce("orders", 0, c.beginTransaction("checkout"))
	c.check(c.MoveTransactionCoordinator("checkout", 3))
	c.check(c.AwaitReplication(c.ctx))
	c.Settle()
}

// do runs writes that must succeed. Time passes after each, as it does between commands.
func (c *sampleCluster) do(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		if code, _, stderr := c.run(strings.Fields(line + " --yes")...); code != 0 {
			c.t.Fatalf("%s: exit %d\n%s", line, code, stderr)
		}
		time.Sleep(time.Millisecond)
	}
}

func (c *sampleCluster) request(req kmsg.Request, opts ...resolver.Option) kmsg.Response {
	c.t.Helper()
	result, err := c.admin.Resolver().Do(c.ctx, req, opts...)
	c.check(err)
	return result.Response
}

type openTransaction struct {
	id       string
	producer *kmsg.InitProducerIDResponse
	age      time.Duration // of its records
}

func (c *sampleCluster) beginTransaction(id string) *openTransaction {
	start := kmsg.NewPtrInitProducerIDRequest()
	start.TransactionalID = &id
	start.TransactionTimeoutMillis = 900_000
	producer := c.request(start).(*kmsg.InitProducerIDResponse)
	c.request(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "orders", Partitions: []int32{0}}},
	})
	return &openTransaction{id: id, producer: producer}
}

// produce writes ten records. It makes its own batch, because kgo's producer holds
// locks across requests, which would stop the fake clock.
func (c *sampleCluster) produce(topic string, partition int32, in *openTransaction) {
	const count, transactional = 10, 0x10
	now := time.Now().UnixMilli()
	req := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 5000}
	batch := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, NumRecords: count, LastOffsetDelta: count - 1,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	if in != nil {
		req.TransactionID = &in.id
		batch.Attributes, batch.FirstSequence = transactional, 0
		batch.FirstTimestamp -= in.age.Milliseconds()
		batch.MaxTimestamp = batch.FirstTimestamp
		batch.ProducerID, batch.ProducerEpoch = in.producer.ProducerID, in.producer.ProducerEpoch
	}
	for i := range int32(count) {
		record := kmsg.Record{OffsetDelta: i}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	batch.Length = int32(len(raw) - 12)
	batch.CRC = int32(crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{
		{Partition: partition, Records: batch.AppendTo(nil)},
	}}}
	resp := c.request(req, resolver.MaxVersion(11)).(*kmsg.ProduceResponse)
	c.check(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}

// join adds a static member that is no consumer. Joining again replaces it, under another id.
func (c *sampleCluster) join(group string) {
	const halfAnHour = 1_800_000
	joined := c.request(&kmsg.JoinGroupRequest{
		Group: group, InstanceID: new("worker-1"), SessionTimeoutMillis: halfAnHour, RebalanceTimeoutMillis: 1000,
		ProtocolType: "connect", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "default"}},
	}).(*kmsg.JoinGroupResponse)
	c.check(kerr.ErrorForCode(joined.ErrorCode))
	c.request(&kmsg.SyncGroupRequest{
		Group: group, InstanceID: new("worker-1"), MemberID: joined.MemberID, Generation: joined.Generation,
	}, resolver.MaxVersion(4))
}

// needsLogin is true of the commands for delegation tokens, which Kafka refuses to the sample cluster's
// anonymous user. tokens.txtar and package change put them to the same tests.
func needsLogin(command *app.Command) bool { return strings.Contains(command.Name, "-token") }
