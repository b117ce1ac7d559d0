package brokerlab

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/admin"
	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// wireControlPlane registers the metadata, admin and security handlers.
func (b *broker) wireControlPlane() error {
	policy := metadata.PolicyOf(metadata.StaticConfig(b.settings))
	b.authorize = func(s *api.Session, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
		return s.Internal || b.image().Authorize(policy, metadata.Client{Principal: s.Principal, Host: s.Host}, op, kind, name)
	}
	handlers := admin.Register(b.mux, admin.Broker{
		ID: b.id, Statics: b.settings, Image: b.image, Controller: b.lab.ctl,
		Authorize: b.authorize, KRaft: b.lab.cfg.KRaft, Settle: b.lab.Settle,
	})
	b.onStop(handlers.Wait)
	return nil
}
