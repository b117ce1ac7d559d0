package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/twmb/franz-go/pkg/sasl"
	gssapi "github.com/twmb/franz-go/pkg/sasl/kerberos"

	"github.com/kroute/kroute/resolver/clientconfig"
)

const (
	mechanismName = "GSSAPI"
	// loginLifetime is how long connections share one login.
	loginLifetime = 5 * time.Minute
)

// Mechanism returns GSSAPI, for [clientconfig.Loader.Mechanisms].
func Mechanism() clientconfig.Mechanism {
	return clientconfig.Mechanism{
		Name:    mechanismName,
		Modules: []string{"com.sun.security.auth.module.Krb5LoginModule"},
		New:     newMechanism,
	}
}

type mechanism struct {
	service string
	proof   proof

	// mu is held while the KDC is asked, so that connections to one broker share one ticket.
	mu     sync.Mutex
	client *client.Client // It is nil between logins.
}

func newMechanism(login *clientconfig.Login) (sasl.Mechanism, error) {
	// These steer a prompt, or the JVM's own store of tickets.
	login.IgnoreOptions("storeKey", "doNotPrompt", "renewTGT", "renewTicket", "refreshKrb5Config", "debug", "client")
	inJAAS, inProperties := login.Option("serviceName"), login.Property("sasl.kerberos.service.name")
	if inJAAS != "" && inProperties != "" && inJAAS != inProperties {
		return nil, errors.New("serviceName and sasl.kerberos.service.name differ")
	}
	if login.Property("sasl.username") != "" {
		return nil, errors.New("takes no sasl.username; for a password, set sasl.mechanism to PLAIN or SCRAM")
	}
	userProof, err := readProof(login)
	if err != nil {
		return nil, err
	}
	return &mechanism{service: cmp.Or(inJAAS, inProperties, "kafka"), proof: userProof}, nil
}

func (*mechanism) Name() string { return mechanismName }

// Authenticate returns at the context's end, although the Kerberos library knows no contexts. What it leaves
// behind ends with the library's own timeout of a few seconds for each KDC.
func (m *mechanism) Authenticate(ctx context.Context, addr string) (sasl.Session, []byte, error) {
	type outcome struct {
		session sasl.Session
		message []byte
		err     error
	}
	done := make(chan outcome, 1)
	go func() {
		session, message, err := m.begin(ctx, addr)
		done <- outcome{session, message, err}
	}()
	select {
	case result := <-done:
		return result.session, result.message, result.err
	case <-ctx.Done():
		return nil, nil, fmt.Errorf("waiting for the Kerberos KDC: %w", ctx.Err())
	}
}

// begin gets a ticket for the broker, and makes the first message to it.
func (m *mechanism) begin(ctx context.Context, addr string) (sasl.Session, []byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if m.client == nil {
		fresh, err := m.proof.newClient()
		if err != nil {
			return nil, nil, err
		}
		m.client = fresh
		time.AfterFunc(loginLifetime, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.logOut(fresh)
		})
	}
	user := m.client.Credentials.CName().PrincipalNameString() + "@" + m.client.Credentials.Domain()
	session, message, err := gssapi.Auth{Client: m.client, Service: m.service}.AsMechanism().Authenticate(ctx, addr)
	if err != nil {
		// The user may repair the cache or the keytab before the next try.
		m.logOut(m.client)
		return nil, nil, fmt.Errorf("no Kerberos ticket for the service %s on %s, as %s with the realms of %s: %w",
			m.service, addr, user, m.proof.configPath, err)
	}
	return session, message, nil
}

// logOut ends a login and its renewals, unless that is done. The caller holds the lock.
func (m *mechanism) logOut(login *client.Client) {
	if m.client == login {
		login.Destroy()
		m.client = nil
	}
}
