package metadata

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAuthorize(t *testing.T) {
	const (
		allow, deny            = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
		read, describe, anyAll = kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationAll
	)
	rule := func(name string, permission kmsg.ACLPermissionType, principal string, op kmsg.ACLOperation) ACL {
		return ACL{kmsg.ACLResourceTypeTopic, name, kmsg.ACLResourcePatternTypeLiteral, principal, "*", op, permission}
	}
	prefixed := rule("ord", allow, "User:a", read)
	elsewhere := rule("orders", allow, "User:a", read)
	group := rule("orders", deny, "User:a", read)
	prefixed.Pattern = kmsg.ACLResourcePatternTypePrefixed
	elsewhere.Host = "127.0.0.2"
	group.Kind = kmsg.ACLResourceTypeGroup
	closed, open := Policy{Enabled: true}, Policy{Enabled: true, OpenByDefault: true}
	for name, c := range map[string]struct {
		policy Policy
		acls   []ACL
		op     kmsg.ACLOperation
		want   bool
	}{
		"no authorizer": {Policy{}, []ACL{rule("*", deny, "User:*", anyAll)}, read, true},
		"super user": {
			Policy{Enabled: true, SuperUsers: []string{"User:a"}}, []ACL{rule("*", deny, "User:*", anyAll)}, read, true,
		},
		"closed by default":               {closed, nil, read, false},
		"open by default":                 {open, []ACL{group}, read, true},
		"another's rule closes the topic": {open, []ACL{rule("orders", allow, "User:b", read)}, read, false},
		"wildcards":                       {closed, []ACL{rule("*", allow, "User:*", anyAll)}, read, true},
		"prefix":                          {closed, []ACL{prefixed}, read, true},
		"a literal is no prefix":          {closed, []ACL{rule("ord", allow, "User:a", read)}, read, false},
		"another host":                    {closed, []ACL{elsewhere}, read, false},
		"denial wins":                     {closed, []ACL{prefixed, rule("orders", deny, "User:*", read)}, read, false},
		"read implies describe":           {closed, []ACL{prefixed}, describe, true},
		"describe does not imply read":    {closed, []ACL{rule("orders", allow, "User:a", describe)}, read, false},
		"a denial implies nothing": {
			closed, []ACL{prefixed, rule("orders", deny, "User:a", read)}, describe, true,
		},
	} {
		image := &Image{ACLs: c.acls}
		got := image.Authorize(c.policy, Client{"User:a", "127.0.0.1"}, c.op, kmsg.ACLResourceTypeTopic, "orders")
		if got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
