package metadata

import (
	"crypto/hmac"
	"crypto/sha512"
	"slices"
	"time"
)

// TokenSecret is the broker config that signs delegation tokens. Without it there are none.
const TokenSecret = "delegation.token.secret.key"

// Token is a delegation token. Its principals are spelled as in "User:alice".
type Token struct {
	ID               string
	Owner, Requester string
	Renewers         []string
	// Expires can be moved up to Ends.
	Issued, Expires, Ends time.Time
}

// HMAC returns the token's password, which is not stored.
func (t Token) HMAC(secret string) []byte {
	mac := hmac.New(sha512.New, []byte(secret))
	mac.Write([]byte(t.ID))
	return mac.Sum(nil)
}

// Expired reports whether the token can no longer be used or renewed.
func (t Token) Expired() bool { return time.Now().After(t.Expires) }

// Involves reports whether a principal owns the token, asked for it or may renew it.
func (t Token) Involves(principal string) bool {
	return principal == t.Owner || principal == t.Requester || slices.Contains(t.Renewers, principal)
}
