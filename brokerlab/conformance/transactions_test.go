package conformance

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
)

// TestHangingTransaction makes a transaction hang as they do in the field: with
// verification off, a producer writes where no coordinator expects it.
func TestHangingTransaction(t *testing.T) {
	c := ownCluster(t, kafka.Config{
		Nodes: 1, Properties: map[string]string{"transaction.partition.verification.enable": "false"},
	})
	topic := newTopic(t, c, 1, 1)
	produceRecords(t, c.Addrs(), topic, 3)

	const producerID = 987654
	written := time.Now().Add(-time.Hour).UnixMilli()
	record := kmsg.Record{Length: 6}
	batch := kmsg.RecordBatch{
		Magic: 2, Attributes: 0x10, FirstTimestamp: written, MaxTimestamp: written,
		ProducerID: producerID, NumRecords: 1, Records: record.AppendTo(nil),
	}
	raw := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(raw)-12), int32(crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	result, err := newResolver(t, resolver.Config{Seeds: c.Addrs()}).Do(patientContext(t), &kmsg.ProduceRequest{
		TransactionID: new("forgotten"), Acks: -1, TimeoutMillis: 30000,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}},
		}},
	}, resolver.MaxVersion(11))
	if err == nil {
		err = kerr.ErrorForCode(result.Response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		t.Fatal(err)
	}

	type hanging struct {
		ProducerID int64 `json:"producer_id"`
		Start      int64 `json:"transaction_start_offset"`
	}
	find := func() []hanging {
		report := decodeReport[hanging](t,
			runKroute(t, "find-hanging-transactions", "-b", c.Bootstrap(), "-o", "json", "--timeout", "1m"))
		if !report.Complete {
			t.Fatalf("incomplete: %+v", report)
		}
		return report.Results
	}
	found := find()
	if len(found) != 1 || found[0] != (hanging{producerID, 3}) {
		t.Fatalf("kroute found %+v", found)
	}
	out, err := c.Tool(patientContext(t), "kafka-transactions",
		"--bootstrap-server", c.Bootstrap(), "find-hanging", "--topic", topic)
	row := regexp.MustCompile(fmt.Sprintf(`%s\s+0\s+%d\s+0\s+-1\s+3\s`, topic, producerID))
	if err != nil || !row.MatchString(out) {
		t.Fatalf("Apache's tool found something else: %v\n%s", err, out)
	}

	abort := runKroute(t, "abort-transaction", topic+":0", "--start-offset",
		strconv.FormatInt(found[0].Start, 10), "--yes", "-b", c.Bootstrap(), "--timeout", "1m")
	if abort.Exit != 0 {
		t.Fatalf("%+v", abort)
	}
	if found := find(); len(found) > 0 {
		t.Errorf("after the abort, kroute found %+v", found)
	}
	adm := newKadm(t, c.Addrs())
	eventually(t, "the last stable offset passes the marker", func() error {
		stable, err := adm.ListCommittedOffsets(patientContext(t), topic)
		if err != nil || stable[topic][0].Offset != 5 {
			return fmt.Errorf("it is %d: %w", stable[topic][0].Offset, err)
		}
		return nil
	})
}
