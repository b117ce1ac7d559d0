package sasl

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Listener is the SASL set-up of one broker.
type Listener struct {
	// Passwords holds the users of PLAIN. Without any, the listener has no SASL.
	Passwords map[string]string
	// Config is the broker's static config.
	Config metadata.Config
	// Image returns the broker's own image, which holds the users of SCRAM.
	Image func() *metadata.Image
}

// Register adds the SASL APIs to mux and makes it close the connections that
// have not authenticated.
func Register(mux *api.Mux, l Listener) {
	// librdkafka looks for version 0 of the handshake, and then uses version 1.
	api.Handle(mux, 0, 1, l.handshake)
	api.Handle(mux, 0, 2, l.authenticate)
	if len(l.Passwords) > 0 {
		mux.Guard(func(r *api.Request) bool { return r.Session.Internal || stateOf(r.Session).Admits(r.Key) })
	}
}

// state is how far one connection has come.
type state struct {
	// exchange is nil outside an exchange, and mechanism is its name.
	exchange  exchange
	mechanism string
	// identity is zero until the first exchange succeeds.
	identity identity
	// expires is zero for a session without an end.
	expires time.Time
}

type identity struct {
	login
	mechanism string
}

func stateOf(s *api.Session) *state {
	if s.Auth == nil {
		s.Auth = new(state)
	}
	return s.Auth.(*state)
}

// Admits implements [api.Authentication].
func (s *state) Admits(key kmsg.Key) bool {
	switch {
	case s.exchange != nil:
		return key == kmsg.SASLAuthenticate
	case key == kmsg.SASLHandshake:
		return true
	case s.identity == identity{}:
		return key == kmsg.ApiVersions
	}
	return s.expires.IsZero() || time.Now().Before(s.expires)
}

func (l Listener) handshake(r *api.Request, req *kmsg.SASLHandshakeRequest) {
	resp := kmsg.NewPtrSASLHandshakeResponse()
	if len(l.Passwords) == 0 {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		r.Reply(resp)
		return
	}
	resp.SupportedMechanisms = l.Config.List("sasl.enabled.mechanisms")
	switch {
	case !slices.Contains(resp.SupportedMechanisms, req.Mechanism):
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		r.ReplyAndClose(resp)
	case r.Version == 0: // its tokens would travel outside Kafka's framing
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		r.ReplyAndClose(resp)
	default:
		s := stateOf(r.Session)
		s.exchange, s.mechanism = l.newExchange(req.Mechanism), req.Mechanism
		r.Reply(resp)
	}
}

func (l Listener) authenticate(r *api.Request, req *kmsg.SASLAuthenticateRequest) {
	resp, s := kmsg.NewPtrSASLAuthenticateResponse(), stateOf(r.Session)
	if s.exchange == nil {
		resp.ErrorCode, resp.ErrorMessage = metadata.Wire(metadata.Refuse(kerr.IllegalSaslState,
			"no SASL exchange is under way"))
		r.Reply(resp)
		return
	}
	challenge, who, err := s.exchange(req.SASLAuthBytes)
	proven := identity{who, s.mechanism}
	if err == nil && who != (login{}) && s.identity != (identity{}) && s.identity != proven {
		err = errors.New("a connection cannot change its user or mechanism")
	}
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = metadata.Wire(metadata.Refuse(kerr.SaslAuthenticationFailed,
			"authentication with %s failed: %v", s.mechanism, err))
		r.ReplyAndClose(resp)
		return
	}
	if who != (login{}) {
		s.exchange, s.identity = nil, proven
		r.Session.Principal, r.Session.ByToken = who.principal, who.byToken
		if lifetime := l.Config.Duration("connections.max.reauth.ms"); lifetime > 0 {
			s.expires, resp.SessionLifetimeMillis = time.Now().Add(lifetime), lifetime.Milliseconds()
		}
	}
	resp.SASLAuthBytes = challenge
	r.Reply(resp)
}
