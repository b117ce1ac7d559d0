package share

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/replica"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// recordLimitMode is the acquire mode in which a fetch gets no more records than it asks for.
const recordLimitMode = 1

// A fetch is one ShareFetch. Its acknowledgements are stored first, and then it waits for records.
type fetch struct {
	*call
	body      *kmsg.ShareFetchRequest
	session   *session
	isolation replica.Isolation
	maxBytes  int
	reads     []read
	answers   map[topicPartition]*fetchAnswer
}

// A read is one partition of the session. It has a window or an error.
type read struct {
	topicPartition
	partition *partition
	err       error
}

type fetchAnswer = kmsg.ShareFetchResponseTopicPartition

func (m *Manager) shareFetch(r *api.Request, req *kmsg.ShareFetchRequest) {
	named, acknowledged := partitionsOf(req)
	c, err := m.admit(r, req.GroupID, req.MemberID)
	f := &fetch{call: c, body: req, answers: map[topicPartition]*fetchAnswer{}}
	if err == nil {
		err = f.enterSession(len(acknowledged) > 0)
	}
	refuse := func() { r.Reply(&kmsg.ShareFetchResponse{ErrorCode: metadata.Code(err)}) }
	if errors.Is(err, kerr.ShareSessionLimitReached) { // the wait keeps the client from asking again at once
		m.Replicas.Fetches.Park([]replica.ID{{}}, f.maxWait(), func() bool { return false }, refuse)
		return
	}
	if err != nil {
		refuse()
		return
	}
	if req.ShareSessionEpoch != closeEpoch {
		f.plan(named)
	}
	c.acknowledge(acknowledged, req.IsRenewAck, func() {
		for _, a := range acknowledged {
			answer := f.answerFor(a.topicPartition)
			answer.AcknowledgeErrorCode, answer.AcknowledgeErrorMessage = metadata.Wire(a.err)
		}
		if req.ShareSessionEpoch == closeEpoch {
			m.closeSession(f.session, f.reply)
		} else {
			f.wait()
		}
	})
}

// partitionsOf returns the partitions that a request names. If it acknowledges
// anything, each of them gets an outcome for its acknowledgements.
func partitionsOf(req *kmsg.ShareFetchRequest) (named []topicPartition, acknowledged []*acknowledgement) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			a := &acknowledgement{topicPartition: topicPartition{t.TopicID, p.Partition}}
			for _, b := range p.AcknowledgementBatches {
				a.acks = append(a.acks, ack(b))
			}
			named, acknowledged = append(named, a.topicPartition), append(acknowledged, a)
		}
	}
	if !slices.ContainsFunc(acknowledged, func(a *acknowledgement) bool { return len(a.acks) > 0 }) {
		return named, nil
	}
	return named, acknowledged
}

func (f *fetch) maxWait() time.Duration {
	return time.Duration(f.body.MaxWaitMillis) * time.Millisecond
}

func (f *fetch) enterSession(acknowledges bool) (err error) {
	req := f.body
	wantsRecords := req.MaxBytes != 0 || req.MinBytes != 0 || req.MaxRecords != 0 || req.MaxWaitMillis != 0
	switch {
	case req.IsRenewAck && wantsRecords, req.ShareSessionEpoch == openEpoch && acknowledges:
		return kerr.InvalidRequest
	case req.ShareSessionEpoch != openEpoch:
		f.session, err = f.resumeSession(f.group, f.member, req.ShareSessionEpoch)
		return err
	}
	m := f.Manager
	s, err := m.openSession(f.group, f.member)
	if err == nil {
		f.session = s
		f.request.Session.OnClose(func() { m.closeSession(s, func() {}) })
	}
	return err
}

