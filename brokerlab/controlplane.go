package brokerlab

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/admin"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sasl"
)

// wireControlPlane gives the broker its authorizer, its admin APIs and SASL.
func (b *broker) wireControlPlane() {
	static := metadata.StaticConfig(b.settings)
	policy := metadata.PolicyOf(static)
	b.authorize = func(s *api.Session, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
		client := metadata.Client{Principal: s.Principal, Host: s.Host}
		return s.Internal || b.image().Authorize(policy, client, op, kind, name)
	}
	handlers := admin.Register(b.mux, admin.Broker{
		ID: b.id, Statics: b.settings, Image: b.image, Controller: b.lab.ctl,
		Authorize: b.authorize, KRaft: b.lab.cfg.KRaft, Settle: b.lab.Settle,
		Voter: b.node.isVoter(), Listeners: b.node.listenerConfigs,
	})
	b.onStop(handlers.Close)
	sasl.Register(b.mux, sasl.Listener{Passwords: b.lab.cfg.Users, Config: static, Image: b.image})
}

// enrollUsers stores SCRAM credentials for the users of the lab's config.
func (l *Lab) enrollUsers() (err error) {
	for user, password := range l.cfg.Users {
		if user == "" || password == "" || strings.ContainsRune(user+password, 0) {
			return fmt.Errorf("user %q needs a name and a password, without NUL characters", user)
		}
		for _, mechanism := range []metadata.Mechanism{metadata.ScramSHA256, metadata.ScramSHA512} {
			credential, saltErr := sasl.CredentialFor(mechanism, password, controller.MinIterations)
			if saltErr != nil {
				return fmt.Errorf("user %q: %w", user, saltErr)
			}
			l.ctl.Commit(func(e *controller.Edit) {
				key := metadata.CredentialKey{User: user, Mechanism: mechanism}
				err = errors.Join(err, e.SetCredential(key, credential))
			})
		}
	}
	return err
}
