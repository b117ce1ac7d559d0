package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (s *Service) offsetFetch(r *api.Request, req *kmsg.OffsetFetchRequest) {
	asked, topics := req.Groups, &s.Image().Topics
	if r.Version < 8 {
		asked = []kmsg.OffsetFetchRequestGroup{batchedForm(req)}
	}
	groups := make([]kmsg.OffsetFetchResponseGroup, len(asked))
	b := batch{
		size: len(asked), id: func(i int) string { return asked[i].Group }, action: kmsg.ACLOperationDescribe,
		fail: func(i int, err error) {
			code := codeFor(r, asked[i].Group, err)
			if code == kerr.CoordinatorNotAvailable.Code {
				code = kerr.NotCoordinator.Code // older clients retry only this one
			}
			groups[i] = kmsg.OffsetFetchResponseGroup{Group: asked[i].Group, ErrorCode: code}
		},
		done: func() {
			if r.Version < 8 {
				r.Reply(singleForm(req, r.Version, groups[0]))
			} else {
				r.Reply(&kmsg.OffsetFetchResponse{Groups: groups})
			}
		},
	}
	fetch := func(sh *Shard, v view, i int) (err error) {
		groups[i].Group = asked[i].Group
		groups[i].Topics, err = s.fetchVisible(r, topics, sh, v, asked[i])
		return err
	}
	if req.RequireStable {
		s.writeBatch(r, b, func(sh *Shard, i int) ([]Record, error) { return nil, fetch(sh, latest, i) })
	} else {
		s.readBatch(r, b, fetch)
	}
}

// fetchVisible reads one group's offsets. A topic that the client may not see,
// or that has no id to send, gets an error if it was named and is left out if not.
func (s *Service) fetchVisible(
	r *api.Request, topics *metadata.Topics, sh *Shard, v view, req kmsg.OffsetFetchRequestGroup,
) ([]fetchedTopic, error) {
	byID, named := r.Version >= 10, req.Topics != nil
	if byID {
		req.Topics = slices.Clone(req.Topics)
		for i, t := range req.Topics {
			if info := topics.ByID(t.TopicID); info != nil {
				req.Topics[i].Topic = info.Name
			}
		}
	}
	fetched, err := sh.fetchOffsets(v, &req)
	visible := fetched[:0]
	for _, t := range fetched {
		var code int16
		if byID {
			if info := topics.ByName(t.Topic); info != nil {
				t.TopicID = info.ID
			} else {
				code = kerr.UnknownTopicID.Code
			}
		}
		if code == 0 && !s.mayTopic(r, kmsg.ACLOperationDescribe, t.Topic) {
			code = kerr.TopicAuthorizationFailed.Code
		}
		if code != 0 {
			for i, p := range t.Partitions {
				t.Partitions[i] = noOffset(p.Partition, code)
			}
		}
		if code == 0 || named {
			visible = append(visible, t)
		}
	}
	return visible, err
}

// batchedForm restates a request from before v8.
func batchedForm(req *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		g.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	return g
}

// singleForm restates an answer for a client from before v8. Before v2 a
// group's error can only be put on each partition.
func singleForm(
	req *kmsg.OffsetFetchRequest, version int16, g kmsg.OffsetFetchResponseGroup,
) *kmsg.OffsetFetchResponse {
	resp := &kmsg.OffsetFetchResponse{ErrorCode: g.ErrorCode}
	if version < 2 && g.ErrorCode != 0 {
		g.Topics = (*group)(nil).namedOffsets(latest, batchedForm(req).Topics)
	}
	for _, t := range g.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			if g.ErrorCode != 0 {
				p.ErrorCode = g.ErrorCode
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
