package brokerlab

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// The key types of FindCoordinator.
const (
	groupKey       = 0
	transactionKey = 1
)

// findCoordinator names the leaders in this broker's own metadata, whether or
// not they have loaded. The first look-up only starts the internal topic's creation.
func (b *broker) findCoordinator(r *api.Request, req *kmsg.FindCoordinatorRequest) {
	keys := req.CoordinatorKeys
	if r.Version < 4 {
		keys = []string{req.CoordinatorKey}
	}
	name, resource, denied := metadata.OffsetsTopic, kmsg.ACLResourceTypeGroup, kerr.GroupAuthorizationFailed
	if req.CoordinatorType == transactionKey {
		name = metadata.TransactionsTopic
		resource = kmsg.ACLResourceTypeTransactionalId
		denied = kerr.TransactionalIDAuthorizationFailed
	}
	image, missing := b.image(), false
	topic := image.Topics.ByName(name)
	found := make([]kmsg.FindCoordinatorResponseCoordinator, len(keys))
	for i, key := range keys {
		found[i] = kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: kerr.CoordinatorNotAvailable.Code,
		}
		switch {
		case req.CoordinatorType != groupKey && req.CoordinatorType != transactionKey:
			found[i].ErrorCode = kerr.InvalidRequest.Code
		case !b.authorize(r.Session, kmsg.ACLOperationDescribe, resource, key):
			found[i].ErrorCode = denied.Code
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
		if err := b.lab.createInternalTopic(name); err != nil {
			b.log.Error("cannot create a coordinator's topic", "topic", name, "err", err)
		}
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
