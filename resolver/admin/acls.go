package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ACL is one access rule. The calls take rules and filters, because kadm's
// ACLBuilder cannot be read from outside kadm.
type ACL = kadm.DescribedACL

// ACLFilter selects rules. A zero field matches anything.
type ACLFilter ACL

// ACLResult is the outcome of creating or deleting one rule.
type ACLResult struct {
	ACL ACL
	Err error
}

// SortACLs returns acls sorted by resource and then principal, without repeats.
func SortACLs(acls []ACL) []ACL {
	return slices.Compact(slices.SortedFunc(slices.Values(acls), func(a, b ACL) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
	}))
}

// DescribeACLs lists the rules that match any of the filters, or all rules if
// there is no filter, sorted.
func (c *Client) DescribeACLs(ctx context.Context, filters ...ACLFilter) ([]ACL, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	if len(filters) == 0 {
		filters = make([]ACLFilter, 1)
	}
	var all []ACL
	var errs []error
	for _, filter := range filters {
		acls, err := c.describeACLs(ctx, filter)
		all, errs = append(all, acls...), append(errs, err)
	}
	return SortACLs(all), resolver.Join(errs...)
}

func (c *Client) describeACLs(ctx context.Context, f ACLFilter, opts ...resolver.Option) (acls []ACL, err error) {
	orAny := func(s string) *string {
		if s == "" {
			return nil
		}
		return &s
	}
	req := &kmsg.DescribeACLsRequest{
		ResourceType: cmp.Or(f.Type, kmsg.ACLResourceTypeAny), ResourceName: orAny(f.Name),
		ResourcePatternType: cmp.Or(f.Pattern, kmsg.ACLResourcePatternTypeAny), Principal: orAny(f.Principal), Host: orAny(f.Host),
		Operation: cmp.Or(f.Operation, kmsg.ACLOperationAny), PermissionType: cmp.Or(f.Permission, kmsg.ACLPermissionTypeAny),
	}
	l := exchange(ctx, c, req, nil, func(l *outcomes, resp *kmsg.DescribeACLsResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, r := range resp.Resources {
			for _, a := range r.ACLs {
				acls = append(acls, ACL{
					Type: r.ResourceType, Name: r.ResourceName, Pattern: r.ResourcePatternType,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType,
				})
			}
		}
	}, opts...)
	return acls, l.err()
}

// CreateACLs adds rules, and waits until the brokers show them. A rule that
// exists already is no error. There is one result for each distinct rule, sorted.
func (c *Client) CreateACLs(ctx context.Context, acls ...ACL) ([]ACLResult, error) {
	return c.writeACLs(ctx, acls, true, func(ctx context.Context, acls []ACL, items []resolver.Item) *outcomes {
		req := kmsg.NewPtrCreateACLsRequest()
		for _, a := range acls {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: a.Type, ResourceName: a.Name, ResourcePatternType: a.Pattern,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		return exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.CreateACLsResponse) {
			if len(resp.Results) == len(items) { // only their order ties them to the rules
				for i, result := range resp.Results {
					l.record(items[i], result.ErrorCode, result.ErrorMessage)
				}
			}
		})
	})
}

// DeleteACLs removes exactly these rules, and waits until the brokers show it.
// It takes no filters, so that it cannot remove more than the caller has seen:
// pass it what DescribeACLs returned. A rule that is not there is no error.
func (c *Client) DeleteACLs(ctx context.Context, acls ...ACL) ([]ACLResult, error) {
	return c.writeACLs(ctx, acls, false, func(ctx context.Context, acls []ACL, items []resolver.Item) *outcomes {
		req := kmsg.NewPtrDeleteACLsRequest()
		for _, a := range acls {
			req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: a.Type, ResourceName: &a.Name, ResourcePatternType: a.Pattern,
				Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		return exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.DeleteACLsResponse) {
			if len(resp.Results) != len(items) {
				return
			}
			for i, result := range resp.Results {
				l.record(items[i], result.ErrorCode, result.ErrorMessage)
				for _, match := range result.MatchingACLs {
					if match.ErrorCode != 0 {
						l.record(items[i], match.ErrorCode, match.ErrorMessage)
					}
				}
			}
		})
	})
}

// writeACLs sends the rules if all are whole, and waits until they are present or absent.
func (c *Client) writeACLs(ctx context.Context, acls []ACL, present bool, send func(context.Context, []ACL, []resolver.Item) *outcomes) ([]ACLResult, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	acls = SortACLs(acls)
	items := make([]resolver.Item, len(acls))
	for i, a := range acls {
		items[i] = ACLItem(a)
		if !isWholeRule(a) {
			return nil, resolver.Partial([]*resolver.ItemError{items[i].Failed(fmt.Errorf("a rule must name every field, so nothing was sent: %w", kerr.InvalidRequest))})
		}
	}
	if len(acls) == 0 {
		return nil, nil
	}
	l := send(ctx, acls, items)
	var filter ACLFilter // for several resources, one listing of all is cheaper than a request each
	if first, last := acls[0], acls[len(acls)-1]; first.Type == last.Type && first.Name == last.Name {
		filter = ACLFilter{Type: first.Type, Name: first.Name}
	}
	c.settle(ctx, l, func(ctx context.Context, broker int32, _ []resolver.Item) (map[resolver.Item]bool, error) {
		listed, err := c.describeACLs(ctx, filter, resolver.ToBroker(broker))
		if err != nil {
			return nil, err
		}
		shown := make(map[resolver.Item]bool, len(items))
		for _, item := range items {
			shown[item] = !present
		}
		for _, a := range listed {
			shown[ACLItem(a)] = present
		}
		return shown, nil
	})
	results := make([]ACLResult, len(acls))
	for i, a := range acls {
		results[i] = ACLResult{a, l.errOf(items[i])}
	}
	return results, l.err()
}

// isWholeRule is false if a field is missing or is a wildcard of filters.
func isWholeRule(a ACL) bool {
	return a.Name != "" && a.Principal != "" && a.Host != "" &&
		a.Type > kmsg.ACLResourceTypeAny && a.Pattern > kmsg.ACLResourcePatternTypeMatch &&
		a.Operation > kmsg.ACLOperationAny && a.Permission > kmsg.ACLPermissionTypeAny
}

// ACLItem names a rule.
func ACLItem(a ACL) resolver.Item {
	return resolver.NamedItem(resolver.KindRule, fmt.Sprintf("%s %q from %q to %s %s %s %q", a.Permission, a.Principal, a.Host, a.Operation, a.Pattern, a.Type, a.Name))
}
