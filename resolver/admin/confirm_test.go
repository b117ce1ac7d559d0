package admin_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/routing"
)

// unconfirmed checks that err says of exactly one item that it was applied and not confirmed.
func (r *rig) unconfirmed(err error) {
	r.Helper()
	if len(resolver.Failures(err)) != 1 || !errors.Is(err, admin.ErrNotVisible) {
		r.Fatalf("got %v, want one write that is not confirmed", err)
	}
}

func TestUnconfirmed_AWriteWhoseReadBackFailsSaysSo(t *testing.T) {
	writes := map[string]struct {
		readBack kmsg.Key
		write    func(r *rig) error
	}{
		"a reassignment": {kmsg.ListPartitionReassignments, func(r *rig) error {
			client := r.With(admin.AllowFewerReplicas())
			moved, err := client.AlterPartitionAssignments(r.ctx, assignment("t1", 0, 2, 3))
			r.must(moved["t1"][0].Err)
			return err
		}},
		"a topic": {kmsg.Metadata, func(r *rig) error { return errOnly(r.CreateTopic(r.ctx, 1, 1, nil, "t2")) }},
		"a config": {kmsg.DescribeConfigs, func(r *rig) error {
			return errOnly(r.AlterTopicConfigs(r.ctx, setting("retention.ms", "1"), "t1"))
		}},
		"a broker's config": {kmsg.DescribeConfigs, func(r *rig) error {
			return errOnly(r.AlterBrokerConfigs(r.ctx, setting("log.cleaner.threads", "2"), 2))
		}},
		"a quota": {kmsg.DescribeClientQuotas, func(r *rig) error {
			return errOnly(r.AlterClientQuotas(r.ctx, []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "user"}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 5}},
			}}))
		}},
		"a password": {kmsg.DescribeUserSCRAMCredentials, func(r *rig) error {
			return errOnly(r.AlterUserSCRAMs(r.ctx, nil,
				[]kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "x"}}))
		}},
	}
	for name, w := range writes {
		for how, fault := range map[string]brokerlab.Fault{
			"refused": {Code: kerr.ClusterAuthorizationFailed.Code},
			"silent":  {Delay: time.Hour},
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				onRig(t, brokerlab.Config{}, func(r *rig) {
					r.topic("t1", []int32{1, 2})
					// The fault begins with the write, so that it spares the look-ups before it.
					var wrote atomic.Bool
					fault.Match = func(req kmsg.Request) bool {
						key := kmsg.Key(req.Key())
						if routing.Of(key).Mutates {
							wrote.Store(true)
						}
						return wrote.Load() && key == w.readBack
					}
					r.lab.Inject(fault)
					r.unconfirmed(w.write(r))
				})
			})
		}
	}
}

func TestUnconfirmed_AUserWhoMayCreateAndNotDescribe(t *testing.T) {
	onSecuredRig(t, brokerlab.Config{}, func(r *rig) {
		alice := r.user("alice", allow(kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, "t1"))
		created, err := alice.CreateTopic(r.ctx, 1, 1, nil, "t1")
		r.must(created.Err)
		r.unconfirmed(err)
	})
}
