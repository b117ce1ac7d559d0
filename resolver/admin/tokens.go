package admin

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeDelegationTokens lists the tokens of the given owners, or of all, as far
// as the user may see them, sorted by id. Each token's HMAC is its password.
func (c *Client) DescribeDelegationTokens(
	ctx context.Context, owners ...kadm.Principal,
) (kadm.DelegationTokens, error) {
	return c.describeTokens(ctx, owners)
}

func (c *Client) describeTokens(
	ctx context.Context, owners []kadm.Principal, opts ...resolver.Option,
) (kadm.DelegationTokens, error) {
	req := kmsg.NewPtrDescribeDelegationTokenRequest()
	for _, owner := range withTypes(owners) {
		req.Owners = append(req.Owners, kmsg.DescribeDelegationTokenRequestOwner{
			PrincipalType: owner.Type, PrincipalName: owner.Name,
		})
	}
	var tokens kadm.DelegationTokens
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.DescribeDelegationTokenResponse) {
		out.recordAll(resp.ErrorCode, nil)
		tokens = convertEach(resp.TokenDetails, describedToken)
	}, opts...)
	slices.SortFunc(tokens, func(a, b kadm.DelegationToken) int { return cmp.Compare(a.TokenID, b.TokenID) })
	return tokens, out.err()
}

func describedToken(d *kmsg.DescribeDelegationTokenResponseTokenDetail) kadm.DelegationToken {
	owner := kadm.Principal{Type: d.PrincipalType, Name: d.PrincipalName}
	requester := kadm.Principal{Type: d.TokenRequesterPrincipalType, Name: d.TokenRequesterPrincipalName}
	token := kadm.DelegationToken{
		TokenID: d.TokenID, HMAC: d.HMAC, Owner: owner,
		// Before Kafka 3.3 no one can ask for another's token, and the reply names no requester.
		TokenRequesterPrincipal: cmp.Or(requester, owner),
		IssueTimestamp:          time.UnixMilli(d.IssueTimestamp).UTC(),
		ExpiryTimestamp:         time.UnixMilli(d.ExpiryTimestamp).UTC(),
		MaxTimestamp:            time.UnixMilli(d.MaxTimestamp).UTC(),
	}
	for _, r := range d.Renewers {
		token.Renewers = append(token.Renewers, kadm.Principal{Type: r.PrincipalType, Name: r.PrincipalName})
	}
	return token
}

// withTypes gives the type "User" to each principal that has none.
func withTypes(principals []kadm.Principal) []kadm.Principal {
	return convertEach(principals, func(p *kadm.Principal) kadm.Principal {
		return kadm.Principal{Type: cmp.Or(p.Type, "User"), Name: p.Name}
	})
}

// CreateDelegationToken makes a token for the user, or for spec.Owner, and waits
// until the brokers show it. A MaxLifetime of 0 takes the cluster's longest.
//
// If the reply is lost the outcome is unknown, and the request is not repeated.
func (c *Client) CreateDelegationToken(
	ctx context.Context, spec kadm.CreateDelegationToken,
) (kadm.DelegationToken, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := kmsg.NewPtrCreateDelegationTokenRequest()
	req.MaxLifetimeMillis = tokenMillis(spec.MaxLifetime)
	if spec.Owner != nil {
		req.OwnerPrincipalType = new(cmp.Or(spec.Owner.Type, "User"))
		req.OwnerPrincipalName = &spec.Owner.Name
	}
	for _, r := range withTypes(spec.Renewers) {
		req.Renewers = append(req.Renewers, kmsg.CreateDelegationTokenRequestRenewer{
			PrincipalType: r.Type, PrincipalName: r.Name,
		})
	}
	var token kadm.DelegationToken
	out := exchange(ctx, c, req, tokenItems(), func(out *outcomes, resp *kmsg.CreateDelegationTokenResponse) {
		if !out.record(out.items[0], resp.ErrorCode, nil) {
			return
		}
		token = describedToken(&kmsg.DescribeDelegationTokenResponseTokenDetail{
			TokenID: resp.TokenID, HMAC: resp.HMAC,
			PrincipalType: resp.PrincipalType, PrincipalName: resp.PrincipalName,
			TokenRequesterPrincipalType: resp.TokenRequesterPrincipalType,
			TokenRequesterPrincipalName: resp.TokenRequesterPrincipalName,
			IssueTimestamp:              resp.IssueTimestamp,
			ExpiryTimestamp:             resp.ExpiryTimestamp,
			MaxTimestamp:                resp.MaxTimestamp,
		})
		token.Renewers = withTypes(spec.Renewers)
	})
	c.confirmToken(ctx, out, token.HMAC, func(found bool, _ time.Time) bool { return found })
	return token, out.err()
}

