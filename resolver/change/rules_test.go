package change_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func denyRule(edit func(*admin.ACL)) []admin.ACL {
	rule := admin.ACL{
		Type: kmsg.ACLResourceTypeTopic, Name: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:a", Host: "*", Operation: kmsg.ACLOperationWrite, Permission: kmsg.ACLPermissionTypeDeny,
	}
	edit(&rule)
	return []admin.ACL{rule}
}

func (c *cluster) rules() []admin.ACL {
	rules, err := c.client.DescribeACLs(c.ctx)
	c.must(err)
	return rules
}

func TestDenyingTheClusterOrEveryoneIsARisk(t *testing.T) {
	onClusterWith(t, brokerlab.Config{}, func(c *cluster) {
		risksOf := func(edit func(*admin.ACL)) []change.RiskKind {
			plan, err := change.Rules(c.ctx, c.client, denyRule(edit), nil)
			c.must(err)
			return plan.Risks()
		}
		locksOut := []change.RiskKind{change.LocksOut}
		wantSame(c, nil, risksOf(func(*admin.ACL) {}))
		wantSame(c, locksOut, risksOf(func(r *admin.ACL) { r.Principal = "User:*" }))
		wantSame(c, locksOut, risksOf(func(r *admin.ACL) {
			r.Type, r.Name, r.Operation = kmsg.ACLResourceTypeCluster, "kafka-cluster", kmsg.ACLOperationAlter
		}))
	})
}

func TestARuleThatWouldNeverMatchIsRefusedWithWhatWasMeant(t *testing.T) {
	onClusterWith(t, brokerlab.Config{Features: map[string]int16{admin.MetadataVersion: 25}}, func(c *cluster) {
		for want, edit := range map[string]func(*admin.ACL){
			"use * with the literal type": func(r *admin.ACL) {
				r.Name, r.Pattern = "*", kmsg.ACLResourcePatternTypePrefixed
			},
			`use "pay" with the prefixed`: func(r *admin.ACL) { r.Name = "pay*" },
			"name each topic by itself":   func(r *admin.ACL) { r.Name = "a,b" },
			"committing both need read":   func(r *admin.ACL) { r.Type = kmsg.ACLResourceTypeGroup },
			"it has describe":             func(r *admin.ACL) { r.Type = kmsg.ACLResourceTypeDelegationToken },
			"write User:a":                func(r *admin.ACL) { r.Principal = "user: a" },
			"each principal by itself":    func(r *admin.ACL) { r.Principal = "User:a,User:b" },
			"is called kafka-cluster":     func(r *admin.ACL) { r.Type = kmsg.ACLResourceTypeCluster },
			"write it in IPv4":            func(r *admin.ACL) { r.Host = "::ffff:10.0.0.0/104" },
			"write User:* for all":        func(r *admin.ACL) { r.Principal = "User:app-*" },
			"write 2001:db8:0:0:0:0:0:1":  func(r *admin.ACL) { r.Host = "2001:DB8::1" },
			"needs metadata.version":      func(r *admin.ACL) { r.Host = "10.0.0.0/8" },
		} {
			_, err := change.Rules(c.ctx, c.client, denyRule(edit), nil)
			c.refuses(err, resolver.ErrInvalidArgument, want)
		}
	})
}

func TestARuleThatNeverMatchesCanBeDeletedAndRestored(t *testing.T) {
	onCluster(t, func(c *cluster) {
		odd := denyRule(func(r *admin.ACL) { r.Principal, r.Name, r.Host = "user:a", "pay*", "db.example" })
		_, err := c.client.CreateACLs(c.ctx, odd...)
		c.must(err)
		grant := change.Grant{Permission: kmsg.ACLPermissionTypeDeny, Principals: []string{"user:a"}}
		deleted := applyAll(change.DeleteRules(c.ctx, c.client, change.RuleSet{Grants: []change.Grant{grant}}))(c)
		wantSame(c, 0, len(c.rules()))
		applyAll(c.stored(deleted.Undo()).Plan(c.ctx, c.client))(c)
		wantSame(c, odd, c.rules())

		// An empty name is no wildcard.
		unnamed := []change.RuleResource{{Type: kmsg.ACLResourceTypeTopic}}
		_, err = change.DeleteRules(c.ctx, c.client, change.RuleSet{Resources: unnamed})
		c.refuses(err, kerr.ResourceNotFound, "no rule matches")
	})
}

func TestARuleThatKmsgCannotNameSurvivesASpecAndAnUndo(t *testing.T) {
	onCluster(t, func(c *cluster) {
		rules := denyRule(func(r *admin.ACL) {
			r.Type, r.Operation = kmsg.ACLResourceTypeTransactionalId, admin.OpTwoPhaseCommit
		})
		applyAll(change.Rules(c.ctx, c.client, rules, nil))(c)
		c.wantNoDrift(c.parseSpec(c.exportSpec()))
		deleted := applyAll(change.Rules(c.ctx, c.client, nil, rules))(c)
		applyAll(c.stored(deleted.Undo()).Plan(c.ctx, c.client))(c)
		wantSame(c, rules, c.rules())
	})
}

func TestARuleStaysIfItsReplacementCannotBeAdded(t *testing.T) {
	onCluster(t, func(c *cluster) {
		old := denyRule(func(*admin.ACL) {})
		applyAll(change.Rules(c.ctx, c.client, old, nil))(c)
		plan, err := change.Rules(c.ctx, c.client, denyRule(func(r *admin.ACL) { r.Name = "u" }), old)
		c.must(err)
		c.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateACLs}, Code: kerr.InvalidRequest.Code})
		c.refuses(plan.Apply(c.ctx, change.Accept(change.LocksOut)), kerr.InvalidRequest, "")
		wantStatuses(c, plan, "failed failed")
		wantSame(c, old, c.rules())
	})
}

func TestANewPasswordReplacesEveryMechanismUnlessOneIsNamed(t *testing.T) {
	onCluster(t, func(c *cluster) {
		set := func(mechanism kadm.ScramMechanism, iterations int32) []kadm.CredInfo {
			want := change.Password{User: "u", Password: "p", Mechanism: mechanism, Iterations: iterations}
			if applyAll(change.SetPassword(c.ctx, c.client, want))(c).Undo() != nil {
				t.Error("a password has an undo")
			}
			users, err := c.client.DescribeUserSCRAMs(c.ctx, "u")
			c.must(err)
			return users["u"].CredInfos
		}
		short := func(n int32) kadm.CredInfo { return kadm.CredInfo{Mechanism: kadm.ScramSha256, Iterations: n} }
		long := func(n int32) kadm.CredInfo { return kadm.CredInfo{Mechanism: kadm.ScramSha512, Iterations: n} }
		wantSame(c, []kadm.CredInfo{short(4096)}, set(kadm.ScramSha256, 4096))
		wantSame(c, []kadm.CredInfo{short(4097)}, set(0, 4097))
		wantSame(c, []kadm.CredInfo{short(4097), long(4098)}, set(kadm.ScramSha512, 4098))
		wantSame(c, []kadm.CredInfo{short(4099), long(4099)}, set(0, 4099))
	})
}
