package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// writeKeystore saves a new key and its certificate for 127.0.0.1 as PEM, and returns
// the settings of a client that trusts it.
func writeKeystore(path string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "broker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	store := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	client := &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AppendCertsFromPEM(store)
	return client, os.WriteFile(path, store, 0o600)
}

// securedTrips counts the round trips of a cold call over Kafka's secured listeners.
func (b *bench) securedTrips(ctx context.Context, s *server) error {
	if s.kafka == nil {
		return nil
	}
	if err := s.grow(ctx, fewGroups); err != nil {
		return err
	}
	owner, err := admin.Open(resolver.Config{Seeds: s.seeds})
	if err != nil {
		return err
	}
	defer owner.Close()
	password := change.Password{User: "bench", Password: rand.Text(), Mechanism: kadm.ScramSha256, Iterations: 4096}
	if err := apply(change.SetPassword(ctx, owner, password)); err != nil {
		return err
	}
	login := scram.Auth{User: password.User, Pass: password.Password}.AsSha256Mechanism()
	for _, c := range []struct {
		name   string
		config resolver.Config
		bound  float64
	}{
		{"TLS", resolver.Config{Seeds: s.kafka.ListenerAddrs("TLS"), TLS: s.tls}, 7},
		{"TLS and SCRAM", resolver.Config{Seeds: s.kafka.ListenerAddrs("LOGIN"), TLS: s.tls, SASL: login}, 10},
	} {
		// Java's first handshakes are slow enough to pass for round trips.
		if _, err := race(ctx, 3*time.Second, s.wantLag(1), coldLag(c.config)); err != nil {
			return err
		}
		const trip = 2 * tripTime // The handshakes' cryptography must take less than one.
		c.config.Dial = delayedDial(trip)
		scores, err := race(ctx, 0, s.wantLag(1), coldLag(c.config))
		if err != nil {
			return err
		}
		trips := scores[0].elapsed / trip
		b.add(row{
			table: tripTable, work: "Round trips: lag of one group, cold, " + c.name, server: s.name,
			ours:   fmt.Sprintf("%d (%s)", trips, duration(scores[0].elapsed)),
			target: atMost(float64(trips), c.bound, ""),
		})
	}
	return nil
}

// coldLag reads the first group's lag with a new client each time.
func coldLag(cfg resolver.Config) entrant {
	return entrant{name: "kroute", call: func(ctx context.Context) (outcome, error) {
		client, err := admin.Open(cfg)
		if err != nil {
			return outcome{}, err
		}
		defer client.Close()
		return krouteLag(ctx, client, groupName(0))
	}}
}
