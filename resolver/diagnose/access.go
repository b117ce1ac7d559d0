package diagnose

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/admin"
)

// An AccessRequest asks whether a principal may do one operation on one resource.
type AccessRequest struct {
	Principal string
	// Host is where the client connects from, as the broker sees it. The zero value stands for every host.
	Host      netip.Addr
	Operation kmsg.ACLOperation
	Type      kmsg.ACLResourceType
	Name      string
}

// Filter selects the rules that are about the request's resource, whomever they concern.
func (r AccessRequest) Filter() admin.ACLFilter {
	return admin.ACLFilter{Type: r.Type, Name: r.Name, Pattern: kmsg.ACLResourcePatternTypeMatch}
}

// AccessSettings are what decides beside the rules. Brokers hide most of it, so each may be unknown.
type AccessSettings struct {
	// Standard says that the authorizer decides as Kafka's own does.
	Standard Verdict
	// SuperUser says that the principal is among super.users.
	SuperUser Verdict
	// OpenByDefault is allow.everyone.if.no.acl.found.
	OpenByDefault Verdict
}

// AccessFacts are what [CheckAccess] judges by.
type AccessFacts struct {
	AccessSettings
	NoAuthorizer bool
	// Rules must hold all that are about the resource, and may hold others.
	Rules []admin.ACL
	// HostRanges says that a rule's host may be a range; see [MatchesHostRanges].
	HostRanges bool
}

// An AccessReason says what decides an [AccessCheck].
type AccessReason string

// The reasons. The last four leave the answer open, and name what would settle it.
const (
	AccessNoAuthorizer   AccessReason = "no-authorizer"
	AccessSuperUser      AccessReason = "super-user"
	AccessAllowRule      AccessReason = "allow-rule"
	AccessOpenByDefault  AccessReason = "open-by-default"
	AccessDenyRule       AccessReason = "deny-rule"
	AccessNoAllowRule    AccessReason = "no-allow-rule"
	AccessDependsOnHost  AccessReason = "depends-on-host"
	AccessDefaultUnknown AccessReason = "default-unknown"
	AccessMaybeSuperUser AccessReason = "super-users-unknown"
	AccessMaybeOtherKind AccessReason = "authorizer-unknown"
)

// AccessCheck is the answer of [CheckAccess].
type AccessCheck struct {
	Allowed Verdict
	Reason  AccessReason
	// ByRules is the answer of Kafka's own authorizer for a principal that is no super user.
	ByRules Verdict
	// Rules are those behind ByRules. There can be two: one for the best host, and one for the worst.
	Rules []admin.ACL
}

// CheckAccess decides as Kafka's StandardAuthorizer does. A super user may do anything. For others a rule that
// denies beats one that allows, and the default holds only for a resource with no rule at all, for anyone.
func CheckAccess(facts AccessFacts, request AccessRequest) AccessCheck {
	if facts.NoAuthorizer {
		return AccessCheck{Allowed: Yes, ByRules: Yes, Reason: AccessNoAuthorizer}
	}
	check := judgeByRules(facts, request)
	switch {
	case facts.Standard != Yes:
		check.Reason = AccessMaybeOtherKind
	case facts.SuperUser == Yes:
		check.Allowed = Yes
		check.Reason = AccessSuperUser
	case facts.SuperUser == CannotTell && check.ByRules == No:
		check.Reason = AccessMaybeSuperUser
	default:
		check.Allowed = check.ByRules
	}
	return check
}

func judgeByRules(facts AccessFacts, request AccessRequest) AccessCheck {
	guarded := false
	rules := hostRules{}
	for _, rule := range facts.Rules {
		// A filter takes an empty name for any, but a group can be called that.
		if !request.Filter().Matches(rule) || request.Name == "" && rule.Name != "*" {
			continue
		}
		guarded = true
		if (rule.Principal == request.Principal || rule.Principal == "User:*") && covers(rule, request.Operation) {
			rules.add(rule, facts.HostRanges)
		}
	}
	if !guarded && facts.OpenByDefault == Yes {
		return AccessCheck{ByRules: Yes, Reason: AccessOpenByDefault}
	}
	if !guarded && facts.OpenByDefault == CannotTell {
		return AccessCheck{Reason: AccessDefaultUnknown}
	}

	hosts := []netip.Addr{request.Host.Unmap().WithZone("")}
	if !request.Host.IsValid() {
		hosts = rules.boundaries()
	}
	var allow, deny admin.ACL
	var none admin.ACL
	unmatched := false
	for _, host := range hosts {
		switch rule := rules.decide(host); rule.Permission {
		case kmsg.ACLPermissionTypeAllow:
			allow = cmp.Or(allow, rule)
		case kmsg.ACLPermissionTypeDeny:
			deny = cmp.Or(deny, rule)
		default:
			unmatched = true
		}
	}
	deciding := slices.DeleteFunc([]admin.ACL{allow, deny}, func(rule admin.ACL) bool { return rule == none })
	switch {
	case allow == none && unmatched:
		return AccessCheck{ByRules: No, Reason: AccessNoAllowRule}
	case allow == none:
		return AccessCheck{ByRules: No, Reason: AccessDenyRule, Rules: deciding}
	case deny == none && !unmatched:
		return AccessCheck{ByRules: Yes, Reason: AccessAllowRule, Rules: deciding}
	}
	return AccessCheck{Reason: AccessDependsOnHost, Rules: deciding}
}

// covers reports whether a rule is about an operation. Allowing a change also allows a look, but denying one
// implies nothing.
func covers(rule admin.ACL, operation kmsg.ACLOperation) bool {
	if rule.Operation == operation || rule.Operation == kmsg.ACLOperationAll {
		return true
	}
	if rule.Permission != kmsg.ACLPermissionTypeAllow {
		return false
	}
	switch rule.Operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return operation == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return operation == kmsg.ACLOperationDescribeConfigs
	}
	return false
}
