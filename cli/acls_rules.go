package cli

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/admin"
)

func aclPattern(s *session) (kmsg.ACLResourcePatternType, error) {
	pattern, err := kmsg.ParseACLResourcePatternType(s.flags.String("resource-pattern-type"))
	if err != nil {
		return 0, usageErrorf("--resource-pattern-type is literal, prefixed, any or match")
	}
	return pattern, nil
}

func aclResources(s *session) ([]admin.ACLFilter, error) {
	pattern, err := aclPattern(s)
	var resources []admin.ACLFilter
	add := func(kind kmsg.ACLResourceType, names ...string) {
		for _, name := range names {
			resources = append(resources, admin.ACLFilter{Type: kind, Name: name, Pattern: pattern})
		}
	}
	add(kmsg.ACLResourceTypeTopic, s.flags.StringSlice("topic")...)
	add(kmsg.ACLResourceTypeGroup, s.flags.StringSlice("group")...)
	add(kmsg.ACLResourceTypeTransactionalId, s.flags.StringSlice("transactional-id")...)
	add(kmsg.ACLResourceTypeDelegationToken, s.flags.StringSlice("delegation-token")...)
	add(kmsg.ACLResourceTypeUser, s.flags.StringSlice("user-principal")...)
	if s.flags.Bool("cluster") {
		add(kmsg.ACLResourceTypeCluster, "kafka-cluster")
	}
	return resources, err
}

func aclPrincipals(s *session, flag string) ([]string, error) {
	principals := s.flags.StringSlice(flag)
	for _, principal := range principals {
		if kind, name, _ := strings.Cut(principal, ":"); kind == "" || name == "" {
			return nil, usageErrorf("--%s takes TYPE:NAME, such as User:alice, not %q", flag, principal)
		} else if kind != "User" && strings.EqualFold(kind, "User") {
			return nil, usageErrorf("--%s: Kafka would never match %q; write User:%s", flag, principal, name)
		}
	}
	return principals, nil
}

// aclRules are the rules that the flags describe.
type aclRules struct {
	resources          []admin.ACLFilter
	grants             []aclGrant
	operations         []kmsg.ACLOperation
	producer, consumer bool
}

type aclGrant struct {
	permission        kmsg.ACLPermissionType
	principals, hosts []string
}

func parseACLRules(s *session) (rules aclRules, err error) {
	rules.producer, rules.consumer = s.flags.Bool("producer"), s.flags.Bool("consumer")
	if rules.resources, err = aclResources(s); err != nil {
		return rules, err
	}
	for _, permission := range []kmsg.ACLPermissionType{kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny} {
		verb := strings.ToLower(permission.String())
		grant := aclGrant{permission: permission, hosts: s.flags.StringSlice(verb + "-host")}
		if grant.principals, err = aclPrincipals(s, verb+"-principal"); err != nil {
			return rules, err
		}
		if len(grant.principals) > 0 {
			rules.grants = append(rules.grants, grant)
		} else if len(grant.hosts) > 0 {
			return rules, usageErrorf("--%[1]s-host needs --%[1]s-principal", verb)
		}
	}
	for _, name := range s.flags.StringSlice("operation") {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || operation == kmsg.ACLOperationAny {
			return rules, usageErrorf("--operation %q is not one of %s", name, strings.ToLower(strings.Join(kmsg.ACLOperationStrings()[1:], ", ")))
		}
		rules.operations = append(rules.operations, operation)
	}
	return rules, nil
}

// operationsOn adds those that --producer and --consumer stand for, as in Apache's tool.
func (r aclRules) operationsOn(kind kmsg.ACLResourceType) []kmsg.ACLOperation {
	operations := slices.Clone(r.operations)
	add := func(when bool, more ...kmsg.ACLOperation) {
		if when {
			operations = append(operations, more...)
		}
	}
	topic := kind == kmsg.ACLResourceTypeTopic
	add(r.producer && topic, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationCreate)
	add(r.producer && kind == kmsg.ACLResourceTypeTransactionalId, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe)
	add(r.consumer && topic, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe)
	add(r.consumer && kind == kmsg.ACLResourceTypeGroup, kmsg.ACLOperationRead)
	return operations
}

// expand lists every combination, as rules to create.
func (r aclRules) expand() ([]admin.ACL, error) {
	if len(r.resources) == 0 || len(r.grants) == 0 {
		return nil, usageErrorf("a rule needs a resource, such as --topic, and --allow-principal or --deny-principal")
	}
	var acls []admin.ACL
	for _, on := range r.resources {
		if on.Pattern != kmsg.ACLResourcePatternTypeLiteral && on.Pattern != kmsg.ACLResourcePatternTypePrefixed {
			return nil, usageErrorf("--resource-pattern-type of a new rule is literal or prefixed")
		}
		operations := r.operationsOn(on.Type)
		if len(operations) == 0 {
			return nil, usageErrorf("no operation applies to %s %s; give --operation, --producer or --consumer", on.Type, on.Name)
		}
		for _, grant := range r.grants {
			hosts, err := grant.newHosts()
			if err != nil {
				return nil, err
			}
			for _, principal := range grant.principals {
				for _, host := range hosts {
					for _, operation := range operations {
						acls = append(acls, admin.ACL{
							Type: on.Type, Name: on.Name, Pattern: on.Pattern,
							Principal: principal, Host: host, Operation: operation, Permission: grant.permission,
						})
					}
				}
			}
		}
	}
	return admin.SortACLs(acls), nil
}

// newHosts refuses a host that Kafka would store and never match.
func (g aclGrant) newHosts() ([]string, error) {
	for _, host := range g.hosts {
		if _, err := netip.ParsePrefix(host); err == nil || host == "*" {
			continue
		}
		address, err := netip.ParseAddr(host)
		if err != nil {
			return nil, usageErrorf("the host %q is not an IP address or *, so Kafka would never match it", host)
		}
		if want := javaAddress(address); host != want {
			return nil, usageErrorf("Kafka would never match the host %q; write %s", host, want)
		}
	}
	if len(g.hosts) == 0 {
		return []string{"*"}, nil
	}
	return g.hosts, nil
}

// javaAddress spells an address as the text with which Kafka compares a rule's
// host: IPv6 has all eight groups, with no leading zeros.
func javaAddress(address netip.Addr) string {
	if address = address.Unmap(); address.Is4() {
		return address.String()
	}
	return leadingZeros.ReplaceAllString(address.StringExpanded(), "$1")
}

var leadingZeros = regexp.MustCompile(`(^|:)0{1,3}`)

// match reports whether a rule on one of the resources is selected for deletion.
func (r aclRules) match(a admin.ACL) bool {
	if (len(r.operations) > 0 || r.producer || r.consumer) && !slices.Contains(r.operationsOn(a.Type), a.Operation) {
		return false
	}
	return len(r.grants) == 0 || slices.ContainsFunc(r.grants, func(g aclGrant) bool {
		return g.permission == a.Permission && slices.Contains(g.principals, a.Principal) && noneOrHas(g.hosts, a.Host)
	})
}

func noneOrHas(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}
