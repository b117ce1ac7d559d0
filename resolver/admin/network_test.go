package admin_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/badnet"
)

// clientThrough returns a client that reaches the lab with dial.
func (r *rig) clientThrough(dial func(ctx context.Context, network, addr string) (net.Conn, error)) *admin.Client {
	client, err := admin.Open(resolver.Config{Seeds: r.lab.Addrs()[:1], Dial: dial})
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func TestAWriteIsConfirmedAfterANATForgetsEveryConnection(t *testing.T) {
	for _, idle := range []time.Duration{0, time.Minute} {
		onRig(t, brokerlab.Config{}, func(r *rig) {
			network := badnet.New(r.lab.Dial)
			client := r.clientThrough(network.Dial)
			r.must(errOnly(client.CreateTopic(r.ctx, 1, 3, nil, "t1")))
			time.Sleep(idle)
			network.Forget()
			r.must(errOnly(client.CreateTopic(r.ctx, 1, 3, nil, "t2")))
		})
	}
}

func TestAListingDoesNotWaitForBrokersBehindOneAddress(t *testing.T) {
	onRig(t, brokerlab.Config{}, func(r *rig) {
		r.threeCommits()
		client := r.clientThrough(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return r.lab.Dial(ctx, network, r.lab.Addr(1))
		})
		start := time.Now()
		if _, err := client.ListGroups(r.ctx); err == nil || time.Since(start) > 2*time.Second {
			r.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}
