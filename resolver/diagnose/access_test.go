package diagnose

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/admin"
)

// The conformance tests compare single hosts with Kafka. These cases are about all hosts at once.
func TestCheckAccessJudgesTheBestAndTheWorstHost(t *testing.T) {
	for _, tc := range []struct {
		hosts  string // a denial begins with -
		ranges bool
		want   AccessReason
	}{
		{"*", true, AccessAllowRule},
		{"* -10.0.0.1", true, AccessDependsOnHost},
		{"10.0.0.1 -*", true, AccessDenyRule},
		{"10.0.0.1 -10.0.0.0/8", true, AccessNoAllowRule},
		{"10.0.0.1 -10.0.0.0/8", false, AccessDependsOnHost},
		{"10.0.0.0/24 -10.0.0.0/25", true, AccessDependsOnHost},
		{"10.0.0.0/24 -10.0.0.0/25 -10.0.0.128/25", true, AccessNoAllowRule},
		{"0.0.0.0/0", true, AccessDependsOnHost},
		{"0.0.0.0/1 128.0.0.0/1 ::/0", true, AccessAllowRule},
		{"* -::1 -example.com", true, AccessAllowRule},
		{"* -0:0:0:0:0:0:0:1", true, AccessDependsOnHost},
	} {
		facts := AccessFacts{AccessSettings: AccessSettings{Standard: Yes, SuperUser: No}, HostRanges: tc.ranges}
		request := AccessRequest{
			Principal: "User:a", Operation: kmsg.ACLOperationRead, Type: kmsg.ACLResourceTypeTopic, Name: "t",
		}
		for host := range strings.FieldsSeq(tc.hosts) {
			rule := admin.ACL{
				Type: request.Type, Name: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:a",
				Host: strings.TrimPrefix(host, "-"), Operation: request.Operation,
				Permission: kmsg.ACLPermissionTypeAllow,
			}
			if rule.Host != host {
				rule.Permission = kmsg.ACLPermissionTypeDeny
			}
			facts.Rules = append(facts.Rules, rule)
		}
		if got := CheckAccess(facts, request); got.Reason != tc.want {
			t.Errorf("%s, with ranges %v: got %+v, want %s", tc.hosts, tc.ranges, got, tc.want)
		}
	}
}
