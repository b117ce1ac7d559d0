package change

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// RuleSet describes access rules as kafka-acls does: each combination of a
// resource, a principal, a host and an operation.
type RuleSet struct {
	Resources []RuleResource
	// Pattern is how the resources' names match. A new rule's is literal or
	// prefixed. To find rules it can also be match, or zero for any.
	Pattern    kmsg.ACLResourcePatternType
	Grants     []Grant
	Operations []kmsg.ACLOperation
	// Producer and Consumer add the operations that such a client needs.
	Producer, Consumer bool
}

// RuleResource is what a rule is about. The cluster's name is "kafka-cluster".
type RuleResource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Grant allows or denies some principals. With no hosts it is for any host.
type Grant struct {
	Permission        kmsg.ACLPermissionType
	Principals, Hosts []string
}

// Filters returns the filters that find the rules on the set's resources.
func (s RuleSet) Filters() []admin.ACLFilter {
	if len(s.Resources) == 0 {
		return []admin.ACLFilter{{Pattern: s.Pattern}}
	}
	filters := make([]admin.ACLFilter, len(s.Resources))
	for i, resource := range s.Resources {
		filters[i] = admin.ACLFilter{Type: resource.Type, Name: resource.Name, Pattern: s.Pattern}
	}
	return filters
}

func (s RuleSet) operationsOn(kind kmsg.ACLResourceType) []kmsg.ACLOperation {
	operations := slices.Clone(s.Operations)
	add := func(when bool, more ...kmsg.ACLOperation) {
		if when {
			operations = append(operations, more...)
		}
	}
	topic := kind == kmsg.ACLResourceTypeTopic
	add(s.Producer && topic, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationCreate)
	add(s.Producer && kind == kmsg.ACLResourceTypeTransactionalId, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe)
	add(s.Consumer && topic, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe)
	add(s.Consumer && kind == kmsg.ACLResourceTypeGroup, kmsg.ACLOperationRead)
	return operations
}

// expand lists every combination, as rules to create.
func (s RuleSet) expand() ([]admin.ACL, error) {
	if len(s.Resources) == 0 || len(s.Grants) == 0 {
		return nil, resolver.Invalidf("a rule needs a resource and a principal")
	}
	var rules []admin.ACL
	for _, resource := range s.Resources {
		operations := s.operationsOn(resource.Type)
		if len(operations) == 0 {
			return nil, resolver.Invalidf(
				"no operation applies to %s %s; name one, or the role of producer or consumer",
				resource.Type, resource.Name)
		}
		for _, operation := range operations {
			rule := admin.ACL{Type: resource.Type, Name: resource.Name, Pattern: s.Pattern, Operation: operation}
			for _, grant := range s.Grants {
				rules = grant.appendRules(rules, rule)
			}
		}
	}
	return rules, nil
}

// appendRules completes rule for each of the grant's principals and hosts.
func (g Grant) appendRules(rules []admin.ACL, rule admin.ACL) []admin.ACL {
	hosts := g.Hosts
	if len(hosts) == 0 {
		hosts = []string{"*"}
	}
	rule.Permission = g.Permission
	for _, rule.Principal = range g.Principals {
		for _, rule.Host = range hosts {
			rules = append(rules, rule)
		}
	}
	return rules
}

// matches reports whether the set picks a rule that one of its filters found.
func (s RuleSet) matches(rule admin.ACL) bool {
	// A filter takes an empty name for any name, and a delete must not.
	if slices.ContainsFunc(s.Resources, func(r RuleResource) bool { return r.Name == "" }) {
		return false
	}
	namesOperations := len(s.Operations) > 0 || s.Producer || s.Consumer
	if namesOperations && !slices.Contains(s.operationsOn(rule.Type), rule.Operation) {
		return false
	}
	return len(s.Grants) == 0 || slices.ContainsFunc(s.Grants, func(g Grant) bool {
		fromHost := len(g.Hosts) == 0 || slices.Contains(g.Hosts, rule.Host)
		return g.Permission == rule.Permission && slices.Contains(g.Principals, rule.Principal) && fromHost
	})
}
