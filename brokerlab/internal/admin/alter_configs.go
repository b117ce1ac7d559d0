package admin

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// alteration is what either config-changing API asks for one resource.
type alteration struct {
	resource metadata.Resource
	changes  []controller.ConfigChange
	// malformed is the first fault in the changes themselves.
	malformed error
}

func (a *alteration) add(name string, op kmsg.IncrementalAlterConfigOp, value *string) {
	change := controller.ConfigChange{Name: name, Op: op}
	if value != nil {
		change.Value = *value
	} else if op != kmsg.IncrementalAlterConfigOpDelete {
		a.malformed = metadata.Refuse(kerr.InvalidRequest, "config %q has no value", name)
	}
	a.changes = append(a.changes, change)
}

// checkAlterations returns what the broker itself has against each alteration.
func (h *Handlers) checkAlterations(r *api.Request, alterations []alteration) []error {
	repeated := map[metadata.Resource]error{}
	for a, err := range distinct(alterations, func(a alteration) metadata.Resource { return a.resource }) {
		repeated[a.resource] = err
	}
	errs := make([]error, len(alterations))
	for i, a := range alterations {
		for change, err := range distinct(a.changes, func(c controller.ConfigChange) string { return c.Name }) {
			if err != nil {
				a.malformed = metadata.Refuse(kerr.InvalidRequest, "config %q is named twice", change.Name)
			}
		}
		var misrouted error
		// A controller changes the configs of any broker, but only its own loggers.
		if !h.broker.Voter || a.resource.Kind == kmsg.ConfigResourceTypeBrokerLogger {
			misrouted = h.checkOwnBroker(r, a.resource)
		}
		errs[i] = cmp.Or(repeated[a.resource], a.malformed, misrouted,
			h.checkConfigAccess(r, kmsg.ACLOperationAlterConfigs, a.resource), h.checkCordon(a))
	}
	return errs
}

// checkCordon refuses to cordon a directory that this broker does not have.
func (h *Handlers) checkCordon(a alteration) error {
	for _, change := range a.changes {
		adds := change.Op == kmsg.IncrementalAlterConfigOpSet || change.Op == kmsg.IncrementalAlterConfigOpAppend
		if !adds || change.Name != metadata.CordonedDirs || a.resource.Kind != kmsg.ConfigResourceTypeBroker {
			continue
		}
		if a.resource.Name == "" {
			return metadata.Refuse(kerr.InvalidRequest, "%s is set for one broker at a time", change.Name)
		}
		if h.broker.Voter {
			// A controller does not know the broker's directories, so it can only lift a cordon.
			cordoned := h.broker.Image().Overrides[a.resource][change.Name]
			if metadata.Subtract(change.Value, cordoned) != "" {
				return metadata.Refuse(kerr.InvalidConfig, "only the broker itself can add to its %s", change.Name)
			}
		} else if err := metadata.CheckCordon(h.broker.Statics, change.Value); err != nil {
			return metadata.Refuse(kerr.InvalidRequest, "%v", err)
		}
	}
	return nil
}

// alterConfigs replaces all of a resource's configs: those not named are reset.
func (h *Handlers) alterConfigs(r *api.Request, req *kmsg.AlterConfigsRequest) {
	alterations := make([]alteration, len(req.Resources))
	for i, wanted := range req.Resources {
		a := &alterations[i]
		a.resource = metadata.Resource{Kind: wanted.ResourceType, Name: wanted.ResourceName}
		for _, c := range wanted.Configs {
			a.add(c.Name, kmsg.IncrementalAlterConfigOpSet, c.Value)
		}
		if a.resource.Kind == kmsg.ConfigResourceTypeBrokerLogger {
			a.malformed = metadata.Refuse(kerr.InvalidRequest, "loggers are changed with IncrementalAlterConfigs")
		}
	}
	resp, errs := kmsg.NewPtrAlterConfigsResponse(), h.checkAlterations(r, alterations)
	h.edit(r, resp, req.ValidateOnly, func(e *controller.Edit) {
		for i, a := range alterations {
			if errs[i] == nil {
				settings := metadata.Settings{}
				for _, change := range a.changes {
					settings[change.Name] = change.Value
				}
				errs[i] = e.ReplaceConfigs(a.resource, settings)
			}
			result := kmsg.AlterConfigsResponseResource{ResourceType: a.resource.Kind, ResourceName: a.resource.Name}
			result.ErrorCode, result.ErrorMessage = metadata.Wire(errs[i])
			resp.Resources = append(resp.Resources, result)
		}
	})
}

func (h *Handlers) incrementalAlterConfigs(r *api.Request, req *kmsg.IncrementalAlterConfigsRequest) {
	alterations := make([]alteration, len(req.Resources))
	for i, wanted := range req.Resources {
		alterations[i].resource = metadata.Resource{Kind: wanted.ResourceType, Name: wanted.ResourceName}
		for _, c := range wanted.Configs {
			alterations[i].add(c.Name, c.Op, c.Value)
		}
	}
	resp, errs := kmsg.NewPtrIncrementalAlterConfigsResponse(), h.checkAlterations(r, alterations)
	h.edit(r, resp, req.ValidateOnly, func(e *controller.Edit) {
		for i, a := range alterations {
			switch {
			case errs[i] != nil:
			case a.resource.Kind == kmsg.ConfigResourceTypeBrokerLogger:
				errs[i] = h.loggers.alter(a.changes, req.ValidateOnly)
			default:
				errs[i] = e.AlterConfigs(a.resource, a.changes)
			}
			result := kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: a.resource.Kind, ResourceName: a.resource.Name,
			}
			result.ErrorCode, result.ErrorMessage = metadata.Wire(errs[i])
			resp.Resources = append(resp.Resources, result)
		}
	})
}
