package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ACLResult is the outcome of creating or deleting one rule.
type ACLResult struct {
	ACL ACL
	Err error
}

// CreateACLs adds rules, and waits until the brokers show them. A rule that
// exists already is no error. There is one result for each distinct rule, sorted.
func (c *Client) CreateACLs(ctx context.Context, acls ...ACL) ([]ACLResult, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	acls = SortACLs(acls)
	items, err := ruleItems(acls)
	if len(items) == 0 {
		return nil, err
	}
	req := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Type, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.CreateACLsResponse) {
		if len(resp.Results) != len(items) {
			return // Only their order ties the results to the rules.
		}
		for i, result := range resp.Results {
			out.record(items[i], result.ErrorCode, result.ErrorMessage)
		}
	})
	c.confirm(ctx, out, c.ruleReadBack(acls, true))
	return aclResults(acls, out), out.err()
}

// DeleteACLs removes exactly these rules, and waits until the brokers show it.
// It takes no filters, so that it cannot remove more than the caller has seen:
// pass it what DescribeACLs returned. A rule that is not there is no error.
func (c *Client) DeleteACLs(ctx context.Context, acls ...ACL) ([]ACLResult, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	acls = SortACLs(acls)
	items, err := ruleItems(acls)
	if len(items) == 0 {
		return nil, err
	}
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, a := range acls {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: a.Type, ResourceName: &a.Name, ResourcePatternType: a.Pattern,
			Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DeleteACLsResponse) {
		if len(resp.Results) != len(items) {
			return // Only their order ties the results to the rules.
		}
		for i, result := range resp.Results {
			out.record(items[i], result.ErrorCode, result.ErrorMessage)
			for _, match := range result.MatchingACLs {
				if match.ErrorCode != 0 {
					out.record(items[i], match.ErrorCode, match.ErrorMessage)
				}
			}
		}
	})
	c.confirm(ctx, out, c.ruleReadBack(acls, false))
	return aclResults(acls, out), out.err()
}

// ruleReadBack looks whether the rules are present, or absent.
func (c *Client) ruleReadBack(acls []ACL, wantPresent bool) readBack {
	common := commonFilter(convertEach(acls, func(a *ACL) ACLFilter { return ACLFilter(*a) }))
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		listed, err := c.describeACLs(ctx, common, resolver.ToBroker(broker))
		if err != nil {
			return nil, err
		}
		present := make(map[resolver.Item]bool, len(listed))
		for _, a := range listed {
			present[ACLItem(a)] = true
		}
		seen := make(visibilities, len(items))
		for _, item := range items {
			seen[item] = writtenIf(present[item] == wantPresent)
		}
		return seen, nil
	}}
}

func aclResults(acls []ACL, out *outcomes) []ACLResult {
	results := make([]ACLResult, len(acls))
	for i, a := range acls {
		results[i] = ACLResult{ACL: a, Err: out.errOf(out.items[i])}
	}
	return results
}

// ruleItems gives the item of each rule, or refuses them all if one is not whole.
func ruleItems(acls []ACL) ([]resolver.Item, error) {
	items := make([]resolver.Item, len(acls))
	for i, a := range acls {
		items[i] = ACLItem(a)
		if !isWholeRule(a) {
			return nil, resolver.Invalidf("nothing was sent: a rule must name every field, unlike %s", items[i])
		}
	}
	return items, nil
}

// isWholeRule is false if a field is missing or is a wildcard of filters.
func isWholeRule(a ACL) bool {
	return a.Name != "" && a.Principal != "" && a.Host != "" &&
		a.Type > kmsg.ACLResourceTypeAny && a.Pattern > kmsg.ACLResourcePatternTypeMatch &&
		a.Operation > kmsg.ACLOperationAny && a.Permission > kmsg.ACLPermissionTypeAny
}

// ACLItem names a rule.
func ACLItem(a ACL) resolver.Item {
	return resolver.NamedItem(resolver.KindRule, fmt.Sprintf("%s %q from %q to %s %s %s %q",
		a.Permission, a.Principal, a.Host, Operation(a.Operation), a.Pattern, a.Type, a.Name))
}
