package change_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestATokenThatWasRenewedMeanwhileIsSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{
			InMemory: true, KRaft: true, Users: map[string]string{"alice": "alice"},
			Settings: map[string]string{"delegation.token.secret.key": "secret"},
		})
		login := plain.Auth{User: "alice", Pass: "alice"}.AsMechanism()
		client, err := admin.Open(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial, SASL: login})
		c := &cluster{T: t, ctx: t.Context(), lab: lab, client: client}
		c.must(err)
		defer client.Close()
		token := applyAll(change.CreateToken(c.ctx, client, kadm.CreateDelegationToken{}))(c).Changes[0].Token

		expire, err := change.ExpireToken(c.ctx, client, token.TokenID, 0)
		c.must(err)
		renew, err := change.RenewToken(c.ctx, client, token.TokenID, time.Minute)
		c.must(err)
		theirs, err := client.RenewDelegationToken(c.ctx, token.HMAC, time.Hour)
		c.must(err)
		for _, plan := range []*change.Plan[*change.TokenChange]{expire, renew} {
			wantSame(c, 0, len(plan.Changes[0].Token.HMAC))
			c.refuses(plan.Apply(c.ctx, change.Accept(change.LocksOut)), admin.ErrStalePlan, "it now expires at")
		}
		tokens, err := client.DescribeDelegationTokens(c.ctx)
		c.must(err)
		wantSame(c, theirs, tokens[0].ExpiryTimestamp)
	})
}
