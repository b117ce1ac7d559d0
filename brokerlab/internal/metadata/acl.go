package metadata

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Wildcards in an ACL.
const (
	anyName      = "*"
	anyHost      = "*"
	anyPrincipal = "User:*"
)

// ACL is one access rule.
type ACL struct {
	Kind       kmsg.ACLResourceType
	Name       string
	Pattern    kmsg.ACLResourcePatternType
	Principal  string
	Host       string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// covers reports whether the rule is about the resource with this name.
func (a ACL) covers(name string) bool {
	if a.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, a.Name)
	}
	return a.Name == name || a.Name == anyName
}

// coversHost reports whether the rule's host is this address, a range that holds it, or any.
func (a ACL) coversHost(host string) bool {
	if a.Host == host || a.Host == anyHost {
		return true
	}
	hosts, err := netip.ParsePrefix(a.Host)
	addr, _ := netip.ParseAddr(host) // no range holds the zero address
	return err == nil && hosts.Contains(addr)
}

// applies reports whether the rule decides this access. Allowing an operation
// also allows describing its object; denying one implies nothing.
func (a ACL) applies(who Client, op kmsg.ACLOperation) bool {
	if a.Principal != who.Principal && a.Principal != anyPrincipal || !a.coversHost(who.Host) {
		return false
	}
	if a.Operation == op || a.Operation == kmsg.ACLOperationAll {
		return true
	}
	if a.Permission != kmsg.ACLPermissionTypeAllow {
		return false
	}
	switch a.Operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return op == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return op == kmsg.ACLOperationDescribeConfigs
	}
	return false
}

// Client is who asks for access.
type Client struct{ Principal, Host string }

// Policy is the part of authorization that a broker's settings decide.
type Policy struct {
	// Enabled is false on a broker without an authorizer, which allows everything.
	Enabled    bool
	SuperUsers []string
	// OpenByDefault allows access to a resource that no ACL is about.
	OpenByDefault bool
}

// PolicyOf reads the policy from a broker's config.
func PolicyOf(c Config) Policy {
	return Policy{
		Enabled:       c.String("authorizer.class.name") != "",
		SuperUsers:    split(c.String("super.users"), ";"),
		OpenByDefault: c.Bool("allow.everyone.if.no.acl.found"),
	}
}

// Authorize decides as Kafka's StandardAuthorizer does: a super user may do
// anything, a denial beats an allowance, and the policy's default holds only
// for a resource without any ACL.
func (m *Image) Authorize(p Policy, who Client, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	if !p.Enabled || slices.Contains(p.SuperUsers, who.Principal) {
		return true
	}
	guarded, allowed := false, false
	for _, a := range m.ACLs {
		if a.Kind != kind || !a.covers(name) {
			continue
		}
		guarded = true
		if a.applies(who, op) {
			if a.Permission == kmsg.ACLPermissionTypeDeny {
				return false
			}
			allowed = true
		}
	}
	return allowed || !guarded && p.OpenByDefault
}

// ACLFilter selects ACLs. A nil string, like the Any value of an enum, matches all.
type ACLFilter struct {
	Kind       kmsg.ACLResourceType
	Name       *string
	Pattern    kmsg.ACLResourcePatternType
	Principal  *string
	Host       *string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// twoPhaseCommit is Kafka's last operation, for which kmsg has no name.
const twoPhaseCommit = kmsg.ACLOperationDescribeTokens + 1

// Check refuses a filter with a value that its enum lacks.
func (f ACLFilter) Check() error {
	if f.Kind < kmsg.ACLResourceTypeAny || f.Kind > kmsg.ACLResourceTypeUser ||
		f.Pattern < kmsg.ACLResourcePatternTypeAny || f.Pattern > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > twoPhaseCommit ||
		f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow {
		return Refuse(kerr.InvalidRequest, "unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// Matches reports whether the filter selects a. The pattern type Match selects
// every rule that is about the named resource, wildcards and prefixes included.
func (f ACLFilter) Matches(a ACL) bool {
	same := func(want *string, have string) bool { return want == nil || *want == have }
	resource := same(f.Name, a.Name) && (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == a.Pattern)
	if f.Pattern == kmsg.ACLResourcePatternTypeMatch {
		resource = f.Name == nil || a.covers(*f.Name)
	}
	return resource && same(f.Principal, a.Principal) && same(f.Host, a.Host) &&
		(f.Kind == kmsg.ACLResourceTypeAny || f.Kind == a.Kind) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == a.Permission)
}
