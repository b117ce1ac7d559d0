package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

func quotaEntityTypes() []string {
	return []string{metadata.QuotaUser, metadata.QuotaClientID, metadata.QuotaIP}
}

func (h *Handlers) describeQuotas(r *api.Request, req *kmsg.DescribeClientQuotasRequest) {
	resp, quotas := kmsg.NewPtrDescribeClientQuotasResponse(), h.broker.Image().Quotas
	defer r.Reply(resp)
	err := cmp.Or(h.checkCluster(r, kmsg.ACLOperationDescribeConfigs), checkQuotaFilter(req.Components))
	if resp.ErrorCode, resp.ErrorMessage = metadata.Wire(err); err != nil {
		return
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	byText := func(a, b metadata.QuotaEntity) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, entity := range slices.SortedFunc(maps.Keys(quotas), byText) {
		entry := describeEntity(entity)
		if !matchesQuotaFilter(entity, req.Components) || req.Strict && len(entry.Entity) != len(req.Components) {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(quotas[entity])) {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{
				Key: key, Value: quotas[entity][key],
			})
		}
		resp.Entries = append(resp.Entries, entry)
	}
}

func describeEntity(entity metadata.QuotaEntity) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, entityType := range quotaEntityTypes() {
		if part := entity.Part(entityType); part.Present {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{
				Type: entityType, Name: nullable(part.Name),
			})
		}
	}
	return entry
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	var seen metadata.QuotaEntity
	for _, c := range components {
		switch part := seen.Part(c.EntityType); {
		case c.EntityType == "":
			return metadata.Refuse(kerr.InvalidRequest, "the entity type is empty")
		case part == nil:
			return metadata.Refuse(kerr.UnsupportedVersion, "unknown entity type %q", c.EntityType)
		case part.Present:
			return metadata.Refuse(kerr.InvalidRequest, "the filter names %s twice", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return metadata.Refuse(kerr.InvalidRequest, "unknown match type %d", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return metadata.Refuse(kerr.InvalidRequest, "an exact match needs a name, and no other takes one")
		default:
			part.Present = true
		}
	}
	if seen.IP.Present && len(components) > 1 {
		return metadata.Refuse(kerr.InvalidRequest, "an ip filter cannot also name a user or client id")
	}
	return nil
}

func matchesQuotaFilter(entity metadata.QuotaEntity, components []kmsg.DescribeClientQuotasRequestComponent) bool {
	for _, c := range components {
		part := entity.Part(c.EntityType)
		if !part.Present ||
			c.MatchType == kmsg.QuotasMatchTypeExact && (part.Default || part.Name != *c.Match) ||
			c.MatchType == kmsg.QuotasMatchTypeDefault && !part.Default {
			return false
		}
	}
	return true
}

func (h *Handlers) alterQuotas(r *api.Request, req *kmsg.AlterClientQuotasRequest) {
	resp, refused := kmsg.NewPtrAlterClientQuotasResponse(), h.checkCluster(r, kmsg.ACLOperationAlterConfigs)
	h.edit(r, resp, req.ValidateOnly, func(e *controller.Edit) {
		for _, entry := range req.Entries {
			entity, err := quotaEntity(entry.Entity)
			if err = cmp.Or(refused, err); err == nil {
				changes := make([]controller.QuotaChange, len(entry.Ops))
				for i, op := range entry.Ops {
					changes[i] = controller.QuotaChange{Key: op.Key, Value: op.Value, Remove: op.Remove}
				}
				err = e.AlterQuotas(entity, changes)
			}
			var result kmsg.AlterClientQuotasResponseEntry
			result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
			for _, part := range entry.Entity {
				result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity{
					Type: part.Type, Name: part.Name,
				})
			}
			resp.Entries = append(resp.Entries, result)
		}
	})
}

func quotaEntity(parts []kmsg.AlterClientQuotasRequestEntryEntity) (entity metadata.QuotaEntity, err error) {
	for _, p := range parts {
		part := entity.Part(p.Type)
		if part == nil || part.Present {
			return entity, metadata.Refuse(kerr.InvalidRequest, "entity type %q is unknown or repeated", p.Type)
		}
		*part = metadata.QuotaName{Present: true, Default: p.Name == nil}
		if p.Name != nil {
			part.Name = *p.Name
		}
	}
	return entity, nil
}
