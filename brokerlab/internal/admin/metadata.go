package admin

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// metadataReply builds one Metadata response from one image.
type metadataReply struct {
	*Handlers
	r     *api.Request
	req   *kmsg.MetadataRequest
	resp  *kmsg.MetadataResponse
	image *metadata.Image
	// allAlive spares the search for offline replicas.
	allAlive bool
	// create lists the missing topics to create.
	create []string
}

func (h *Handlers) metadata(r *api.Request, req *kmsg.MetadataRequest) {
	m := metadataReply{Handlers: h, r: r, req: req, resp: kmsg.NewPtrMetadataResponse(), image: h.broker.Image()}
	byID := slices.ContainsFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool {
		return t.TopicID != metadata.TopicID{}
	})
	unnamed := slices.ContainsFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil })
	if byID && r.Version < 12 || unnamed && !byID {
		m.refuseAll()
		r.Reply(m.resp)
		return
	}
	m.addCluster()
	switch {
	case req.Topics == nil || r.Version == 0 && len(req.Topics) == 0:
		m.addAll()
	case byID:
		m.addByID()
	default:
		m.addByName()
	}
	if len(m.create) == 0 {
		r.Reply(m.resp)
		return
	}
	h.edit(r, m.resp, false, func(e *controller.Edit) {
		for _, name := range m.create {
			_ = e.AutoCreate(name) // as on Kafka, the client learns only that the topic is still unknown
		}
	})
}

func (m *metadataReply) refuseAll() {
	m.resp.ErrorCode = kerr.InvalidRequest.Code
	for _, t := range m.req.Topics {
		if t.Topic == nil {
			t.Topic = new("")
		}
		m.addError(t.Topic, t.TopicID, kerr.InvalidRequest)
	}
}

func (m *metadataReply) addCluster() {
	for _, b := range m.image.Brokers {
		if !b.Fenced {
			m.resp.Brokers = append(m.resp.Brokers, kmsg.MetadataResponseBroker{
				NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: nullable(b.Rack),
			})
		}
	}
	m.allAlive = len(m.resp.Brokers) == len(m.image.Brokers)
	m.resp.ClusterID, m.resp.ControllerID = new(m.image.ClusterID), m.advertisedController(m.image)
	if m.req.IncludeClusterAuthorizedOperations {
		m.resp.AuthorizedOperations = m.clusterOperations(m.r)
	}
}

func (m *metadataReply) addAll() {
	m.resp.Topics = make([]kmsg.MetadataResponseTopic, 0, m.image.Topics.Len())
	for _, t := range m.image.Topics.All() {
		if m.onTopic(m.r, kmsg.ACLOperationDescribe, t.Name) {
			m.addTopic(t)
		}
	}
}

// addByID ignores the topics that are asked for by name, as Kafka does.
func (m *metadataReply) addByID() {
	done := map[metadata.TopicID]bool{{}: true}
	for _, wanted := range m.req.Topics {
		switch t := m.image.Topics.ByID(wanted.TopicID); {
		case done[wanted.TopicID]:
		case t == nil:
			m.addError(nil, wanted.TopicID, kerr.UnknownTopicID)
		case !m.onTopic(m.r, kmsg.ACLOperationDescribe, t.Name):
			m.addError(nil, t.ID, kerr.TopicAuthorizationFailed)
		default:
			m.addTopic(t)
		}
		done[wanted.TopicID] = true
	}
}

func (m *metadataReply) addByName() {
	done := make(map[string]bool, len(m.req.Topics))
	for _, wanted := range m.req.Topics {
		switch t := m.image.Topics.ByName(*wanted.Topic); {
		case done[*wanted.Topic]:
		case !m.onTopic(m.r, kmsg.ACLOperationDescribe, *wanted.Topic):
			m.addError(wanted.Topic, metadata.TopicID{}, kerr.TopicAuthorizationFailed)
		case t == nil:
			m.addError(wanted.Topic, metadata.TopicID{}, m.missing(*wanted.Topic))
		default:
			m.addTopic(t)
		}
		done[*wanted.Topic] = true
	}
}

// missing returns the error for a topic that the image lacks, and queues the
// topic for creation if the client and the broker both want that.
func (m *metadataReply) missing(name string) *kerr.Error {
	create := (m.req.AllowAutoTopicCreation || m.r.Version < 4) && m.config(m.image).Bool("auto.create.topics.enable")
	switch {
	case create && m.checkTopicOrCluster(m.r, kmsg.ACLOperationCreate, name) != nil:
		return kerr.TopicAuthorizationFailed
	case metadata.CheckTopicName(name) != nil:
		return kerr.InvalidTopicException
	case create:
		m.create = append(m.create, name)
	}
	return kerr.UnknownTopicOrPartition
}

func (m *metadataReply) addError(name *string, id metadata.TopicID, code *kerr.Error) {
	m.resp.Topics = append(m.resp.Topics, kmsg.MetadataResponseTopic{
		ErrorCode: code.Code, Topic: name, TopicID: id,
		IsInternal: name != nil && metadata.IsInternal(*name), AuthorizedOperations: operationsNotAsked,
	})
}

// addTopic shares the image's replica lists with the response.
func (m *metadataReply) addTopic(t *metadata.Topic) {
	topic := kmsg.MetadataResponseTopic{
		Topic: new(t.Name), TopicID: t.ID, IsInternal: metadata.IsInternal(t.Name),
		Partitions:           make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions)),
		AuthorizedOperations: operationsNotAsked,
	}
	if m.req.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = m.topicOperations(m.r, t.Name)
	}
	for i, p := range t.Partitions {
		out := &topic.Partitions[i]
		out.Partition = int32(i)
		out.Leader = p.Leader
		out.LeaderEpoch = p.LeaderEpoch
		out.Replicas = p.Replicas
		out.ISR = p.ISR
		if p.Leader == metadata.NoBroker {
			out.ErrorCode = kerr.LeaderNotAvailable.Code
		}
		if !m.allAlive || len(p.Offline) > 0 {
			out.OfflineReplicas = offlineReplicas(m.image, p)
		}
	}
	m.resp.Topics = append(m.resp.Topics, topic)
}

func offlineReplicas(image *metadata.Image, p *metadata.Partition) (offline []int32) {
	for _, id := range p.Replicas {
		if !image.Online(p, id) {
			offline = append(offline, id)
		}
	}
	return offline
}
