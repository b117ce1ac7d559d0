package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// A trial sends a burst of requests over some connections, one at a time on each.
const (
	connections = 8
	burst       = 1000
)

type workload string

const (
	metadataLoad workload = "Metadata"     // One topic of eight partitions.
	commitLoad   workload = "OffsetCommit" // One partition.
	produceLoad  workload = "Produce"      // Ten records of 100 bytes, acks=all.
)

// raceLoad puts the same load on each server. It speaks the protocol itself,
// with requests encoded once, so that the cores go to the servers.
func raceLoad(
	ctx context.Context, w workload, replicas int16, budget time.Duration, servers ...*server,
) ([]score, error) {
	var entrants []entrant
	for _, s := range servers {
		callers, err := s.connect(ctx, w, replicas)
		for _, c := range callers {
			defer c.conn.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		entrants = append(entrants, entrant{name: s.name, call: func(ctx context.Context) (outcome, error) {
			var all errgroup.Group
			for _, c := range callers {
				all.Go(func() error { return c.call(ctx, burst/connections) })
			}
			// Each reply is checked as it arrives.
			return outcome{answer: func(d *digest) { d.addf("no errors") }}, all.Wait()
		}})
	}
	return race(ctx, budget, digest{}, entrants...)
}

// connect creates a topic, and for each of its partitions a caller at the right broker.
func (s *server) connect(ctx context.Context, w workload, replicas int16) (callers []*caller, err error) {
	cl, err := s.loader()
	if err != nil {
		return nil, err
	}
	defer cl.Close()
	adm, topic := kadm.NewClient(cl), "load-"+rand.Text()
	if err := s.createTopics(ctx, cl, connections, replicas, topic); err != nil {
		return nil, err
	}
	m, err := adm.Metadata(ctx, topic)
	if err != nil {
		return nil, err
	}
	for p := range int32(connections) {
		broker := m.Topics[topic].Partitions[p].Leader
		var req kmsg.Request
		switch w {
		case metadataLoad:
			req = &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
		case produceLoad:
			req = &kmsg.ProduceRequest{Version: 9, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
				Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p, Records: recordBatch()}}}}}
		case commitLoad:
			group := groupName(int(p))
			req = &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1,
				Topics: []kmsg.OffsetCommitRequestTopic{{
					Topic:      topic,
					Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p, LeaderEpoch: -1}}}}}
			first := kadm.Offsets{topic: {p: {Topic: topic, Partition: p, LeaderEpoch: -1}}}
			if err := adm.CommitAllOffsets(ctx, group, first); err != nil { // It waits for the coordinator to load.
				return callers, err
			}
			broker = adm.FindGroupCoordinators(ctx, group)[group].NodeID
		}
		at := m.Brokers[slices.IndexFunc(m.Brokers, func(b kadm.BrokerDetail) bool { return b.NodeID == broker })]
		conn, err := net.Dial("tcp", net.JoinHostPort(at.Host, fmt.Sprint(at.Port)))
		if err != nil {
			return callers, err
		}
		callers = append(callers, &caller{conn, req})
	}
	return callers, nil
}

type caller struct {
	conn    net.Conn
	request kmsg.Request
}

func (c *caller) call(ctx context.Context, times int) error {
	deadline, _ := ctx.Deadline()
	if err := c.conn.SetDeadline(deadline); err != nil {
		return err
	}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("load")).AppendRequest(nil, c.request, 0)
	replies, buf := bufio.NewReader(c.conn), make([]byte, 4096)
	for i := range times {
		binary.BigEndian.PutUint32(frame[8:], uint32(i)) // The correlation id.
		if _, err := c.conn.Write(frame); err != nil {
			return err
		}
		if _, err := io.ReadFull(replies, buf[:4]); err != nil {
			return err
		}
		reply := buf[:binary.BigEndian.Uint32(buf)]
		_, err := io.ReadFull(replies, reply)
		resp := c.request.ResponseKind()
		const header = 5 // The correlation id, and no tagged fields.
		if err = cmp.Or(err, resp.ReadFrom(reply[header:])); err != nil {
			return err
		}
		if err := kerr.ErrorForCode(errorCode(resp)); err != nil {
			return err
		}
	}
	return nil
}

func errorCode(resp kmsg.Response) int16 {
	switch resp := resp.(type) {
	case *kmsg.ProduceResponse:
		return resp.Topics[0].Partitions[0].ErrorCode
	case *kmsg.OffsetCommitResponse:
		return resp.Topics[0].Partitions[0].ErrorCode
	}
	return resp.(*kmsg.MetadataResponse).Topics[0].ErrorCode
}

func recordBatch() []byte {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 10, LastOffsetDelta: 9}
	for i := range batch.NumRecords {
		record := kmsg.Record{OffsetDelta: i, Value: make([]byte, 100)}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of zero took one byte.
		batch.Records = record.AppendTo(batch.Records)
	}
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}
