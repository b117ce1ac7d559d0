package change_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/change"
)

func TestUnregisterBrokerWaitsForTheLastStep(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		refused := func(id int32, words string) {
			r.Helper()
			plan, err := change.UnregisterBroker(r.ctx, r.client, id)
			if plan != nil || !strings.Contains(err.Error(), words) {
				r.Errorf("got %v, want %q", err, words)
			}
		}
		r.place("t", on(1, 4))
		refused(9, "there is no broker 9")
		refused(4, "broker 4 is alive")
		r.must(r.lab.StopBroker(4))
		refused(4, "still holds 1 replica, such as t/0")
		r.must(r.follow(r.start(moveOf(r.here, 0, "t", on(1, 2)))))

		remove := r.lab.Inject(brokerlab.Fault{
			Keys: []kmsg.Key{kmsg.DescribeLogDirs}, Code: kerr.ClusterAuthorizationFailed.Code,
		})
		refused(4, "cannot tell whether")
		remove()

		plan, err := change.UnregisterBroker(r.ctx, r.client, 4)
		r.must(err)
		r.refuses(plan.Apply(r.ctx), change.ErrRiskNotAccepted, "irreversible")
		r.must(r.lab.StartBroker(4))
		if err := plan.Apply(r.ctx, change.Accept(change.Irreversible)); err == nil {
			r.Error("a broker that came back was unregistered")
		}

		r.must(r.lab.StopBroker(4))
		applyAll(change.UnregisterBroker(r.ctx, r.client, 4))(r.cluster)
		refused(4, "there is no broker 4")
	})
}

func TestTheVotersOfAStaticQuorumCannotChange(t *testing.T) {
	onMoveRig(t, brokerlab.Config{KRaft: true}, func(r *moveRig) {
		_, err := change.RemoveVoter(r.ctx, r.client, 1, [16]byte{})
		r.refuses(err, resolver.ErrUnsupported, "the quorum is static")
	})
}
