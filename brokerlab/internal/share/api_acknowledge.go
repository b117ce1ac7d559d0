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
)

// A call is a request of either API, from a member that may read its group.
type call struct {
	*Manager
	request       *api.Request
	group, member string
	limits        limits
	endpoints     []kmsg.ShareAcknowledgeResponseNodeEndpoint // of the leaders that the response names
}

func (m *Manager) admit(r *api.Request, group, member *string) (*call, error) {
	switch {
	case m.Image().Features[metadata.ShareVersion] == 0:
		return nil, kerr.UnsupportedVersion
	case group == nil:
		return nil, kerr.InvalidRequest
	case !m.Authorize(r.Session, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, *group):
		return nil, kerr.GroupAuthorizationFailed
	case member == nil || !metadata.IsShareMemberID(*member):
		return nil, kerr.InvalidRequest
	}
	return &call{Manager: m, request: r, group: *group, member: *member, limits: m.limitsOf(*group)}, nil
}

// logOf returns this broker's replica of a partition that the client may read. It is nil if there is none here.
func (c *call) logOf(tp topicPartition) (*replica.Partition, error) {
	switch t := c.Image().Topics.ByID(tp.topic); {
	case t == nil:
		return nil, kerr.UnknownTopicID
	case !c.Authorize(c.request.Session, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, t.Name):
		return nil, kerr.TopicAuthorizationFailed
	case t.Partition(tp.index) == nil:
		return nil, kerr.UnknownTopicOrPartition
	}
	return c.Replicas.PartitionOf(tp.topic, tp.index), nil
}

type leaderHint = kmsg.ShareAcknowledgeResponseTopicPartitionCurrentLeader

// redirect returns the leader of a partition that failed with err, if err says that another broker leads.
func (c *call) redirect(tp topicPartition, err error) leaderHint {
	image := c.Image()
	t := image.Topics.ByID(tp.topic)
	p := t.Partition(tp.index)
	if p == nil || err == nil {
		return leaderHint{}
	}
	if p.Leader != c.Broker {
		c.request.Misroute(api.Item{Kind: api.PartitionItem, Name: t.Name, Number: tp.index})
	}
	if !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, kerr.FencedLeaderEpoch) {
		return leaderHint{}
	}
	if b, ok := image.Broker(p.Leader); ok && !b.Fenced {
		c.addEndpoint(b)
	}
	return leaderHint{LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch}
}

func (c *call) addEndpoint(b metadata.Broker) {
	for _, known := range c.endpoints {
		if known.NodeID == b.ID {
			return
		}
	}
	endpoint := kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: b.ID, Host: b.Host, Port: b.Port}
	if b.Rack != "" {
		endpoint.Rack = &b.Rack
	}
	c.endpoints = append(c.endpoints, endpoint)
}

// An acknowledgement is what a request says of one partition, and what came of it.
type acknowledgement struct {
	topicPartition
	acks []ack
	err  error
}

// acknowledge applies the acknowledgements of all partitions at once, and calls done when each has its outcome.
func (c *call) acknowledge(all []*acknowledgement, renewing bool, done func()) {
	stored := api.NewCountdown(done)
	for _, a := range all {
		log, err := c.logOf(a.topicPartition)
		if err == nil {
			err = checkAcks(a.acks, renewing)
		}
		p := c.find(c.group, log)
		switch {
		case err != nil || len(a.acks) == 0:
			a.err = err
		case p == nil:
			a.err = kerr.UnknownTopicOrPartition // Kafka's answer, even where the broker does not lead
		default:
			stored.Add()
			p.change(func(w *window) (changes, error) {
				return w.acknowledge(c.member, a.acks, time.Now(), c.limits)
			}, func(err error) {
				a.err = err
				stored.Finish()
			})
		}
	}
	stored.Finish()
}

func (m *Manager) shareAcknowledge(r *api.Request, req *kmsg.ShareAcknowledgeRequest) {
	c, err := m.admit(r, req.GroupID, req.MemberID)
	if err == nil && req.ShareSessionEpoch == openEpoch {
		err = kerr.InvalidShareSessionEpoch
	}
	var s *session
	if err == nil {
		s, err = m.resumeSession(c.group, c.member, req.ShareSessionEpoch)
	}
	if err != nil {
		r.Reply(&kmsg.ShareAcknowledgeResponse{ErrorCode: metadata.Code(err)})
		return
	}
	var all []*acknowledgement
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			tp := topicPartition{t.TopicID, p.Partition}
			all = append(all, &acknowledgement{topicPartition: tp, acks: p.AcknowledgementBatches})
		}
	}
	c.acknowledge(all, req.IsRenewAck, func() {
		if req.ShareSessionEpoch == closeEpoch {
			m.closeSession(s, func() { c.answerAcknowledgements(all) })
		} else {
			c.answerAcknowledgements(all)
		}
	})
}

func (c *call) answerAcknowledgements(all []*acknowledgement) {
	resp := &kmsg.ShareAcknowledgeResponse{AcquisitionLockTimeoutMillis: int32(c.limits.lock.Milliseconds())}
	// As on Kafka, a partition in which nothing was acknowledged is left out, unless it is refused.
	all = slices.DeleteFunc(all, func(a *acknowledgement) bool { return len(a.acks) == 0 && a.err == nil })
	for i, a := range all {
		if i == 0 || all[i-1].topic != a.topic {
			resp.Topics = append(resp.Topics, kmsg.ShareAcknowledgeResponseTopic{TopicID: a.topic})
		}
		t := &resp.Topics[len(resp.Topics)-1]
		code, message := metadata.Wire(a.err)
		t.Partitions = append(t.Partitions, kmsg.ShareAcknowledgeResponseTopicPartition{
			Partition: a.index, ErrorCode: code, ErrorMessage: message,
			CurrentLeader: c.redirect(a.topicPartition, a.err),
		})
	}
	resp.NodeEndpoints = c.endpoints
	c.request.Reply(resp)
}
