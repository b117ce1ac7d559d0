package brokerlab

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// The key types of FindCoordinator.
const (
	groupKey       = 0
	transactionKey = 1
	shareKey       = 2 // from version 6
)

// findCoordinator names the leaders in this broker's own metadata, whether or
// not they have loaded. The first look-up only starts the internal topic's creation.
func (b *broker) findCoordinator(r *api.Request, req *kmsg.FindCoordinatorRequest) {
	keys := req.CoordinatorKeys
	if r.Version < 4 {
		keys = []string{req.CoordinatorKey}
	}
	name, check := b.keysOf(r, req.CoordinatorType)
	image, missing := b.image(), false
	topic := image.Topics.ByName(name)
	found := make([]kmsg.FindCoordinatorResponseCoordinator, len(keys))
	for i, key := range keys {
		found[i] = kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: kerr.CoordinatorNotAvailable.Code,
		}
		switch err := check(key); {
		case err != nil:
			found[i].ErrorCode = err.Code
		case topic == nil:
			missing = true
		default:
			if leader, ok := image.Broker(topic.Partitions[partitionOf(topic, key)].Leader); ok && !leader.Fenced {
				found[i] = kmsg.FindCoordinatorResponseCoordinator{
					Key: key, NodeID: leader.ID, Host: leader.Host, Port: leader.Port,
				}
			}
		}
	}
	if missing {
		b.createCoordinatorTopic(name)
	}
	resp := &kmsg.FindCoordinatorResponse{Coordinators: found}
	if r.Version < 4 {
		resp.ErrorCode = found[0].ErrorCode
		resp.NodeID = found[0].NodeID
		resp.Host = found[0].Host
		resp.Port = found[0].Port
	}
	r.Reply(resp)
}

// keysOf returns the internal topic for a type of key, and a check of whether the client may look a key up.
func (b *broker) keysOf(r *api.Request, keyType int8) (topic string, check func(key string) *kerr.Error) {
	needs := func(resource kmsg.ACLResourceType, denied *kerr.Error) func(string) *kerr.Error {
		return func(key string) *kerr.Error {
			if !b.authorize(r.Session, kmsg.ACLOperationDescribe, resource, key) {
				return denied
			}
			return nil
		}
	}
	switch {
	case keyType == groupKey:
		return metadata.OffsetsTopic, needs(kmsg.ACLResourceTypeGroup, kerr.GroupAuthorizationFailed)
	case keyType == transactionKey:
		return metadata.TransactionsTopic,
			needs(kmsg.ACLResourceTypeTransactionalId, kerr.TransactionalIDAuthorizationFailed)
	case keyType != shareKey || r.Version < 6:
		return "", func(string) *kerr.Error { return kerr.InvalidRequest }
	}
	return metadata.ShareStateTopic, func(key string) *kerr.Error {
		if !b.authorize(r.Session, kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, api.ClusterResource) {
			return kerr.ClusterAuthorizationFailed
		}
		if _, ok := sharestate.ParseKey(key); !ok {
			return kerr.InvalidRequest
		}
		return nil
	}
}

func (b *broker) createCoordinatorTopic(name string) {
	if err := b.lab.createInternalTopic(name); err != nil {
		b.log.Error("cannot create a coordinator's topic", "topic", name, "err", err)
	}
}

func partitionOf(topic *metadata.Topic, id string) int32 {
	return coordinator.PartitionFor(id, int32(len(topic.Partitions)))
}

// createInternalTopic does nothing if the topic exists.
func (l *Lab) createInternalTopic(name string) (err error) {
	if l.ctl.Image().Topics.ByName(name) != nil {
		return nil
	}
	l.ctl.Commit(func(e *controller.Edit) { err = e.AutoCreate(name) })
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}
