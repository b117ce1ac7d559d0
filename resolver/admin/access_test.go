package admin_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func loginTo(t *testing.T, lab *brokerlab.Lab, login sasl.Mechanism) *admin.Client {
	r, err := resolver.New(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial, SASL: login})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return admin.New(r)
}

// onAccessLab runs test as root, on a secured lab whose brokers learn of changes late.
func onAccessLab(t *testing.T, test func(*testing.T, *brokerlab.Lab, *admin.Client)) {
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{InMemory: true, KRaft: true, Users: map[string]string{"root": "root"}})
		for id := range int32(3) {
			if err := lab.DelayMetadata(id+1, 300*time.Millisecond); err != nil {
				t.Fatal(err)
			}
		}
		test(t, lab, loginTo(t, lab, scram.Auth{User: "root", Pass: "root"}.AsSha256Mechanism()))
	})
}

func readRule(principal string) admin.ACL {
	return admin.ACL{
		Type: kmsg.ACLResourceTypeTopic, Name: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral,
		Principal: principal, Host: "*", Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
}

func wantRules(t *testing.T, c *admin.Client, want ...admin.ACL) {
	t.Helper()
	if got, err := c.DescribeACLs(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Errorf("the rules are %v, %v; want %v", got, err, want)
	}
}

func TestCreateACLsReportsEachRule(t *testing.T) {
	onAccessLab(t, func(t *testing.T, _ *brokerlab.Lab, c *admin.Client) {
		good, bad := readRule("User:alice"), readRule("bob")
		results, err := c.CreateACLs(t.Context(), good, bad)
		partial, ok := errors.AsType[*resolver.PartialError](err)
		if !ok || len(partial.Errors) != 1 || len(results) != 2 || results[0].Err != nil || results[1].ACL != bad ||
			!errors.Is(results[1].Err, kerr.InvalidRequest) {
			t.Fatalf("got %v, %v", results, err)
		}
		if results[1].Err.Error() == kerr.InvalidRequest.Error() {
			t.Error("the broker's own message is lost")
		}
		wantRules(t, c, good)
	})
}

func TestDeleteACLsTakesNoWildcardAndReadsBack(t *testing.T) {
	onAccessLab(t, func(t *testing.T, lab *brokerlab.Lab, c *admin.Client) {
		alice, bob, wild := readRule("User:alice"), readRule("User:bob"), readRule("User:bob")
		wild.Operation = kmsg.ACLOperationAny
		if _, err := c.CreateACLs(t.Context(), alice, bob); err != nil {
			t.Fatal(err)
		}
		if _, err := c.DeleteACLs(t.Context(), alice, wild); !errors.Is(err, resolver.ErrInvalidArgument) {
			t.Errorf("a wildcard gives %v", err)
		}
		if _, err := c.DeleteACLs(t.Context()); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Second)
		wantRules(t, c, alice, bob)

		lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DeleteACLs}, Drop: true, AfterApply: true, Count: 1})
		if _, err := c.DeleteACLs(t.Context(), alice); err != nil {
			t.Errorf("a lost reply gives %v", err)
		}
		wantRules(t, c, bob)

		lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DeleteACLs}, Drop: true, Count: 1})
		if _, err := c.DeleteACLs(t.Context(), bob); !errors.Is(err, resolver.ErrOutcomeUnknown) {
			t.Errorf("a lost request gives %v", err)
		}
		wantRules(t, c, bob)
	})
}

func TestAlterClientQuotasReportsEachEntity(t *testing.T) {
	onAccessLab(t, func(t *testing.T, _ *brokerlab.Lab, c *admin.Client) {
		results, err := c.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{
			{
				Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: "no_such_rate", Value: 1}},
			},
			{
				Entity: kadm.ClientQuotaEntity{{Type: "user"}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 5}},
			},
		})
		if !errors.Is(err, kerr.InvalidRequest) || len(results) != 2 || results[0].ErrMessage == "" ||
			results[1].Err != nil {
			t.Fatalf("got %v, %v", results, err)
		}
		quotas, err := c.DescribeClientQuotas(t.Context(), false, nil)
		if err != nil || len(quotas) != 1 || quotas[0].Entity[0].Name != nil || quotas[0].Values[0].Value != 5 {
			t.Errorf("got %v, %v", quotas, err)
		}
	})
}

func TestAlterUserSCRAMs(t *testing.T) {
	onAccessLab(t, func(t *testing.T, lab *brokerlab.Lab, c *admin.Client) {
		set := func(password string) error {
			_, err := c.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{
				{User: "alice", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password},
			})
			return err
		}
		if err := set(""); !errors.Is(err, resolver.ErrInvalidArgument) {
			t.Errorf("no password gives %v", err)
		}
		if err := set("first"); err != nil {
			t.Fatal(err)
		}
		if _, err := loginTo(t, lab, scram.Auth{User: "alice",
			Pass: "first"}.AsSha512Mechanism()).ListBrokers(t.Context()); err != nil {
			t.Errorf("the new user cannot log in: %v", err)
		}

		// The old password looks just like the new one, so reading back would prove nothing.
		lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.AlterUserSCRAMCredentials}, Drop: true, Count: 1})
		if err := set("second"); !errors.Is(err, resolver.ErrOutcomeUnknown) {
			t.Errorf("a lost request gives %v", err)
		}

		lab.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.AlterUserSCRAMCredentials}, Drop: true, AfterApply: true, Count: 1,
		})
		if _, err := c.AlterUserSCRAMs(t.Context(), []kadm.DeleteSCRAM{
			{User: "alice", Mechanism: kadm.ScramSha512},
		}, nil); err != nil {
			t.Errorf("a delete whose reply is lost gives %v", err)
		}
		if users, err := c.DescribeUserSCRAMs(t.Context(), "alice"); !errors.Is(err, kerr.ResourceNotFound) ||
			users["alice"].Err == nil {
			t.Errorf("got %v, %v", users, err)
		}
	})
}
