package change

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// TokenChange is a delegation token that is made, renewed or expired.
type TokenChange struct {
	Entry
	// Token is the token as it is, and once the change is done as it has become. Of
	// one that is yet to be made, only what was asked for is known. Its HMAC is set
	// only by the plan that made it.
	Token kadm.DelegationToken
	// OldExpiry is the zero time for a new token.
	OldExpiry time.Time
}

// Summary implements [Change].
func (c *TokenChange) Summary() Summary {
	if c.OldExpiry.IsZero() {
		return Summary{What: "delegation token", New: "a new token"}
	}
	return Summary{
		What: "token " + c.Token.TokenID + ": expiry", Old: c.OldExpiry.Format(time.RFC3339), New: "as Kafka decides",
	}
}

// CreateToken plans to make a delegation token.
func CreateToken(
	ctx context.Context, client *admin.Client, want kadm.CreateDelegationToken,
) (*Plan[*TokenChange], error) {
	// A listing is refused wherever tokens are: on a cluster or a connection that has none.
	if _, err := client.DescribeDelegationTokens(ctx); err != nil {
		return nil, err
	}
	c := &TokenChange{Entry: planned(resolver.NamedItem(resolver.KindToken, ""))}
	c.Token.Renewers = want.Renewers
	if want.Owner != nil {
		c.Token.Owner = *want.Owner
	}
	return newPlan(ctx, client, operation[*TokenChange]{
		noUndo: "a token is taken back by expiring it",
		write: func(ctx context.Context, _ []*TokenChange) error {
			token, err := client.CreateDelegationToken(ctx, want)
			if token.TokenID != "" {
				c.Token = token
			}
			return err
		},
	}, []*TokenChange{c})
}

// RenewToken plans to have the token with this id expire after period, or after the
// cluster's default if that is 0. No token outlives its MaxTimestamp.
func RenewToken(
	ctx context.Context, client *admin.Client, id string, period time.Duration,
) (*Plan[*TokenChange], error) {
	token, err := findToken(ctx, client, id)
	if err != nil {
		return nil, err
	}
	c := expiryChange(token)
	if period > 0 && time.Until(token.ExpiryTimestamp) > period {
		c.riskf(LocksOut, "it would expire sooner than it does now, at %s", c.OldExpiry.Format(time.RFC3339))
	}
	return planExpiry(ctx, client, c, func(ctx context.Context) (time.Time, error) {
		return client.RenewDelegationToken(ctx, token.HMAC, period)
	})
}

// ExpireToken plans to end the token with this id after period, or at once if that is 0.
func ExpireToken(
	ctx context.Context, client *admin.Client, id string, period time.Duration,
) (*Plan[*TokenChange], error) {
	token, err := findToken(ctx, client, id)
	if err != nil {
		return nil, err
	}
	c := expiryChange(token)
	c.riskf(LocksOut, "clients that have this token could no longer log in")
	return planExpiry(ctx, client, c, func(ctx context.Context) (time.Time, error) {
		return client.ExpireDelegationToken(ctx, token.HMAC, period)
	})
}

// findToken also gives the token's secret, by which alone Kafka's requests know it.
func findToken(ctx context.Context, client *admin.Client, id string) (kadm.DelegationToken, error) {
	tokens, err := client.DescribeDelegationTokens(ctx)
	if err != nil {
		return kadm.DelegationToken{}, err
	}
	at := slices.IndexFunc(tokens, func(t kadm.DelegationToken) bool { return t.TokenID == id })
	if at < 0 {
		// The id is left out in case the secret was given by mistake.
		return kadm.DelegationToken{}, resolver.Refusef(kerr.DelegationTokenNotFound,
			"no token that this user may see has this id")
	}
	return tokens[at], nil
}

func expiryChange(token kadm.DelegationToken) *TokenChange {
	token.HMAC = nil
	item := resolver.NamedItem(resolver.KindToken, token.TokenID)
	return &TokenChange{Entry: planned(item), Token: token, OldExpiry: token.ExpiryTimestamp}
}

// planExpiry plans a write that returns the token's new expiry.
func planExpiry(
	ctx context.Context, client *admin.Client, c *TokenChange, write func(context.Context) (time.Time, error),
) (*Plan[*TokenChange], error) {
	return newPlan(ctx, client, operation[*TokenChange]{
		noUndo: "Kafka counts an expiry from the moment of the request, and removes a token that has expired",
		lookAgain: func(ctx context.Context, _ []*TokenChange) error {
			now, err := findToken(ctx, client, c.Token.TokenID)
			if err == nil && !now.ExpiryTimestamp.Equal(c.OldExpiry) {
				c.stalef("it now expires at %s", now.ExpiryTimestamp.Format(time.RFC3339))
			}
			return err
		},
		write: func(ctx context.Context, _ []*TokenChange) error {
			expiry, err := write(ctx)
			if !expiry.IsZero() {
				c.Token.ExpiryTimestamp = expiry
			}
			return err
		},
	}, []*TokenChange{c})
}
