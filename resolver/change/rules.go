package change

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// RuleChange is one access rule. Old and New say whether it exists.
type RuleChange struct {
	Entry
	Rule     admin.ACL
	Old, New bool
}

// Summary implements [Change].
func (c *RuleChange) Summary() Summary {
	words := map[bool]string{true: "present"}
	return Summary{What: c.Item.String(), Old: words[c.Old], New: words[c.New]}
}

// Rules plans to add and remove exactly these access rules. It refuses to add a
// rule that Kafka would store and never match.
func Rules(ctx context.Context, client *admin.Client, add, remove []admin.ACL) (*Plan[*RuleChange], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	if err := checkNewRules(ctx, client, add); err != nil {
		return nil, err
	}
	return planRules(ctx, client, add, remove)
}

// CreateRules plans to add each combination that the set describes.
func CreateRules(ctx context.Context, client *admin.Client, set RuleSet) (*Plan[*RuleChange], error) {
	rules, err := set.expand()
	if err != nil {
		return nil, err
	}
	return Rules(ctx, client, rules, nil)
}

// DeleteRules plans to remove the rules that match the set now. Whatever the set
// leaves out matches anything, but it must name a resource or a principal.
func DeleteRules(ctx context.Context, client *admin.Client, set RuleSet) (*Plan[*RuleChange], error) {
	if len(set.Resources) == 0 && len(set.Grants) == 0 {
		return nil, resolver.Invalidf("name a resource or a principal")
	}
	found, err := client.DescribeACLs(ctx, set.Filters()...)
	if err != nil {
		return nil, err
	}
	var changes []*RuleChange
	for _, rule := range found {
		if set.matches(rule) {
			changes = append(changes, ruleChange(rule, true, false))
		}
	}
	if len(changes) == 0 {
		return nil, resolver.Refusef(kerr.ResourceNotFound, "no rule matches, so nothing was deleted")
	}
	return newPlan(ctx, client, ruleOperation(client), changes)
}

func planRules(ctx context.Context, client *admin.Client, add, remove []admin.ACL) (*Plan[*RuleChange], error) {
	wanted := make(map[admin.ACL]bool, len(add))
	for _, rule := range add {
		wanted[rule] = true
	}
	for _, rule := range remove {
		if wanted[rule] {
			return nil, resolver.Invalidf("%s cannot be both added and removed", admin.ACLItem(rule))
		}
	}
	rules := admin.SortACLs(slices.Concat(add, remove))
	exists, err := existingRules(ctx, client, rules)
	if err != nil {
		return nil, err
	}
	changes := make([]*RuleChange, len(rules))
	for i, rule := range rules {
		changes[i] = ruleChange(rule, exists[rule], wanted[rule])
	}
	return newPlan(ctx, client, ruleOperation(client), changes)
}

func ruleChange(rule admin.ACL, exists, wanted bool) *RuleChange {
	c := &RuleChange{Entry: planned(admin.ACLItem(rule)), Rule: rule, Old: exists, New: wanted}
	switch {
	case exists == wanted:
		c.Status = Unchanged
	case exists && rule.Permission == kmsg.ACLPermissionTypeDeny:
		c.riskf(LocksOut, "this denial ends")
	case exists:
		c.riskf(LocksOut, "clients that rely on this rule would be refused")
	case rule.Permission != kmsg.ACLPermissionTypeDeny:
	case rule.Type == kmsg.ACLResourceTypeCluster:
		c.riskf(LocksOut, "a user who is denied the cluster may be unable to take this back")
	case rule.Principal == "User:*":
		c.riskf(LocksOut, "everyone but the super users would be refused, whatever else allows them")
	}
	return c
}

// existingRules reports which of the rules the cluster has.
func existingRules(ctx context.Context, client *admin.Client, rules []admin.ACL) (map[admin.ACL]bool, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	filters := make([]admin.ACLFilter, len(rules))
	for i, rule := range rules {
		filters[i] = admin.ACLFilter{Type: rule.Type, Name: rule.Name, Pattern: rule.Pattern}
	}
	listed, err := client.DescribeACLs(ctx, slices.Compact(filters)...)
	exists := make(map[admin.ACL]bool, len(listed))
	for _, rule := range listed {
		exists[rule] = true
	}
	return exists, err
}

// splitRules divides changes into the rules that they add and those that they remove.
func splitRules(changes []*RuleChange) (add, remove []admin.ACL) {
	for _, c := range changes {
		if c.New {
			add = append(add, c.Rule)
		} else {
			remove = append(remove, c.Rule)
		}
	}
	return add, remove
}

func ruleOperation(client *admin.Client) operation[*RuleChange] {
	return operation[*RuleChange]{
		validate: needsOnCluster[*RuleChange](client, kadm.OpAlter),
		lookAgain: func(ctx context.Context, changes []*RuleChange) error {
			exists, err := existingRules(ctx, client, slices.Concat(splitRules(changes)))
			if err != nil {
				return err
			}
			for _, c := range changes {
				// Someone else has done the same, so it is not this plan's to undo.
				if exists[c.Rule] == c.New {
					c.Old = c.New
					c.Status = Unchanged
				}
			}
			return nil
		},
		write: func(ctx context.Context, changes []*RuleChange) error {
			// Adding comes first, so that a rule that replaces another leaves no gap.
			add, remove := splitRules(changes)
			_, addErr := client.CreateACLs(ctx, add...)
			if resolver.Ignore(addErr, admin.ErrNotVisible) != nil {
				for _, c := range changes {
					if !c.New {
						c.abandon()
					}
				}
				return addErr
			}
			_, removeErr := client.DeleteACLs(ctx, remove...)
			return resolver.Join(addErr, removeErr)
		},
		remember: func(undo *undoRecords, changes []*RuleChange) {
			for _, c := range changes {
				undo.Rules = append(undo.Rules, ruleRecord{
					Type: c.Rule.Type, Name: c.Rule.Name, Pattern: c.Rule.Pattern, Principal: c.Rule.Principal,
					Host: c.Rule.Host, Operation: admin.Operation(c.Rule.Operation), Permission: c.Rule.Permission,
					Existed: c.Old,
				})
			}
		},
	}
}

type ruleRecords []ruleRecord

type ruleRecord struct {
	Type       kmsg.ACLResourceType        `json:"resource_type"`
	Name       string                      `json:"resource"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Operation  admin.Operation             `json:"operation"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
	// Existed says whether the rule was there before the write.
	Existed bool `json:"before"`
}

// plan also restores a rule that never matches, since the cluster had it.
func (records ruleRecords) plan(ctx context.Context, client *admin.Client) ([]Change, error) {
	changes := make([]*RuleChange, len(records))
	for i, r := range records {
		changes[i] = &RuleChange{New: r.Existed, Rule: admin.ACL{
			Type: r.Type, Name: r.Name, Pattern: r.Pattern, Principal: r.Principal,
			Host: r.Host, Operation: kmsg.ACLOperation(r.Operation), Permission: r.Permission,
		}}
	}
	add, remove := splitRules(changes)
	return changesOf(planRules(ctx, client, add, remove))
}
