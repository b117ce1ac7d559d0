package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ACL is one access rule. The calls take rules and filters, because kadm's
// ACLBuilder cannot be read from outside kadm.
type ACL = kadm.DescribedACL

// ACLFilter selects rules. A zero field matches anything.
type ACLFilter ACL

// Matches reports whether a broker would list rule for this filter.
func (f ACLFilter) Matches(rule ACL) bool {
	return f.matchesResource(rule) &&
		(f.Principal == "" || f.Principal == rule.Principal) &&
		(f.Host == "" || f.Host == rule.Host) &&
		(f.Operation <= kmsg.ACLOperationAny || f.Operation == rule.Operation) &&
		(f.Permission <= kmsg.ACLPermissionTypeAny || f.Permission == rule.Permission)
}

func (f ACLFilter) matchesResource(rule ACL) bool {
	switch {
	case f.Type > kmsg.ACLResourceTypeAny && f.Type != rule.Type:
		return false
	case f.Pattern > kmsg.ACLResourcePatternTypeMatch && f.Pattern != rule.Pattern:
		return false
	case f.Name == "" || f.Name == rule.Name:
		return true
	case f.Pattern != kmsg.ACLResourcePatternTypeMatch:
		return false
	case rule.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		return strings.HasPrefix(f.Name, rule.Name)
	default:
		return rule.Name == "*"
	}
}

// commonFilter gives one filter that matches all that any of filters does.
func commonFilter(filters []ACLFilter) ACLFilter {
	common := filters[0]
	for _, f := range filters[1:] {
		if f.Name != common.Name || f.Pattern != common.Pattern {
			common.Name = ""
		}
		keepIfSame(&common.Type, f.Type)
		keepIfSame(&common.Pattern, f.Pattern)
		keepIfSame(&common.Principal, f.Principal)
		keepIfSame(&common.Host, f.Host)
		keepIfSame(&common.Operation, f.Operation)
		keepIfSame(&common.Permission, f.Permission)
	}
	return common
}

// keepIfSame clears a field unless it equals other.
func keepIfSame[T comparable](field *T, other T) {
	if *field != other {
		var zero T
		*field = zero
	}
}

// SortACLs returns acls sorted by resource and then principal, without repeats.
func SortACLs(acls []ACL) []ACL {
	return slices.Compact(slices.SortedFunc(slices.Values(acls), func(a, b ACL) int {
		return cmp.Or(
			cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host),
			cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission),
		)
	}))
}

// DescribeACLs lists the rules that match any of the filters, or all rules if
// there is no filter, sorted. It takes one request, however many filters there are.
func (c *Client) DescribeACLs(ctx context.Context, filters ...ACLFilter) ([]ACL, error) {
	if len(filters) == 0 {
		filters = []ACLFilter{{}}
	}
	// A request holds one filter, so the broker gets what the filters have in common.
	acls, err := c.describeACLs(ctx, commonFilter(filters))
	if len(filters) > 1 {
		acls = matchingAny(acls, filters)
	}
	return SortACLs(acls), err
}

// matchingAny returns the rules that some filter matches. Filters for an exact
// name are looked up by it, which keeps thousands of them linear.
func matchingAny(acls []ACL, filters []ACLFilter) []ACL {
	byName := make(map[string][]ACLFilter)
	var broad []ACLFilter
	for _, f := range filters {
		if f.Name == "" || f.Pattern == kmsg.ACLResourcePatternTypeMatch {
			broad = append(broad, f)
		} else {
			byName[f.Name] = append(byName[f.Name], f)
		}
	}
	return filter(acls, func(rule ACL) bool {
		matches := func(f ACLFilter) bool { return f.Matches(rule) }
		return slices.ContainsFunc(byName[rule.Name], matches) || slices.ContainsFunc(broad, matches)
	})
}

func (c *Client) describeACLs(ctx context.Context, f ACLFilter, opts ...resolver.Option) ([]ACL, error) {
	req := &kmsg.DescribeACLsRequest{
		ResourceType:        cmp.Or(f.Type, kmsg.ACLResourceTypeAny),
		ResourceName:        nilIfEmpty(f.Name),
		ResourcePatternType: cmp.Or(f.Pattern, kmsg.ACLResourcePatternTypeAny),
		Principal:           nilIfEmpty(f.Principal),
		Host:                nilIfEmpty(f.Host),
		Operation:           cmp.Or(f.Operation, kmsg.ACLOperationAny),
		PermissionType:      cmp.Or(f.Permission, kmsg.ACLPermissionTypeAny),
	}
	var acls []ACL
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.DescribeACLsResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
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
	return acls, out.err()
}
