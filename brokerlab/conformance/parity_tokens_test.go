package conformance

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func tokenScenarios() []parityScenario {
	return []parityScenario{{name: "delegation tokens", since: [2]int{4, 0}, play: playTokens}}
}

// tokenRequest asks for a token that lives for an hour, for owner or without one for the sender.
func tokenRequest(owner string, renewers ...string) *kmsg.CreateDelegationTokenRequest {
	req := &kmsg.CreateDelegationTokenRequest{MaxLifetimeMillis: time.Hour.Milliseconds()}
	if owner != "" {
		req.OwnerPrincipalType, req.OwnerPrincipalName = new("User"), &owner
	}
	for _, name := range renewers {
		renewer := kmsg.CreateDelegationTokenRequestRenewer{PrincipalType: "User", PrincipalName: name}
		req.Renewers = append(req.Renewers, renewer)
	}
	return req
}

// token creates a token, and returns it once all brokers know it.
func (s *side) token(label string, req *kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
	resp := s.compare(label, 1, req, "PrincipalName", "TokenRequesterPrincipalName")
	t := resp.(*kmsg.CreateDelegationTokenResponse)
	s.note("expires after %d ms, ends after %d ms, %d bytes",
		t.ExpiryTimestamp-t.IssueTimestamp, t.MaxTimestamp-t.IssueTimestamp, len(t.HMAC))
	for _, broker := range parityBrokers() {
		s.await(broker, &kmsg.DescribeDelegationTokenRequest{}, showing(t.TokenID, "TokenID"))
	}
	return t
}

// noteTokenLogin notes what a client that logs in with a token may do.
func (s *side) noteTokenLogin(t *kmsg.CreateDelegationTokenResponse) {
	auth := scram.Auth{User: t.TokenID, Pass: base64.StdEncoding.EncodeToString(t.HMAC), IsToken: true}
	broker := newKgo(s.t, s.cluster.addrs[:1], kgo.SASL(auth.AsSha256Mechanism())).SeedBrokers()[0]
	for _, req := range []kmsg.Request{&kmsg.DescribeLogDirsRequest{}, tokenRequest("")} {
		resp, err := broker.Request(patientContext(s.t), req)
		if err != nil {
			s.t.Fatalf("%s: logging in with a token: %v", s.kind, err)
		}
		s.note("%s with a token: %v", kmsg.NameForKey(req.Key()), firstKafkaError(resp))
	}
}

func playTokens(s *side) {
	guest := s.as(parityGuest)
	describe := func(s *side, label string, owners []kmsg.DescribeDelegationTokenRequestOwner) {
		req := &kmsg.DescribeDelegationTokenRequest{Owners: owners}
		s.compare(label, 2, req, "PrincipalName", "TokenRequesterPrincipalName")
	}
	own := s.token("its own", tokenRequest(""))
	lasting := tokenRequest("", parityGuest)
	lasting.MaxLifetimeMillis = -1
	shared := s.token("with a renewer and the brokers' lifetime", lasting)
	granted := s.token("for another user", tokenRequest(parityGuest))
	guest.compare("for another user, without the right", 1, tokenRequest(parityAdmin))
	byGroup := tokenRequest("", "g")
	byGroup.Renewers[0].PrincipalType = "Group"
	s.compare("a renewer that is no user", 1, byGroup)

	describe(s, "all", nil)
	describe(s, "no owners", []kmsg.DescribeDelegationTokenRequestOwner{})
	describe(s, "by owner", []kmsg.DescribeDelegationTokenRequestOwner{{PrincipalType: "User", PrincipalName: "guest"}})
	describe(guest, "as a guest", nil)
	s.noteTokenLogin(own)
	s.noteTokenLogin(granted)

	guest.compare("renew as a stranger", 1, &kmsg.RenewDelegationTokenRequest{HMAC: own.HMAC})
	guest.compare("renew as a renewer", 1, &kmsg.RenewDelegationTokenRequest{HMAC: shared.HMAC})
	s.compare("renew as the requester", 1, &kmsg.RenewDelegationTokenRequest{HMAC: granted.HMAC})
	s.compare("renew an unknown token", 1, &kmsg.RenewDelegationTokenRequest{HMAC: []byte("unknown")})
	renewed := s.must(1, &kmsg.RenewDelegationTokenRequest{HMAC: own.HMAC}).(*kmsg.RenewDelegationTokenResponse)
	s.note("a renewal stops at the token's end: %t", renewed.ExpiryTimestamp == own.MaxTimestamp)

	guest.compare("expire as a stranger", 1, &kmsg.ExpireDelegationTokenRequest{HMAC: own.HMAC, ExpiryPeriodMillis: -1})
	expired := s.must(1, &kmsg.ExpireDelegationTokenRequest{HMAC: own.HMAC}).(*kmsg.ExpireDelegationTokenResponse)
	for _, broker := range parityBrokers() {
		s.await(broker, &kmsg.DescribeDelegationTokenRequest{}, func(resp kmsg.Response) bool {
			past := time.Now().UnixMilli() > expired.ExpiryTimestamp
			return past && showing(fmt.Sprint(expired.ExpiryTimestamp), "ExpiryTimestamp")(resp)
		})
	}
	s.compare("renew an expired token", 1, &kmsg.RenewDelegationTokenRequest{HMAC: own.HMAC})
	s.compare("remove", 1, &kmsg.ExpireDelegationTokenRequest{HMAC: own.HMAC, ExpiryPeriodMillis: -1})
	s.await(2, &kmsg.DescribeDelegationTokenRequest{}, not(showing(own.TokenID, "TokenID")))
	describe(s, "after the removal", nil)
}