// plan updates the session, and finds the window of each partition in it.
func (f *fetch) plan(named []topicPartition) {
	var forgotten []topicPartition
	for _, t := range f.body.ForgottenTopicsData {
		for _, index := range t.Partitions {
			forgotten = append(forgotten, topicPartition{t.TopicID, index})
		}
	}
	all := f.updateSession(f.session, f.body.ShareSessionEpoch, named, forgotten)
	if f.body.MaxRecords <= 0 || f.body.MaxBytes <= 0 {
		return
	}
	f.maxBytes = int(min(int64(f.body.MaxBytes), f.BrokerConfig().Int("fetch.max.bytes")))
	if f.GroupConfig(f.group).String("share.isolation.level") == "read_committed" {
		f.isolation = replica.ReadCommitted
	}
	for _, tp := range all {
		rd := read{topicPartition: tp}
		log, err := f.logOf(tp)
		if rd.err = err; err == nil {
			rd.partition, rd.err = f.open(sharestate.Key{Group: f.group, Topic: tp.topic, Partition: tp.index}, log)
		}
		f.reads = append(f.reads, rd)
	}
}

// wait parks the fetch. As on Kafka, a partition that has failed already does not cut the wait short.
func (f *fetch) wait() {
	var keys []replica.ID
	for _, rd := range f.reads {
		if rd.err == nil {
			keys = append(keys, rd.partition.log.ID())
		}
	}
	if len(keys) == 0 || f.maxWait() <= 0 {
		f.complete()
		return
	}
	f.Replicas.Fetches.Park(keys, f.maxWait(), f.ready, f.complete)
}

func (f *fetch) ready() bool {
	if f.checkSession(f.session, f.body.ShareSessionEpoch) != nil {
		return true
	}
	missing := min(int(f.body.MinBytes), f.maxBytes)
	for _, rd := range f.reads {
		if rd.err != nil {
			continue
		}
		bytes, urgent := rd.partition.available(f, max(missing, 1))
		missing -= bytes
		if urgent || missing <= 0 {
			return true
		}
	}
	return false
}

// complete acquires the records that there are, and answers.
func (f *fetch) complete() {
	if err := f.checkSession(f.session, f.body.ShareSessionEpoch); err != nil {
		f.request.Reply(&kmsg.ShareFetchResponse{ErrorCode: metadata.Code(err)})
		return
	}
	c := claim{
		limits: f.limits, member: f.member, now: time.Now(), records: int64(f.body.MaxRecords),
		exact: f.body.ShareAcquireMode == recordLimitMode, runSize: int64(f.body.BatchSize),
	}
	budget := f.maxBytes
	for _, rd := range f.reads {
		var data []byte
		var acquired []sharestate.Batch
		if rd.err == nil && c.records > 0 {
			data, acquired, rd.err = rd.partition.acquire(f, c, budget, budget == f.maxBytes)
		}
		budget -= len(data)
		c.records -= countOf(acquired)
		if !f.mustAnswer(f.session, rd.topicPartition, rd.err != nil) && len(acquired) == 0 {
			continue
		}
		answer := f.answerFor(rd.topicPartition)
		answer.ErrorCode, answer.ErrorMessage = metadata.Wire(rd.err)
		answer.CurrentLeader = kmsg.ShareFetchResponseTopicPartitionCurrentLeader(f.redirect(rd.topicPartition, rd.err))
		for _, b := range acquired {
			answer.Records = data
			answer.AcquiredRecords = append(answer.AcquiredRecords, kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{
				FirstOffset: b.First, LastOffset: b.Last, DeliveryCount: b.Deliveries,
			})
		}
	}
	f.reply()
}

func (f *fetch) answerFor(tp topicPartition) *fetchAnswer {
	if f.answers[tp] == nil {
		f.answers[tp] = &fetchAnswer{Partition: tp.index, Records: []byte{}} // Java cannot read null here
	}
	return f.answers[tp]
}

func (f *fetch) reply() {
	resp := &kmsg.ShareFetchResponse{AcquisitionLockTimeoutMillis: int32(f.limits.lock.Milliseconds())}
	byTopic := map[metadata.TopicID][]fetchAnswer{}
	for tp, answer := range f.answers {
		byTopic[tp.topic] = append(byTopic[tp.topic], *answer)
	}
	for topic, answers := range byTopic {
		slices.SortFunc(answers, func(a, b fetchAnswer) int { return int(a.Partition) - int(b.Partition) })
		resp.Topics = append(resp.Topics, kmsg.ShareFetchResponseTopic{TopicID: topic, Partitions: answers})
	}
	for _, endpoint := range f.endpoints {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint(endpoint))
	}
	f.request.Reply(resp)
}
