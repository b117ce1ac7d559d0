package admin

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func (h *Handlers) checkACLAccess(r *api.Request, op kmsg.ACLOperation) error {
	if !metadata.PolicyOf(metadata.StaticConfig(h.broker.Statics)).Enabled {
		return metadata.Refuse(kerr.SecurityDisabled, "the broker has no authorizer")
	}
	return h.checkCluster(r, op)
}

func (h *Handlers) describeACLs(r *api.Request, req *kmsg.DescribeACLsRequest) {
	resp := kmsg.NewPtrDescribeACLsResponse()
	defer r.Reply(resp)
	filter := metadata.ACLFilter{
		Kind: req.ResourceType, Name: req.ResourceName, Pattern: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
	}
	err := cmp.Or(h.checkACLAccess(r, kmsg.ACLOperationDescribe), filter.Check())
	if resp.ErrorCode, resp.ErrorMessage = metadata.Wire(err); err != nil {
		return
	}
	positions := map[metadata.ACL]int{}
	for _, a := range h.broker.Image().ACLs {
		if !filter.Matches(a) {
			continue
		}
		resource := metadata.ACL{Kind: a.Kind, Name: a.Name, Pattern: a.Pattern}
		i, ok := positions[resource]
		if !ok {
			i, positions[resource] = len(resp.Resources), len(resp.Resources)
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			})
		}
		resp.Resources[i].ACLs = append(resp.Resources[i].ACLs,
			kmsg.DescribeACLsResponseResourceACL{
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
	}
}

func (h *Handlers) createACLs(r *api.Request, req *kmsg.CreateACLsRequest) {
	resp, refused := kmsg.NewPtrCreateACLsResponse(), h.checkACLAccess(r, kmsg.ACLOperationAlter)
	resp.Results = make([]kmsg.CreateACLsResponseResult, len(req.Creations))
	h.edit(r, resp, false, func(e *controller.Edit) {
		for i, c := range req.Creations {
			err := refused
			if err == nil {
				err = e.CreateACL(metadata.ACL{
					Kind: c.ResourceType, Name: c.ResourceName, Pattern: c.ResourcePatternType,
					Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
				})
			}
			resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = metadata.Wire(err)
		}
	})
}

func (h *Handlers) deleteACLs(r *api.Request, req *kmsg.DeleteACLsRequest) {
	resp, refused := kmsg.NewPtrDeleteACLsResponse(), h.checkACLAccess(r, kmsg.ACLOperationAlter)
	resp.Results = make([]kmsg.DeleteACLsResponseResult, len(req.Filters))
	h.edit(r, resp, false, func(e *controller.Edit) {
		for i, f := range req.Filters {
			filter := metadata.ACLFilter{
				Kind: f.ResourceType, Name: f.ResourceName, Pattern: f.ResourcePatternType,
				Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
			}
			result := &resp.Results[i]
			result.ErrorCode, result.ErrorMessage = metadata.Wire(cmp.Or(refused, filter.Check()))
			if result.ErrorCode != 0 {
				continue
			}
			for _, a := range e.DeleteACLs(filter) {
				result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
					ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Pattern,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
				})
			}
		}
	})
}
