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
	own, nodes, active := int8(brokerEndpoint), image.Brokers, h.advertisedController(image)
	if h.broker.Voter {
		own, nodes, active = controllerEndpoint, image.Voters, image.Controller
	}
	if resp.ErrorCode, resp.ErrorMessage = metadata.Wire(h.checkEndpoint(r, req, own)); resp.ErrorCode != 0 {
		return
	}
	resp.ClusterID, resp.ControllerID, resp.EndpointType = image.ClusterID, active, own
	for _, b := range nodes {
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

// checkEndpoint refuses a client that expects another kind of node. Only
// administrators may learn of the controllers.
func (h *Handlers) checkEndpoint(r *api.Request, req *kmsg.DescribeClusterRequest, own int8) error {
	if h.broker.Voter {
		if err := h.checkCluster(r, kmsg.ACLOperationAlter); err != nil {
			return err
		}
	}
	wanted, code := req.EndpointType, kerr.UnsupportedEndpointType
	switch {
	case r.Version == 0:
		wanted, code = brokerEndpoint, kerr.InvalidRequest
	case wanted == brokerEndpoint || wanted == controllerEndpoint:
		code = kerr.MismatchedEndpointType
	}
	if wanted == own {
		return nil
	}
	return metadata.Refuse(code, "this endpoint is of type %d, not %d", own, wanted)
}

func (h *Handlers) unregisterBroker(r *api.Request, req *kmsg.UnregisterBrokerRequest) {
	resp := kmsg.NewPtrUnregisterBrokerResponse()
	err := h.checkCluster(r, kmsg.ACLOperationAlter)
	h.edit(r, resp, false, func(e *controller.Edit) {
		if err == nil {
			err = e.Unregister(req.BrokerID)
		}
		resp.ErrorCode, resp.ErrorMessage = metadata.Wire(err)
	})
}

// metadataTopic is the name under which Kafka keeps its metadata log.
const metadataTopic = "__cluster_metadata"

// describeQuorum presents the dedicated controllers as voters and the brokers as
// observers. Without dedicated controllers, every broker is a voter.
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
				partition, resp.Nodes = quorumOf(image), quorumNodes(image)
			}
			topic.Partitions = append(topic.Partitions, partition)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

// quorumRoles returns the nodes that vote and those that only follow the metadata log.
func quorumRoles(image *metadata.Image) (voters, observers []metadata.Broker) {
	if len(image.Voters) == 0 {
		return image.Brokers, nil
	}
	return image.Voters, image.Brokers
}

func quorumOf(image *metadata.Image) kmsg.DescribeQuorumResponseTopicPartition {
	voters, observers := quorumRoles(image)
	return kmsg.DescribeQuorumResponseTopicPartition{
		LeaderID: image.Controller, LeaderEpoch: image.ControllerEpoch, HighWatermark: image.Offset,
		CurrentVoters: fetchStates(image, voters), Observers: fetchStates(image, observers),
	}
}

// fetchStates leaves each node at the offset and time at which it stopped or hung.
func fetchStates(
	image *metadata.Image, nodes []metadata.Broker,
) (states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) {
	for _, node := range nodes {
		offset, seen := image.Offset, time.Now()
		if node.Silent() {
			offset, seen = node.SilentOffset, node.SilentSince
		}
		states = append(states, kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: node.ID, LogEndOffset: offset,
			LastFetchTimestamp: seen.UnixMilli(), LastCaughtUpTimestamp: seen.UnixMilli(),
		})
	}
	return states
}

func quorumNodes(image *metadata.Image) (nodes []kmsg.DescribeQuorumResponseNode) {
	voters, _ := quorumRoles(image)
	for _, v := range voters {
		listener := kmsg.DescribeQuorumResponseNodeListener{Name: "CONTROLLER", Host: v.Host, Port: uint16(v.Port)}
		nodes = append(nodes, kmsg.DescribeQuorumResponseNode{
			NodeID: v.ID, Listeners: []kmsg.DescribeQuorumResponseNodeListener{listener},
		})
	}
	return nodes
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
