package admin

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// The endpoint types of DescribeCluster.
const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

func (h *Handlers) describeCluster(r *api.Request, req *kmsg.DescribeClusterRequest) {
	resp, image := kmsg.NewPtrDescribeClusterResponse(), h.broker.Image()
	defer r.Reply(resp)
	if r.Version > 0 && req.EndpointType != brokerEndpoint {
		code := kerr.UnsupportedEndpointType
		if req.EndpointType == controllerEndpoint {
			code = kerr.MismatchedEndpointType
		}
		err := metadata.Refuse(code, "this is a broker's endpoint, not one of type %d", req.EndpointType)
		resp.ErrorCode, resp.ErrorMessage = metadata.Wire(err)
		return
	}
	resp.ClusterID, resp.ControllerID = image.ClusterID, h.advertisedController(image)
	for _, b := range image.Brokers {
		if !b.Fenced || req.IncludeFencedBrokers {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: nullable(b.Rack), IsFenced: b.Fenced,
			})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = h.clusterOperations(r)
	}
}

// metadataTopic is the name under which Kafka keeps its metadata log.
const metadataTopic = "__cluster_metadata"

// describeQuorum presents every broker as a voter and the controller as their
// leader. A voter stays at the offset and time at which it stopped or hung.
func (h *Handlers) describeQuorum(r *api.Request, req *kmsg.DescribeQuorumRequest) {
	resp, image := kmsg.NewPtrDescribeQuorumResponse(), h.broker.Controller.Image()
	defer r.Reply(resp)
	resp.ErrorCode, resp.ErrorMessage = metadata.Wire(h.checkCluster(r, kmsg.ACLOperationDescribe))
	if resp.ErrorCode != 0 {
		return
	}
	valid := len(req.Topics) == 1 && req.Topics[0].Topic == metadataTopic &&
		len(req.Topics[0].Partitions) == 1 && req.Topics[0].Partitions[0].Partition == 0
	for _, t := range req.Topics {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			partition := kmsg.DescribeQuorumResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code,
			}
			if valid {
				partition, resp.Nodes = quorumOf(image)
			}
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func quorumOf(
	image *metadata.Image,
) (quorum kmsg.DescribeQuorumResponseTopicPartition, nodes []kmsg.DescribeQuorumResponseNode) {
	quorum.LeaderID, quorum.LeaderEpoch, quorum.HighWatermark = image.Controller, image.ControllerEpoch, image.Offset
	for _, b := range image.Brokers {
		offset, seen := image.Offset, time.Now()
		if !b.SilentSince.IsZero() {
			offset, seen = b.SilentOffset, b.SilentSince
		}
		quorum.CurrentVoters = append(quorum.CurrentVoters, kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: b.ID, LogEndOffset: offset, LastFetchTimestamp: seen.UnixMilli(),
			LastCaughtUpTimestamp: seen.UnixMilli(),
		})
		nodes = append(nodes, kmsg.DescribeQuorumResponseNode{
			NodeID: b.ID,
			Listeners: []kmsg.DescribeQuorumResponseNodeListener{{
				Name: "CONTROLLER", Host: b.Host, Port: uint16(b.Port),
			}},
		})
	}
	return quorum, nodes
}

// The upgrade types of UpdateFeatures.
const (
	upgrade         = 1
	unsafeDowngrade = 3
)

func (h *Handlers) updateFeatures(r *api.Request, req *kmsg.UpdateFeaturesRequest) {
	resp := kmsg.NewPtrUpdateFeaturesResponse()
	err := h.checkControllerAndCluster(r, kmsg.ACLOperationAlter)
	var updates []controller.FeatureUpdate
	for _, u := range req.FeatureUpdates {
		downgrade := u.AllowDowngrade
		if r.Version > 0 {
			downgrade = u.UpgradeType != upgrade
			if err == nil && (u.UpgradeType < upgrade || u.UpgradeType > unsafeDowngrade) {
				err = metadata.Refuse(kerr.InvalidUpdateVersion, "unknown upgrade type %d", u.UpgradeType)
			}
		}
		updates = append(updates, controller.FeatureUpdate{
			Name: u.Feature, Level: u.MaxVersionLevel, Downgrade: downgrade,
		})
	}
	h.edit(r, resp, req.ValidateOnly, func(e *controller.Edit) {
		if err == nil {
			err = e.UpdateFeatures(updates)
		}
		if resp.ErrorCode, resp.ErrorMessage = metadata.Wire(err); err == nil {
			for _, u := range updates {
				resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: u.Name})
			}
		}
	})
}
