package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func aclCommands() []*command {
	return []*command{{
		name: "list-acls", category: categoryAccess,
		summary:  "List access rules",
		details:  "For a named resource it lists every rule that applies: literal, prefixed and wildcard.",
		examples: []string{"kroute list-acls --topic orders", "kroute list-acls --principal User:alice"},
		flags:    slices.Concat(aclResourceFlags("match"), []cli.Flag{listFlag("principal", "only the rules for this `PRINCIPAL`")}),
		run:      runListACLs,
	}, {
		name: "create-acls", category: categoryAccess, effect: writes,
		summary: "Add access rules",
		details: "It adds a rule for each combination of resource, principal, host and operation. The host is * unless given.",
		examples: []string{
			"kroute create-acls --allow-principal User:alice --consumer --topic orders --group billing",
			"kroute create-acls --deny-principal User:bob --operation delete --topic pay --resource-pattern-type prefixed",
		},
		flags: slices.Concat(aclResourceFlags("literal"), aclRuleFlags()),
		run:   runCreateACLs,
	}, {
		name: "delete-acls", category: categoryAccess, effect: destroys,
		summary: "Remove access rules",
		details: `It needs a resource or a principal, and whatever is left out matches anything.
			It removes exactly the rules that its plan shows.`,
		examples: []string{"kroute delete-acls --allow-principal User:alice --topic orders"},
		flags:    slices.Concat(aclResourceFlags("literal"), aclRuleFlags()),
		run:      runDeleteACLs,
	}}
}

func aclResourceFlags(pattern string) []cli.Flag {
	return []cli.Flag{
		listFlag("topic", "a `TOPIC`, or * for all"),
		listFlag("group", "a `GROUP`, or * for all"),
		listFlag("transactional-id", "a transactional `ID`, or * for all"),
		listFlag("delegation-token", "a delegation token's `ID`"),
		listFlag("user-principal", "a user, as the resource: a `PRINCIPAL`"),
		boolFlag("cluster", "the cluster itself"),
		&cli.StringFlag{Name: "resource-pattern-type", Value: pattern, Usage: "the `TYPE` of the names: literal or prefixed; to find rules, also any or match"},
	}
}

func aclRuleFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("allow-principal", "a `PRINCIPAL` to allow, such as User:alice"),
		listFlag("deny-principal", "a `PRINCIPAL` to deny"),
		listFlag("allow-host", "an `IP` address from which they are allowed"),
		listFlag("deny-host", "an `IP` address from which they are denied"),
		listFlag("operation", "an `OPERATION`, such as read, write, describe or all"),
		boolFlag("producer", "the operations that producing needs"),
		boolFlag("consumer", "the operations that consuming needs"),
	}
}

type aclResult struct {
	ResourceType string     `json:"resource_type"`
	Resource     string     `json:"resource"`
	Pattern      string     `json:"pattern"`
	Principal    string     `json:"principal"`
	Host         string     `json:"host"`
	Operation    string     `json:"operation"`
	Permission   string     `json:"permission"`
	Status       itemStatus `json:"status,omitempty"`
}

func aclResultOf(a *admin.ACL) aclResult {
	return aclResult{a.Type.String(), a.Name, a.Pattern.String(), a.Principal, a.Host, a.Operation.String(), a.Permission.String(), ""}
}

func aclHeaders() []string {
	return []string{"TYPE", "RESOURCE", "PATTERN", "PRINCIPAL", "HOST", "OPERATION", "PERMISSION"}
}

func (r aclResult) row() []cell {
	return []cell{text(r.ResourceType), text(r.Resource), text(r.Pattern), text(r.Principal), text(r.Host), text(r.Operation), text(r.Permission)}
}

// aclChangeReport shows what becomes of each rule: done, unless it failed or is
// among those that exist already.
func aclChangeReport(results []admin.ACLResult, done itemStatus, existing []admin.ACL) report {
	changes := mapEach(results, func(r *admin.ACLResult) aclResult {
		change := aclResultOf(&r.ACL)
		if change.Status = statusAfter(r.Err, done); r.Err == nil && slices.Contains(existing, r.ACL) {
			change.Status = itemUnchanged
		}
		return change
	})
	return statusReport(changes, aclHeaders(), func(r aclResult) (itemStatus, []cell) { return r.Status, r.row() })
}

func aclPlan(acls, existing []admin.ACL) report {
	return aclChangeReport(mapEach(acls, func(a *admin.ACL) admin.ACLResult { return admin.ACLResult{ACL: *a} }), itemPlanned, existing)
}

func runListACLs(ctx context.Context, s *session) error {
	resources, err := aclResources(s)
	principals, principalErr := aclPrincipals(s, "principal")
	if err := cmp.Or(err, principalErr); err != nil {
		return err
	}
	acls, err := findACLs(ctx, s, resources)
	acls = slices.DeleteFunc(acls, func(a admin.ACL) bool { return !noneOrHas(principals, a.Principal) })
	return s.print(tableReport(mapEach(acls, aclResultOf), aclHeaders(), aclResult.row), err)
}

func runCreateACLs(ctx context.Context, s *session) error {
	rules, err := parseACLRules(s)
	if err != nil {
		return err
	}
	wanted, err := rules.expand()
	if err != nil {
		return err
	}
	existing, err := findACLs(ctx, s, rules.resources)
	if err != nil {
		return err
	}
	return s.apply(aclPlan(wanted, existing), nil, "", func(ctx context.Context) error {
		results, err := s.admin.CreateACLs(ctx, wanted...)
		return s.print(aclChangeReport(results, "created", existing), err)
	})
}

func runDeleteACLs(ctx context.Context, s *session) error {
	rules, err := parseACLRules(s)
	if err != nil {
		return err
	}
	if len(rules.resources) == 0 && len(rules.grants) == 0 {
		return usageErrorf("name a resource, such as --topic, or a principal, with --allow-principal or --deny-principal")
	}
	found, err := findACLs(ctx, s, rules.resources)
	if err != nil {
		return err
	}
	if found = slices.DeleteFunc(found, func(a admin.ACL) bool { return !rules.match(a) }); len(found) == 0 {
		return fmt.Errorf("no rule matches, so nothing was deleted (list-acls shows the rules and their patterns): %w", kerr.ResourceNotFound)
	}
	question := fmt.Sprintf("Delete these access rules (%d)?", len(found))
	return s.apply(aclPlan(found, nil), nil, question, func(ctx context.Context) error {
		results, err := s.admin.DeleteACLs(ctx, found...)
		return s.print(aclChangeReport(results, "deleted", nil), err)
	})
}

// findACLs lists the rules on these resources, or on all if none is given.
func findACLs(ctx context.Context, s *session, resources []admin.ACLFilter) ([]admin.ACL, error) {
	if len(resources) > 0 || !s.flags.IsSet("resource-pattern-type") {
		return s.admin.DescribeACLs(ctx, resources...)
	}
	pattern, err := aclPattern(s)
	if err != nil {
		return nil, err
	}
	return s.admin.DescribeACLs(ctx, admin.ACLFilter{Pattern: pattern})
}
