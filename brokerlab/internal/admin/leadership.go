package admin

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// The election types of ElectLeaders.
const (
	preferredElection = 0
	uncleanElection   = 1
)

func (h *Handlers) electLeaders(r *api.Request, req *kmsg.ElectLeadersRequest) {
	resp, refused := kmsg.NewPtrElectLeadersResponse(), h.checkControllerAndCluster(r, kmsg.ACLOperationAlter)
	if refused == nil && req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		refused = metadata.Refuse(kerr.InvalidRequest, "unknown election type %d", req.ElectionType)
	}
	// A ZooKeeper cluster says NOT_CONTROLLER for each partition, and not at the top.
	if !errors.Is(refused, kerr.NotController) {
		resp.ErrorCode = metadata.Code(refused)
	}
	h.edit(r, resp, false, func(e *controller.Edit) {
		elect := e.ElectPreferred
		if req.ElectionType == uncleanElection {
			elect = e.ElectUnclean
		}
		topics, all := req.Topics, req.Topics == nil && resp.ErrorCode == 0
		if all {
			for _, t := range e.Base().Topics.All() {
				topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: partitionNumbers(t)})
			}
		}
		for _, t := range topics {
			topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				err := refused
				if err == nil {
					err = elect(t.Topic, index)
				}
				if !all || !errors.Is(err, kerr.ElectionNotNeeded) {
					result := kmsg.ElectLeadersResponseTopicPartition{Partition: index}
					result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
					topic.Partitions = append(topic.Partitions, result)
				}
			}
			resp.Topics = append(resp.Topics, topic)
		}
	})
}

func partitionNumbers(t *metadata.Topic) []int32 {
	numbers := make([]int32, len(t.Partitions))
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

func (h *Handlers) alterReassignments(r *api.Request, req *kmsg.AlterPartitionAssignmentsRequest) {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	refused := h.checkControllerAndCluster(r, kmsg.ACLOperationAlter)
	resp.ErrorCode, resp.ErrorMessage = metadata.Wire(refused)
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange || r.Version == 0
	if errors.Is(refused, kerr.NotController) {
		r.Reply(resp)
		return
	}
	h.edit(r, resp, false, func(e *controller.Edit) {
		for _, t := range req.Topics {
			topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				err := refused
				if err == nil && p.Replicas == nil {
					err = e.CancelReassignment(t.Topic, p.Partition)
				} else if err == nil {
					err = e.Reassign(t.Topic, p.Partition, p.Replicas, resp.AllowReplicationFactorChange)
				}
				result := kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition}
				result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
				topic.Partitions = append(topic.Partitions, result)
			}
			resp.Topics = append(resp.Topics, topic)
		}
	})
}

// listReassignments reads the controller's image, not the broker's.
func (h *Handlers) listReassignments(r *api.Request, req *kmsg.ListPartitionReassignmentsRequest) {
	resp, image := kmsg.NewPtrListPartitionReassignmentsResponse(), h.broker.Controller.Image()
	defer r.Reply(resp)
	resp.ErrorCode, resp.ErrorMessage = metadata.Wire(h.checkControllerAndCluster(r, kmsg.ACLOperationDescribe))
	if resp.ErrorCode != 0 {
		return
	}
	list := func(t *metadata.Topic, numbers []int32) {
		var moves []kmsg.ListPartitionReassignmentsResponseTopicPartition
		for _, index := range numbers {
			if p := t.Partition(index); p != nil && p.Reassigning() {
				moves = append(moves, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: index, Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
				})
			}
		}
		if moves != nil {
			resp.Topics = append(resp.Topics, kmsg.ListPartitionReassignmentsResponseTopic{
				Topic: t.Name, Partitions: moves,
			})
		}
	}
	for _, t := range req.Topics {
		list(image.Topics.ByName(t.Topic), t.Partitions)
	}
	if req.Topics == nil {
		for _, t := range image.Topics.All() {
			list(t, partitionNumbers(t))
		}
	}
}
