package sasl_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// user has the two characters that SCRAM escapes.
const user = "cn=app,ou=test"

func start(t *testing.T, settings map[string]string) *brokerlab.Lab {
	return labtest.Start(t, brokerlab.Config{
		Brokers: 1, InMemory: true, Users: map[string]string{user: "pw", "other": "pw"}, Settings: settings,
	})
}

func connect(t *testing.T, lab *brokerlab.Lab, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(lab.Addrs()...),
		kgo.Dialer(lab.Dial), kgo.RequestRetries(0), kgo.DisableClientMetrics())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func mechanisms(user, password string) []sasl.Mechanism {
	auth := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{
		plain.Auth{User: user, Pass: password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism(),
	}
}

func TestLogIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := start(t, map[string]string{"super.users": "User:" + user, "allow.everyone.if.no.acl.found": "false"})
		for credentials, want := range map[[2]string]error{
			{user, "pw"}:     nil,
			{"other", "pw"}:  kerr.ClusterAuthorizationFailed,
			{user, "wrong"}:  kerr.SaslAuthenticationFailed,
			{"nobody", "pw"}: kerr.SaslAuthenticationFailed,
		} {
			for _, mechanism := range mechanisms(credentials[0], credentials[1]) {
				resp, err := new(kmsg.DescribeClientQuotasRequest).RequestWith(t.Context(),
					connect(t, lab, kgo.SASL(mechanism)).SeedBrokers()[0])
				if err == nil {
					err = kerr.ErrorForCode(resp.ErrorCode)
				}
				if !errors.Is(err, want) {
					t.Errorf("%v with %s: got %v, want %v", credentials, mechanism.Name(), err, want)
				}
			}
		}
		if connect(t, lab).Ping(t.Context()) == nil {
			t.Error("a client without SASL was served")
		}
	})
}

func TestMechanismsCanBeTurnedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := start(t, map[string]string{"sasl.enabled.mechanisms": "SCRAM-SHA-512"})
		err := connect(t, lab, kgo.SASL(mechanisms(user, "pw")[0])).Ping(t.Context())
		if !errors.Is(err, kerr.UnsupportedSaslMechanism) {
			t.Errorf("PLAIN gives %v", err)
		}
	})
}

func TestScramUsersComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := start(t, nil)
		admin := kadm.NewClient(connect(t, lab, kgo.SASL(mechanisms(user, "pw")...)))
		logIn := func(name string) error {
			return connect(t, lab, kgo.SASL(mechanisms(name, "pw")[2])).Ping(t.Context())
		}
		results, err := admin.AlterUserSCRAMs(t.Context(),
			[]kadm.DeleteSCRAM{{User: "other", Mechanism: kadm.ScramSha512}},
			[]kadm.UpsertSCRAM{{User: "new", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: "pw"}})
		if err := errors.Join(err, results.Error(), lab.StopBroker(1), lab.StartBroker(1), logIn("new")); err != nil {
			t.Fatal(err)
		}
		if err := logIn("other"); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("the deleted credential gives %v", err)
		}
	})
}

func TestSessionsExpireUnlessRenewedByTheSameUser(t *testing.T) {
	for name, c := range map[string]struct {
		renewAs string
		served  bool
	}{"not renewed": {"", false}, "renewed": {user, true}, "renewed by another": {"other", false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The client knows of no SASL, so it does not renew by itself.
				conn := connect(t, start(t, map[string]string{"connections.max.reauth.ms": "1000"})).SeedBrokers()[0]
				logIn := func(name string) *kmsg.SASLAuthenticateResponse {
					_, handshakeErr := (&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}).RequestWith(t.Context(), conn)
					login := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + name + "\x00pw")}
					resp, err := login.RequestWith(t.Context(), conn)
					if err := errors.Join(handshakeErr, err); err != nil {
						t.Fatal(err)
					}
					return resp
				}
				served := func() bool {
					_, err := new(kmsg.MetadataRequest).RequestWith(t.Context(), conn)
					return err == nil
				}
				if lifetime := logIn(user).SessionLifetimeMillis; lifetime != 1000 || !served() {
					t.Fatalf("a new session of %d ms is not served", lifetime)
				}
				time.Sleep(time.Second)
				if c.renewAs != "" && (logIn(c.renewAs).ErrorCode == 0) != c.served {
					t.Errorf("the renewal's success is not %t", c.served)
				}
				if served() != c.served {
					t.Errorf("served is not %t", c.served)
				}
			})
		})
	}
}

func TestAUserNeedsAPassword(t *testing.T) {
	_, err := brokerlab.Start(brokerlab.Config{InMemory: true, Users: map[string]string{"app": ""}})
	if err == nil || !strings.Contains(err.Error(), `"app"`) {
		t.Errorf("got %v, want an error that names the user", err)
	}
}
