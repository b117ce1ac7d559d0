package admin_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func (r *rig) verdicts(c *admin.Client) (verdicts []admin.TransactionVerdict) {
	r.Helper()
	open, err := c.CheckOpenTransactions(r.ctx, partitionSet("t1"))
	undecided := 0
	for _, t := range open {
		verdicts = append(verdicts, t.Verdict)
		if t.Verdict == admin.TransactionCannotTell {
			undecided++
		}
	}
	same(r, fmt.Sprint("failures in ", err), len(resolver.Failures(err)), undecided)
	return verdicts
}

func TestNotSeen_AHiddenTransactionIsNeverHanging(t *testing.T) {
	const running, hanging, cannotTell = admin.TransactionRunning, admin.TransactionHanging, admin.TransactionCannotTell
	ids := func(name string) admin.ACL {
		return allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, name)
	}
	denied := func(name string) admin.ACL {
		rule := ids(name)
		rule.Permission = kmsg.ACLPermissionTypeDeny
		return rule
	}
	cluster := allow(kmsg.ACLOperationAlter, kmsg.ACLResourceTypeCluster, "kafka-cluster")
	topics := allow(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "*")
	oneTopic := allow(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "t1")
	type rules = []admin.ACL
	type verdicts = []admin.TransactionVerdict
	for name, c := range map[string]struct {
		rules []admin.ACL
		// x1 runs in partition 0 and hangs in 1. No coordinator knows the producer in 2.
		want []admin.TransactionVerdict
	}{
		"every right": {rules{cluster, topics, ids("*"), ids("y*")}, verdicts{running, hanging, hanging}},
		"no id":       {rules{cluster, topics}, verdicts{cannotTell, cannotTell, cannotTell}},
		"some ids":    {rules{cluster, topics, ids("x*")}, verdicts{running, hanging, cannotTell}},
		"all ids but one": {
			rules{cluster, topics, ids("*"), denied("x1")}, verdicts{cannotTell, cannotTell, cannotTell},
		},
		"all but a prefix": {
			rules{cluster, topics, ids("*"), denied("x*")}, verdicts{cannotTell, cannotTell, cannotTell},
		},
		"not the rules":       {rules{topics, ids("*")}, verdicts{running, hanging, cannotTell}},
		"not the state topic": {rules{cluster, oneTopic, ids("*")}, verdicts{running, hanging, cannotTell}},
	} {
		t.Run(name, func(t *testing.T) {
			onSecuredRig(t, unverified(), func(r *rig) {
				r.topic("t1", []int32{1}, []int32{2}, []int32{3})
				x1 := r.begin("x1")
				r.write("t1", 1, 1, x1)
				r.write("t1", 2, 1, producer{txnID: new("forgotten"), id: x1.id + 500})
				alice := r.user("alice", c.rules...)
				same(r, "verdicts", r.verdicts(alice), c.want)
				found, _ := alice.FindHangingTransactions(r.ctx, partitionSet("t1", 0), 0)
				same(r, "hanging in the live partition", len(found), 0)
			})
		})
	}
}

// On an open cluster, another user's rule on an id hides it from everyone else.
func TestNotSeen_AnotherUsersRuleHidesATransaction(t *testing.T) {
	cfg := unverified()
	cfg.Settings["allow.everyone.if.no.acl.found"] = "true"
	onSecuredRig(t, cfg, func(r *rig) {
		r.topic("t1", []int32{1})
		r.begin("x1")
		r.user("bob", allow(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, "x1"))
		same(r, "verdicts", r.verdicts(r.user("alice")), []admin.TransactionVerdict{admin.TransactionCannotTell})
	})
}

func TestNotSeen_AnEmptyListOfTransactionsNeedsAnAnswerAboutRights(t *testing.T) {
	onSecuredRig(t, unverified(), func(r *rig) {
		r.topic("t1", []int32{1})
		r.begin("x1")
		alice := r.user("alice", allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "t1"))
		r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DescribeTransactions}, Delay: time.Hour})
		r.failures(errOnly(alice.ListTransactions(r.ctx, nil, nil)), " TIMEOUT")
	})
}

func TestNotSeen_AnEmptyListOfHiddenTransactionsIsAnError(t *testing.T) {
	for _, topics := range []string{"*", "t1"} {
		onSecuredRig(t, unverified(), func(r *rig) {
			r.topic("t1", []int32{1})
			r.begin("x1")
			rules := []admin.ACL{allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topics)}
			alice := r.user("alice", rules...)
			r.failures(errOnly(alice.ListTransactions(r.ctx, nil, nil)), " TRANSACTIONAL_ID_AUTHORIZATION_FAILED")
			r.failures(errOnly(alice.DescribeTransactions(r.ctx)), " TRANSACTIONAL_ID_AUTHORIZATION_FAILED")
			if denials := r.denials("__transaction_state"); topics == "t1" && denials > 2 {
				r.Errorf("%d denials", denials)
			}

			alice = r.user("alice", allow(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, "*"))
			r.must(errOnly(alice.ListTransactions(r.ctx, nil, []string{"CompleteAbort"})))
		})
	}
}
