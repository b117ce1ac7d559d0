package admin_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
)

func (f fixture) as(user string) *kgo.Client {
	return f.connect(f.lab.Addrs(), kgo.SASL(plain.Auth{User: user, Pass: "pw"}.AsMechanism()))
}

func TestACLsGuardTopicsAndGroups(t *testing.T) {
	withLab(t, brokerlab.Config{
		Users:    map[string]string{"root": "pw", "app": "pw"},
		Settings: map[string]string{"super.users": "User:root", "allow.everyone.if.no.acl.found": "false"},
	}, func(f fixture) {
		f.must(f.lab.CreateTopic("app-orders", 1, 3, nil), f.lab.CreateTopic("other", 1, 3, nil))
		root := kadm.NewClient(f.as("root"))
		// attempts says which of produce, list and fetch offsets work for the user.
		attempts := func() []bool {
			client := f.as("app")
			produced := client.ProduceSync(f.Context(), &kgo.Record{Topic: "app-orders"}).FirstErr()
			topics, err := kadm.NewClient(client).ListTopics(f.Context())
			f.must(err)
			_, fetched := kadm.NewClient(client).FetchOffsets(f.Context(), "app-group")
			if topics.Has("other") || fetched != nil && !errors.Is(fetched, kerr.GroupAuthorizationFailed) {
				f.Errorf("the user sees %v, and fetching offsets gives %v", topics.Names(), fetched)
			}
			return []bool{produced == nil, topics.Has("app-orders"), fetched == nil}
		}
		equal(f, "without ACLs", attempts(), []bool{false, false, false})

		acls := kadm.NewACLs().Allow("User:app").AllowHosts("*").Topics("app-").Groups("app-").
			ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpWrite)
		_, err := root.CreateACLs(f.Context(), acls)
		f.must(err)
		equal(f, "with ACLs", attempts(), []bool{true, true, true})
		described, err := root.DescribeACLs(f.Context(), acls)
		f.must(err)
		equal(f, "described", len(described[0].Described)+len(described[1].Described), 2)

		_, err = root.DeleteACLs(f.Context(), acls)
		f.must(err)
		equal(f, "after their deletion", attempts(), []bool{false, false, false})
	})
}

func TestACLsNeedAnAuthorizer(t *testing.T) {
	withLab(t, brokerlab.Config{Settings: map[string]string{"authorizer.class.name": ""}}, func(f fixture) {
		req := &kmsg.CreateACLsRequest{Creations: make([]kmsg.CreateACLsRequestCreation, 1)}
		f.hasCode("create", ask[*kmsg.CreateACLsResponse](f, 1, req).Results[0].ErrorCode, kerr.SecurityDisabled)
	})
}

func TestQuotasAreStored(t *testing.T) {
	withLab(t, brokerlab.Config{}, func(f fixture) {
		alter := func(op kadm.AlterClientQuotaOp, entity ...kadm.ClientQuotaEntityComponent) error {
			results, err := f.admin.AlterClientQuotas(f.Context(), []kadm.AlterClientQuotaEntry{{
				Entity: entity, Ops: []kadm.AlterClientQuotaOp{op},
			}})
			f.must(err)
			return results[0].Err
		}
		user := kadm.ClientQuotaEntityComponent{Type: "user", Name: new("u")}
		anyClient := kadm.ClientQuotaEntityComponent{Type: "client-id"}
		count := func(strict bool) int {
			quotas, err := f.admin.DescribeClientQuotas(f.Context(), strict,
				[]kadm.DescribeClientQuotaComponent{{Type: "user", MatchName: user.Name}})
			f.must(err)
			return len(quotas)
		}
		rate := kadm.AlterClientQuotaOp{Key: "producer_byte_rate", Value: 1024}
		f.must(alter(rate, user), alter(rate, user, anyClient), alter(rate, anyClient))
		equal(f, "loose and strict matches", []int{count(false), count(true)}, []int{2, 1})
		if err := alter(kadm.AlterClientQuotaOp{Key: rate.Key, Value: -1}, user); !errors.Is(err, kerr.InvalidRequest) {
			f.Errorf("a negative rate gives %v", err)
		}
		f.must(alter(kadm.AlterClientQuotaOp{Key: rate.Key, Remove: true}, user))
		equal(f, "after a removal", []int{count(false), count(true)}, []int{1, 0})
	})
}
