package controller

import (
	"crypto/hmac"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const (
	tokenPeriod   = "delegation.token.expiry.time.ms"
	tokenLifetime = "delegation.token.max.lifetime.ms"
)

// after returns the time that lies millis ahead, or the config's value ahead if
// that is sooner or millis is not positive.
func (e *Edit) after(now time.Time, millis int64, config string) time.Time {
	limit := e.Config().Duration(config)
	if millis > 0 && millis < limit.Milliseconds() {
		limit = time.Duration(millis) * time.Millisecond
	}
	return now.Add(limit)
}

func (e *Edit) setToken(t metadata.Token, present bool) metadata.Token {
	if t.Expires.After(t.Ends) {
		t.Expires = t.Ends
	}
	put(&e.next.Tokens, &e.copied.tokens, t.ID, t, present)
	e.changed = true
	return t
}

// CreateToken gives a token its id and its times, and stores it.
func (e *Edit) CreateToken(t metadata.Token, lifetimeMillis int64) metadata.Token {
	t.ID, t.Issued = metadata.FormatID(newID()), time.Now()
	t.Ends = e.after(t.Issued, lifetimeMillis, tokenLifetime)
	t.Expires = e.after(t.Issued, 0, tokenPeriod)
	return e.setToken(t, true)
}

// RenewToken makes a token expire periodMillis from now, within the brokers' limit.
func (e *Edit) RenewToken(principal string, mac []byte, periodMillis int64) (metadata.Token, error) {
	t, err := e.liveToken(principal, mac)
	if err != nil {
		return t, err
	}
	t.Expires = e.after(time.Now(), periodMillis, tokenPeriod)
	return e.setToken(t, true), nil
}

// ExpireToken makes a token expire periodMillis from now. A negative period removes it.
func (e *Edit) ExpireToken(principal string, mac []byte, periodMillis int64) (metadata.Token, error) {
	find := e.liveToken
	if periodMillis < 0 {
		find = e.token
	}
	t, err := find(principal, mac)
	if err != nil {
		return t, err
	}
	t.Expires = time.Now()
	if periodMillis > 0 {
		t.Expires = e.after(t.Expires, periodMillis, tokenLifetime)
	}
	return e.setToken(t, periodMillis >= 0), nil
}

// token returns the token with this HMAC, if the principal may change it.
func (e *Edit) token(principal string, mac []byte) (metadata.Token, error) {
	secret := e.Config().String(metadata.TokenSecret)
	for _, t := range e.next.Tokens {
		switch {
		case !hmac.Equal(t.HMAC(secret), mac):
		case principal != t.Owner && !slices.Contains(t.Renewers, principal):
			return metadata.Token{}, kerr.DelegationTokenOwnerMismatch
		default:
			return t, nil
		}
	}
	return metadata.Token{}, kerr.DelegationTokenNotFound
}

func (e *Edit) liveToken(principal string, mac []byte) (metadata.Token, error) {
	t, err := e.token(principal, mac)
	if err == nil && t.Expired() {
		return metadata.Token{}, kerr.DelegationTokenExpired
	}
	return t, err
}
