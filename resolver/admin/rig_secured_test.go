package admin_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// onSecuredRig is onRig with an authorizer. The rig's own clients are a super user.
func onSecuredRig(t *testing.T, cfg brokerlab.Config, test func(r *rig)) {
	t.Helper()
	settings := map[string]string{
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:root",
		"allow.everyone.if.no.acl.found": "false",
	}
	maps.Copy(settings, cfg.Settings)
	cfg.Settings = settings
	cfg.Users = map[string]string{"root": "root", "alice": "alice"}
	onRig(t, cfg, test)
}

func loginAs(name string) sasl.Mechanism { return plain.Auth{User: name, Pass: name}.AsMechanism() }

// allow gives a rule with no principal. A name that ends in "*", other than "*" itself, is a prefix.
func allow(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) admin.ACL {
	rule := admin.ACL{
		Type: kind, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral,
		Host: "*", Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
	}
	if prefix, found := strings.CutSuffix(name, "*"); found && prefix != "" {
		rule.Name = prefix
		rule.Pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	return rule
}

// user gives a user these rules, and returns a client of that user.
func (r *rig) user(name string, rules ...admin.ACL) *admin.Client {
	r.Helper()
	for i := range rules {
		rules[i].Principal = "User:" + name
	}
	r.must(errOnly(r.client(resolver.Config{}).CreateACLs(r.ctx, rules...)))
	return r.client(resolver.Config{ClientID: rigClientID, SASL: loginAs(name)})
}
