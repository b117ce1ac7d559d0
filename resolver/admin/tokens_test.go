package admin_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

func withTokens() brokerlab.Config {
	return brokerlab.Config{KRaft: true, Settings: map[string]string{"delegation.token.secret.key": "secret"}}
}

func TestATokenFromCreationToExpiry(t *testing.T) {
	onSecuredRig(t, withTokens(), func(r *rig) {
		r.must(r.lab.DelayMetadata(3, time.Second))
		bob := kadm.Principal{Type: "User", Name: "bob"}
		spec := kadm.CreateDelegationToken{Renewers: []kadm.Principal{{Name: "bob"}}, MaxLifetime: 48 * time.Hour}
		start := time.Now()
		token, err := r.CreateDelegationToken(r.ctx, spec)
		r.must(err)
		same(r, "waited for broker 3", time.Since(start) >= time.Second, true)
		same(r, "lifetime", token.MaxTimestamp.Sub(token.IssueTimestamp), 48*time.Hour)
		same(r, "renewers", token.Renewers, []kadm.Principal{bob})
		listed := func(owners ...kadm.Principal) kadm.DelegationTokens {
			tokens, err := r.DescribeDelegationTokens(r.ctx, owners...)
			r.must(err)
			return tokens
		}
		same(r, "all tokens", listed(), kadm.DelegationTokens{token})
		same(r, "bob's tokens", listed(kadm.Principal{Name: "carol"}), nil)

		start = time.Now()
		expiry, err := r.RenewDelegationToken(r.ctx, token.HMAC, time.Hour)
		r.must(err)
		same(r, "expires in", expiry.Sub(start).Round(time.Minute), time.Hour)
		same(r, "listed expiry", listed()[0].ExpiryTimestamp, expiry)

		r.must(errOnly(r.ExpireDelegationToken(r.ctx, token.HMAC, 0)))
		same(r, "tokens that are left", listed(), nil)
		r.failures(errOnly(r.RenewDelegationToken(r.ctx, token.HMAC, 0)), " DELEGATION_TOKEN_NOT_FOUND")
	})
}

func TestALostTokenIsNotMadeTwice(t *testing.T) {
	onSecuredRig(t, withTokens(), func(r *rig) {
		r.lose(kmsg.CreateDelegationToken, true)
		r.failures(errOnly(r.CreateDelegationToken(r.ctx, kadm.CreateDelegationToken{})), " OUTCOME_UNKNOWN")
		same(r, "requests", len(r.sent(kmsg.CreateDelegationToken)), 1)
	})
}
