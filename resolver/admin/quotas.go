package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeClientQuotas lists the quotas of the entities that match every
// component, sorted. With strict, an entity may have no further parts.
func (c *Client) DescribeClientQuotas(ctx context.Context, strict bool, components []kadm.DescribeClientQuotaComponent) (kadm.DescribedClientQuotas, error) {
	return c.describeQuotas(ctx, strict, components)
}

func (c *Client) describeQuotas(ctx context.Context, strict bool, components []kadm.DescribeClientQuotaComponent, opts ...resolver.Option) (quotas kadm.DescribedClientQuotas, err error) {
	req := &kmsg.DescribeClientQuotasRequest{Strict: strict}
	for _, part := range components {
		req.Components = append(req.Components, kmsg.DescribeClientQuotasRequestComponent{EntityType: part.Type, MatchType: part.MatchType, Match: part.MatchName})
	}
	l := exchange(ctx, c, req, nil, func(l *outcomes, resp *kmsg.DescribeClientQuotasResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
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
			quotas = append(quotas, quota)
		}
	}, opts...)
	slices.SortFunc(quotas, func(a, b kadm.DescribedClientQuota) int { return QuotaItem(a.Entity).Compare(QuotaItem(b.Entity)) })
	return quotas, l.err()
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
	slices.Reverse(parts) // the user first
	return resolver.NamedItem(resolver.KindQuota, strings.Join(parts, ", "))
}

// AlterClientQuotas sets and removes quotas, and waits until the brokers show
// it. There is one result for each entry, in order.
func (c *Client) AlterClientQuotas(ctx context.Context, entries []kadm.AlterClientQuotaEntry) (kadm.AlteredClientQuotas, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(entries) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrAlterClientQuotasRequest()
	var items []resolver.Item
	opsOf := map[resolver.Item][]kadm.AlterClientQuotaOp{}
	for _, e := range entries {
		item := QuotaItem(e.Entity)
		if _, repeated := opsOf[item]; repeated {
			return nil, resolver.Partial([]*resolver.ItemError{item.Failed(fmt.Errorf("given twice, so nothing was sent: %w", kerr.InvalidRequest))})
		}
		items, opsOf[item] = append(items, item), e.Ops
		var entry kmsg.AlterClientQuotasRequestEntry
		for _, part := range e.Entity {
			entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: part.Type, Name: part.Name})
		}
		for _, op := range e.Ops {
			entry.Ops = append(entry.Ops, kmsg.AlterClientQuotasRequestEntryOp{Key: op.Key, Value: op.Value, Remove: op.Remove})
		}
		req.Entries = append(req.Entries, entry)
	}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.AlterClientQuotasResponse) {
		for _, entry := range resp.Entries {
			var entity kadm.ClientQuotaEntity
			for _, part := range entry.Entity {
				entity = append(entity, kadm.ClientQuotaEntityComponent{Type: part.Type, Name: part.Name})
			}
			l.record(QuotaItem(entity), entry.ErrorCode, entry.ErrorMessage)
		}
	})
	c.settle(ctx, l, c.quotaProbe(opsOf))
	results := make(kadm.AlteredClientQuotas, len(entries))
	for i, e := range entries {
		err := l.errOf(items[i])
		results[i] = kadm.AlteredClientQuota{Entity: e.Entity, Err: err, ErrMessage: messageOf(err)}
	}
	return results, l.err()
}

func (c *Client) quotaProbe(opsOf map[resolver.Item][]kadm.AlterClientQuotaOp) probe {
	return func(ctx context.Context, broker int32, items []resolver.Item) (map[resolver.Item]bool, error) {
		quotas, err := c.describeQuotas(ctx, false, nil, resolver.ToBroker(broker))
		if err != nil {
			return nil, err
		}
		values := map[resolver.Item]kadm.ClientQuotaValues{}
		for _, quota := range quotas {
			values[QuotaItem(quota.Entity)] = quota.Values
		}
		shown := map[resolver.Item]bool{}
		for _, item := range items {
			shown[item] = !slices.ContainsFunc(opsOf[item], func(op kadm.AlterClientQuotaOp) bool { return !isApplied(op, values[item]) })
		}
		return shown, nil
	}
}

func isApplied(op kadm.AlterClientQuotaOp, values kadm.ClientQuotaValues) bool {
	if op.Remove {
		return !slices.ContainsFunc(values, func(v kadm.ClientQuotaValue) bool { return v.Key == op.Key })
	}
	return slices.Contains(values, kadm.ClientQuotaValue{Key: op.Key, Value: op.Value})
}