// RenewDelegationToken makes a token expire after period from now, or at the end of
// its lifetime if that is sooner, and returns that time. A period of 0 takes the
// cluster's default. It waits until the brokers show the change.
func (c *Client) RenewDelegationToken(ctx context.Context, hmac []byte, period time.Duration) (time.Time, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := &kmsg.RenewDelegationTokenRequest{HMAC: hmac, RenewTimeMillis: tokenMillis(period)}
	var expiry time.Time
	out := exchange(ctx, c, req, tokenItems(), func(out *outcomes, resp *kmsg.RenewDelegationTokenResponse) {
		if out.record(out.items[0], resp.ErrorCode, nil) {
			expiry = time.UnixMilli(resp.ExpiryTimestamp).UTC()
		}
	})
	c.confirmToken(ctx, out, hmac, func(_ bool, shown time.Time) bool { return shown.Equal(expiry) })
	return expiry, out.err()
}

// ExpireDelegationToken is [Client.RenewDelegationToken] for which a period of 0
// or less removes the token at once.
func (c *Client) ExpireDelegationToken(ctx context.Context, hmac []byte, period time.Duration) (time.Time, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req := &kmsg.ExpireDelegationTokenRequest{HMAC: hmac, ExpiryPeriodMillis: tokenMillis(period)}
	var expiry time.Time
	out := exchange(ctx, c, req, tokenItems(), func(out *outcomes, resp *kmsg.ExpireDelegationTokenResponse) {
		if out.record(out.items[0], resp.ErrorCode, nil) {
			expiry = time.UnixMilli(resp.ExpiryTimestamp).UTC()
		}
	})
	c.confirmToken(ctx, out, hmac, func(found bool, shown time.Time) bool { return !found || shown.Equal(expiry) })
	return expiry, out.err()
}

// tokenMillis gives a period as Kafka takes it, with -1 for none.
func tokenMillis(d time.Duration) int64 {
	if d <= 0 {
		return -1
	}
	return max(d.Milliseconds(), 1)
}

// tokenItems gives the one item of a write of a token. It has no name, because
// requests know a token only by its secret.
func tokenItems() []resolver.Item { return []resolver.Item{resolver.NamedItem(resolver.KindToken, "")} }

// confirmToken waits until every broker shows a token as shows wants it. Only the
// reply tells what to look for, so a write whose reply was lost stays unknown.
func (c *Client) confirmToken(
	ctx context.Context, out *outcomes, secret []byte, shows func(found bool, expiry time.Time) bool,
) {
	if len(out.inDoubt()) > 0 {
		return
	}
	read := func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		tokens, err := c.describeTokens(ctx, nil, resolver.ToBroker(broker))
		if err != nil {
			return nil, err
		}
		for _, token := range tokens {
			if bytes.Equal(token.HMAC, secret) {
				return visibilities{items[0]: writtenIf(shows(true, token.ExpiryTimestamp))}, nil
			}
		}
		return visibilities{items[0]: writtenIf(shows(false, time.Time{}))}, nil
	}
	c.confirm(ctx, out, readBack{atBroker: read})
}
