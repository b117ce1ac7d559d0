package admin

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (h *Handlers) onTopic(r *api.Request, op kmsg.ACLOperation, topic string) bool {
	return h.broker.Authorize(r.Session, op, kmsg.ACLResourceTypeTopic, topic)
}

func (h *Handlers) onCluster(r *api.Request, op kmsg.ACLOperation) bool {
	return h.broker.Authorize(r.Session, op, kmsg.ACLResourceTypeCluster, api.ClusterResource)
}

func (h *Handlers) checkTopic(r *api.Request, op kmsg.ACLOperation, topic string) error {
	if h.onTopic(r, op, topic) {
		return nil
	}
	return metadata.Refuse(kerr.TopicAuthorizationFailed, "%s lacks %s on the topic", r.Session.Principal, op)
}

// checkTopicOrCluster accepts the operation on either, as creating and deleting do.
func (h *Handlers) checkTopicOrCluster(r *api.Request, op kmsg.ACLOperation, topic string) error {
	if h.onCluster(r, op) {
		return nil
	}
	return h.checkTopic(r, op, topic)
}

func (h *Handlers) checkCluster(r *api.Request, op kmsg.ACLOperation) error {
	if h.onCluster(r, op) {
		return nil
	}
	return metadata.Refuse(kerr.ClusterAuthorizationFailed, "%s lacks %s on the cluster", r.Session.Principal, op)
}

// checkConfigAccess authorizes reading or changing the configs of a resource.
func (h *Handlers) checkConfigAccess(r *api.Request, op kmsg.ACLOperation, resource metadata.Resource) error {
	switch resource.Kind {
	case kmsg.ConfigResourceTypeTopic:
		return h.checkTopic(r, op, resource.Name)
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
		return h.checkCluster(r, op)
	case kmsg.ConfigResourceTypeGroupConfig:
		if h.broker.Authorize(r.Session, op, kmsg.ACLResourceTypeGroup, resource.Name) {
			return nil
		}
		return metadata.Refuse(kerr.GroupAuthorizationFailed, "%s lacks %s on the group", r.Session.Principal, op)
	}
	return metadata.Refuse(kerr.InvalidRequest, "the lab has no config resources of type %d", resource.Kind)
}

// operationsNotAsked fills an authorized-operations field that was not requested.
const operationsNotAsked = math.MinInt32

func (h *Handlers) topicOperations(r *api.Request, topic string) int32 {
	return h.operations(r, kmsg.ACLResourceTypeTopic, topic,
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate,
		kmsg.ACLOperationDelete, kmsg.ACLOperationAlter,
		kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
}

func (h *Handlers) clusterOperations(r *api.Request) int32 {
	if !h.onCluster(r, kmsg.ACLOperationDescribe) {
		return 0
	}
	return h.operations(r, kmsg.ACLResourceTypeCluster, api.ClusterResource,
		kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite)
}

// operations returns a bit for each of ops that the client may perform.
func (h *Handlers) operations(
	r *api.Request, kind kmsg.ACLResourceType, name string, ops ...kmsg.ACLOperation,
) (bits int32) {
	for _, op := range ops {
		if h.broker.Authorize(r.Session, op, kind, name) {
			bits |= 1 << op
		}
	}
	return bits
}
