package admin

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// maxNewPartitions is the most partitions that Kafka creates for one request.
const maxNewPartitions = 10_000

func checkNewPartitions(count int64) error {
	if count > maxNewPartitions {
		return metadata.Refuse(kerr.PolicyViolation, "one request may create at most %d partitions, not %d",
			maxNewPartitions, count)
	}
	return nil
}

func (h *Handlers) createTopics(r *api.Request, req *kmsg.CreateTopicsRequest) {
	resp, misrouted := kmsg.NewPtrCreateTopicsResponse(), h.checkController(r)
	h.edit(r, resp, req.ValidateOnly, func(e *controller.Edit) {
		excessive := checkNewPartitions(partitionsWanted(req, e.Config().Int("num.partitions")))
		name := func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }
		for wanted, repeated := range distinct(req.Topics, name) {
			result := kmsg.NewCreateTopicsResponseTopic()
			result.Topic = wanted.Topic
			denied := h.checkTopicOrCluster(r, kmsg.ACLOperationCreate, wanted.Topic)
			err := cmp.Or(misrouted, repeated, denied, excessive)
			if err == nil {
				err = h.createTopic(r, e, wanted, &result)
			}
			result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
			resp.Topics = append(resp.Topics, result)
		}
	})
}

func partitionsWanted(req *kmsg.CreateTopicsRequest, byDefault int64) (total int64) {
	for _, t := range req.Topics {
		switch {
		case len(t.ReplicaAssignment) > 0:
			total += int64(len(t.ReplicaAssignment))
		case t.NumPartitions == -1:
			total += byDefault
		default:
			total += int64(max(0, t.NumPartitions))
		}
	}
	return total
}

func (h *Handlers) createTopic(
	r *api.Request, e *controller.Edit, wanted kmsg.CreateTopicsRequestTopic, result *kmsg.CreateTopicsResponseTopic,
) error {
	spec, err := topicSpec(wanted)
	if err != nil {
		return err
	}
	t, err := e.CreateTopic(spec)
	if err != nil {
		return err
	}
	result.TopicID = t.ID
	if !h.onTopic(r, kmsg.ACLOperationDescribeConfigs, t.Name) {
		result.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		return nil
	}
	result.NumPartitions, result.ReplicationFactor = int32(len(t.Partitions)), int16(len(t.Partitions[0].Replicas))
	config := e.Config().Topic(t)
	for _, d := range config.Schema().Defs() {
		value, source, _ := config.Lookup(d.Name)
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: d.Name, Value: &value, Source: int8(source),
		})
	}
	return nil
}

func topicSpec(t kmsg.CreateTopicsRequestTopic) (controller.NewTopic, error) {
	spec := controller.NewTopic{
		Name: t.Topic, Partitions: t.NumPartitions,
		ReplicationFactor: t.ReplicationFactor, Configs: metadata.Settings{},
	}
	if t.Topic == metadataTopic {
		return spec, metadata.Refuse(kerr.InvalidRequest, "the name %s is reserved", metadataTopic)
	}
	for _, c := range t.Configs {
		if c.Value == nil {
			return spec, metadata.Refuse(kerr.InvalidConfig, "config %q has no value", c.Name)
		}
		spec.Configs[c.Name] = *c.Value
	}
	if len(t.ReplicaAssignment) > 0 && (t.NumPartitions != -1 || t.ReplicationFactor != -1) {
		return spec, metadata.Refuse(kerr.InvalidRequest,
			"with a replica assignment, the partition count and replication factor must be -1")
	}
	spec.Assignment = make([][]int32, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(spec.Assignment) || spec.Assignment[a.Partition] != nil {
			return spec, metadata.Refuse(kerr.InvalidReplicaAssignment,
				"the assignment must name each partition from 0 to %d once", len(spec.Assignment)-1)
		}
		spec.Assignment[a.Partition] = a.Replicas
	}
	return spec, nil
}

// topicRef is a topic as DeleteTopics names it.
type topicRef struct {
	name  string
	named bool
	id    metadata.TopicID
}

