package change

import (
	"cmp"
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

// checkNewRules refuses the rules that Kafka would store and never match. A deny
// rule of that kind looks like protection and is none.
func checkNewRules(ctx context.Context, client *admin.Client, rules []admin.ACL) error {
	hostRange := ""
	for _, rule := range rules {
		err := cmp.Or(checkResource(rule), checkOperation(rule), CheckPrincipal(rule.Principal), checkHost(rule.Host))
		if err != nil {
			return admin.ACLItem(rule).Failed(err) // A spec can have thousands of rules.
		}
		if strings.Contains(rule.Host, "/") {
			hostRange = rule.Host
		}
	}
	if hostRange == "" {
		return nil
	}
	features, err := client.DescribeFeatures(ctx)
	if err != nil || diagnose.MatchesHostRanges(features) {
		return err
	}
	return resolver.Invalidf("this cluster would never match the host %s, since a range needs metadata.version "+
		"%s; give each address", hostRange, diagnose.HostRangesRelease)
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

func checkResource(rule admin.ACL) error {
	literal := rule.Pattern == kmsg.ACLResourcePatternTypeLiteral
	prefix, starred := strings.CutSuffix(rule.Name, "*")
	switch {
	case !literal && rule.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return resolver.Invalidf("the pattern type of a new rule is literal or prefixed")
	case rule.Name == "":
		return resolver.Invalidf("a rule's resource needs a name")
	case rule.Type == kmsg.ACLResourceTypeCluster && rule.Name != "kafka-cluster":
		return resolver.Invalidf("in a rule every cluster is called kafka-cluster, not %q", rule.Name)
	case rule.Name == "*" && literal:
		return nil
	case rule.Name == "*":
		return resolver.Invalidf("Kafka would never match the prefix *; for every name, use * with the literal type")
	case starred:
		return resolver.Invalidf("Kafka would never match %q, as * is no wildcard inside a name; "+
			"use %q with the prefixed type", rule.Name, prefix)
	case rule.Type == kmsg.ACLResourceTypeTopic && !topicName.MatchString(rule.Name):
		return resolver.Invalidf("Kafka would never match %q, which no topic can be called; "+
			"name each topic by itself, in letters, digits, dots, underscores and hyphens", rule.Name)
	case rule.Type == kmsg.ACLResourceTypeUser && literal:
		return CheckPrincipal(rule.Name)
	}
	return nil
}

// checkedOperations lists the operations that Kafka ever checks on a kind of resource.
func checkedOperations(kind kmsg.ACLResourceType) []string {
	return strings.Fields(map[kmsg.ACLResourceType]string{
		kmsg.ACLResourceTypeTopic: "read write create describe delete alter describe_configs alter_configs",
		kmsg.ACLResourceTypeGroup: "read describe delete describe_configs alter_configs",
		kmsg.ACLResourceTypeCluster: "create cluster_action describe_configs alter_configs idempotent_write " +
			"alter describe",
		kmsg.ACLResourceTypeTransactionalId: "describe write two_phase_commit",
		kmsg.ACLResourceTypeDelegationToken: "describe",
		kmsg.ACLResourceTypeUser:            "create_tokens describe_tokens",
	}[kind])
}

func checkOperation(rule admin.ACL) error {
	checked := checkedOperations(rule.Type)
	operation := strings.ToLower(admin.Operation(rule.Operation).String())
	if rule.Operation == kmsg.ACLOperationAll || slices.Contains(checked, operation) {
		return nil
	}
	advice := "it has " + strings.Join(checked, ", ")
	if rule.Type == kmsg.ACLResourceTypeGroup && rule.Operation == kmsg.ACLOperationWrite {
		advice = "joining a group and committing both need read"
	}
	return resolver.Invalidf("Kafka never checks %s on a %s, so the rule would never match; %s",
		operation, strings.ToLower(rule.Type.String()), advice)
}

// CheckPrincipal refuses a principal that no client can have, such as "alice"
// or "user:alice" in place of "User:alice".
func CheckPrincipal(principal string) error {
	kind, name, _ := strings.Cut(principal, ":")
	meant := strings.TrimSpace(kind) + ":" + strings.TrimSpace(name)
	if strings.EqualFold(strings.TrimSpace(kind), "User") {
		meant = "User:" + strings.TrimSpace(name)
	}
	switch {
	case kind == "" || name == "":
		return resolver.Invalidf("a principal is TYPE:NAME, such as User:alice, not %q", principal)
	case principal != meant:
		return resolver.Invalidf("Kafka would never match %q; write %s", principal, meant)
	case strings.Contains(name, ",User:") || strings.Contains(name, ";User:"):
		return resolver.Invalidf("Kafka would never match %q, which it takes for one name; "+
			"give each principal by itself", principal)
	case name != "*" && strings.HasSuffix(name, "*"):
		return resolver.Invalidf("Kafka would never match %q, as * is no wildcard inside a name; "+
			"name each principal, or write %s:* for all", principal, kind)
	}
	return nil
}

func checkHost(host string) error {
	prefix, err := netip.ParsePrefix(host)
	if prefix.Addr().Is4In6() {
		return resolver.Invalidf("Kafka takes no range such as %s; write it in IPv4", host)
	}
	if err == nil || host == "*" {
		return nil
	}
	address, err := netip.ParseAddr(host)
	if err != nil {
		return resolver.Invalidf("the host %q is not an IP address or *, so Kafka would never match it", host)
	}
	if meant := diagnose.HostText(address); host != meant {
		return resolver.Invalidf("Kafka would never match the host %q; write %s", host, meant)
	}
	return nil
}
