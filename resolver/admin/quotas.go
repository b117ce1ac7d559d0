package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeClientQuotas lists the quotas of the entities that match every
// component, sorted. With strict, an entity may have no further parts.
func (c *Client) DescribeClientQuotas(
	ctx context.Context, strict bool, components []kadm.DescribeClientQuotaComponent,
) (kadm.DescribedClientQuotas, error) {
	req := &kmsg.DescribeClientQuotasRequest{Strict: strict}
	for _, part := range components {
		req.Components = append(req.Components, kmsg.DescribeClientQuotasRequestComponent{
			EntityType: part.Type, MatchType: part.MatchType, Match: part.MatchName,
		})
	}
	byEntity, err := c.describeQuotas(ctx, req)
	var quotas kadm.DescribedClientQuotas
	for _, item := range sortedItems(byEntity) {
		quotas = append(quotas, byEntity[item])
	}
	return quotas, err
}

func (c *Client) describeQuotas(
	ctx context.Context, req *kmsg.DescribeClientQuotasRequest, opts ...resolver.Option,
) (map[resolver.Item]kadm.DescribedClientQuota, error) {
	byEntity := make(map[resolver.Item]kadm.DescribedClientQuota)
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.DescribeClientQuotasResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, entry := range resp.Entries {
			var quota kadm.DescribedClientQuota
			for _, part := range entry.Entity {
				quota.Entity = append(quota.Entity, kadm.ClientQuotaEntityComponent{Type: part.Type, Name: part.Name})
			}
			for _, v := range entry.Values {
				quota.Values = append(quota.Values, kadm.ClientQuotaValue{Key: v.Key, Value: v.Value})
			}
			slices.SortFunc(quota.Values, func(a, b kadm.ClientQuotaValue) int { return cmp.Compare(a.Key, b.Key) })
			byEntity[QuotaItem(quota.Entity)] = quota
		}
	}, opts...)
	return byEntity, out.err()
}

// QuotaItem names an entity, whatever the order of its parts.
func QuotaItem(entity kadm.ClientQuotaEntity) resolver.Item {
	var parts []string
	for _, part := range entity {
		if part.Name == nil {
			parts = append(parts, part.Type+" default")
		} else {
			parts = append(parts, fmt.Sprintf("%s %q", part.Type, *part.Name))
		}
	}
	slices.Sort(parts)
	slices.Reverse(parts) // This puts the user before the client id.
	return resolver.NamedItem(resolver.KindQuota, strings.Join(parts, ", "))
}

// AlterClientQuotas sets and removes quotas, and waits until the brokers show
// it. There is one result for each entry, in order.
func (c *Client) AlterClientQuotas(
	ctx context.Context, entries []kadm.AlterClientQuotaEntry,
) (kadm.AlteredClientQuotas, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrAlterClientQuotasRequest()
	var items []resolver.Item
	ops := map[resolver.Item][]kadm.AlterClientQuotaOp{}
	for _, e := range entries {
		item := QuotaItem(e.Entity)
		if _, repeated := ops[item]; repeated {
			return nil, resolver.Invalidf("nothing was sent: %s is given twice", item)
		}
		ops[item] = e.Ops
		items = append(items, item)
		req.Entries = append(req.Entries, quotaRequestEntry(e))
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.AlterClientQuotasResponse) {
		for _, entry := range resp.Entries {
			var entity kadm.ClientQuotaEntity
			for _, part := range entry.Entity {
				entity = append(entity, kadm.ClientQuotaEntityComponent{Type: part.Type, Name: part.Name})
			}
			out.record(QuotaItem(entity), entry.ErrorCode, entry.ErrorMessage)
		}
	})
	c.confirm(ctx, out, c.quotaReadBack(ops))
	results := make(kadm.AlteredClientQuotas, len(entries))
	for i, e := range entries {
		err := out.errOf(items[i])
		results[i] = kadm.AlteredClientQuota{Entity: e.Entity, Err: err, ErrMessage: messageOf(err)}
	}
	return results, out.err()
}

func quotaRequestEntry(e kadm.AlterClientQuotaEntry) kmsg.AlterClientQuotasRequestEntry {
	var entry kmsg.AlterClientQuotasRequestEntry
	for _, part := range e.Entity {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: part.Type, Name: part.Name})
	}
	for _, op := range e.Ops {
		entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{
			Key: op.Key, Value: op.Value, Remove: op.Remove,
		})
	}
	return entry
}

func (c *Client) quotaReadBack(ops map[resolver.Item][]kadm.AlterClientQuotaOp) readBack {
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		quotas, err := c.describeQuotas(ctx, kmsg.NewPtrDescribeClientQuotasRequest(), resolver.ToBroker(broker))
		if err != nil {
			return nil, err
		}
		seen := make(visibilities, len(items))
		for _, item := range items {
			seen[item] = writtenIf(quotaShows(quotas[item].Values, ops[item]))
		}
		return seen, nil
	}}
}

// quotaShows reports whether an entity's values are as ops leave them.
func quotaShows(values kadm.ClientQuotaValues, ops []kadm.AlterClientQuotaOp) bool {
	byKey := make(map[string]float64, len(values))
	for _, v := range values {
		byKey[v.Key] = v.Value
	}
	for _, op := range ops {
		value, isSet := byKey[op.Key]
		if isSet == op.Remove || isSet && value != op.Value {
			return false
		}
	}
	return true
}