func (h *Handlers) deleteTopics(r *api.Request, req *kmsg.DeleteTopicsRequest) {
	var refs []topicRef
	for _, name := range req.TopicNames {
		refs = append(refs, topicRef{name: name, named: true})
	}
	for _, t := range req.Topics {
		ref := topicRef{id: t.TopicID}
		if t.Topic != nil {
			ref.name, ref.named = *t.Topic, true
		}
		refs = append(refs, ref)
	}
	resp, refused := kmsg.NewPtrDeleteTopicsResponse(), cmp.Or(h.checkController(r), h.checkDeletionEnabled(r))
	h.edit(r, resp, false, func(e *controller.Edit) {
		// A topic given once by name and once by id is repeated too.
		identity := func(ref topicRef) topicRef {
			if t := e.Base().Topics.ByID(ref.id); t != nil && !ref.named {
				return topicRef{name: t.Name, named: true}
			}
			return ref
		}
		for ref, repeated := range distinct(refs, identity) {
			err := cmp.Or(refused, repeated)
			if err == nil {
				ref, err = h.deleteTopic(r, e, ref)
			}
			result := kmsg.DeleteTopicsResponseTopic{TopicID: ref.id}
			if ref.named {
				result.Topic = &ref.name
			}
			result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
			resp.Topics = append(resp.Topics, result)
		}
	})
}

func (h *Handlers) checkDeletionEnabled(r *api.Request) error {
	if metadata.StaticConfig(h.broker.Statics).Bool("delete.topic.enable") {
		return nil
	}
	code := kerr.TopicDeletionDisabled
	if r.Version < 3 {
		code = kerr.InvalidRequest
	}
	return metadata.Refuse(code, "delete.topic.enable is false")
}

// deleteTopic returns ref with as much filled in as the client may know.
func (h *Handlers) deleteTopic(r *api.Request, e *controller.Edit, ref topicRef) (topicRef, error) {
	if ref.named == (ref.id != metadata.TopicID{}) {
		return ref, metadata.Refuse(kerr.InvalidRequest, "give either the topic's name or its id")
	}
	name := ref.name
	if !ref.named {
		t := e.Base().Topics.ByID(ref.id)
		if t == nil {
			return ref, metadata.Refuse(kerr.UnknownTopicID, "no topic has the id %s", metadata.FormatID(ref.id))
		}
		name = t.Name
	}
	denied := h.checkTopicOrCluster(r, kmsg.ACLOperationDelete, name)
	if denied != nil && !h.onTopic(r, kmsg.ACLOperationDescribe, name) {
		return ref, denied
	}
	if t := e.Base().Topics.ByName(name); t != nil {
		if ref = (topicRef{name, true, t.ID}); denied != nil {
			return ref, denied
		}
	}
	return ref, e.DeleteTopic(name)
}

func (h *Handlers) createPartitions(r *api.Request, req *kmsg.CreatePartitionsRequest) {
	resp, misrouted := kmsg.NewPtrCreatePartitionsResponse(), h.checkController(r)
	h.edit(r, resp, req.ValidateOnly, func(e *controller.Edit) {
		var added int64
		for _, wanted := range req.Topics {
			if t := e.Base().Topics.ByName(wanted.Topic); t != nil {
				added += max(0, int64(wanted.Count)-int64(len(t.Partitions)))
			}
		}
		name := func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }
		for wanted, repeated := range distinct(req.Topics, name) {
			denied := h.checkTopic(r, kmsg.ACLOperationAlter, wanted.Topic)
			err := cmp.Or(misrouted, repeated, denied, checkNewPartitions(added))
			if err == nil {
				err = e.GrowTopic(wanted.Topic, wanted.Count, newAssignment(wanted))
			}
			result := kmsg.CreatePartitionsResponseTopic{Topic: wanted.Topic}
			result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
			resp.Topics = append(resp.Topics, result)
		}
	})
}

// newAssignment keeps a null assignment apart from an empty one.
func newAssignment(t kmsg.CreatePartitionsRequestTopic) [][]int32 {
	if t.Assignment == nil {
		return nil
	}
	assignment := make([][]int32, len(t.Assignment))
	for i, a := range t.Assignment {
		assignment[i] = a.Replicas
	}
	return assignment
}
