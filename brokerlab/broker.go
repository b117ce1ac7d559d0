package brokerlab

import (
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/dataplane"
	"github.com/kroute/kroute/brokerlab/internal/group"
	"github.com/kroute/kroute/brokerlab/internal/memnet"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/metrics"
	"github.com/kroute/kroute/brokerlab/internal/network"
	"github.com/kroute/kroute/brokerlab/internal/replica"
	"github.com/kroute/kroute/brokerlab/internal/share"
	"github.com/kroute/kroute/brokerlab/internal/txn"
)

// broker is one run of a broker, from a start to the next stop. A dedicated
// controller is a broker without a data plane or coordinators.
type broker struct {
	id       int32
	lab      *Lab
	node     *node
	settings map[string]string
	log      *slog.Logger

	mux          *api.Mux
	offered      offeredAPIs
	authorize    api.Authorizer
	server       *network.Server
	backplane    memnet.Network // where the other brokers reach this one
	peerListener net.Listener
	peers        peers

	current  atomic.Pointer[metadata.Image]
	updates  *updates
	replicas *replica.Manager
	data     *dataplane.Handlers

	transactions *txn.Service
	groups       *group.Service
	shares       *share.Manager
	coordinators map[string]shardRuntime // by internal topic

	requests   *metrics.Requests
	collectors []prometheus.Collector

	imageHooks []func(before, after *metadata.Image)
	stopHooks  []func()
}

// newBroker wires a broker's parts together. It does not serve yet.
func newBroker(n *node) (*broker, error) {
	if !n.disk.Works() {
		return nil, errors.New("all its log directories have failed")
	}
	b := &broker{
		id: n.id, lab: n.lab, node: n, settings: n.settings, log: n.lab.cfg.Logger.With("broker", n.id),
		mux: new(api.Mux), peers: peers{n.lab}, requests: new(metrics.Requests),
	}
	var err error
	if b.peerListener, err = b.backplane.Listen(loopback(backplanePort)); err != nil {
		return nil, err
	}
	static := metadata.StaticConfig(b.settings)
	b.current.Store(new(metadata.Image))
	b.updates = newUpdates(b)
	b.replicas = replica.New(b.replicaConfig(static))
	b.server = network.New(network.Config{
		Processors:      int(static.Int("num.network.threads")),
		Handlers:        int(static.Int("num.io.threads")),
		QueueSize:       int(static.Int("queued.max.requests")),
		MaxRequestBytes: int(static.Int("socket.request.max.bytes")),
		MaxIdle:         static.Duration("connections.max.idle.ms"),
		Broker:          dispatcher{b},
		Brakes:          &n.brakes,
		Log:             b.log,
	})
	b.onImage(func(_, image *metadata.Image) {
		b.server.SetHandlers(int(image.BrokerConfig(b.id, b.settings).Int("num.io.threads")))
	})
	b.wireControlPlane()
	api.Handle(b.mux, 0, 5, b.apiVersions)
	if !n.isVoter() {
		b.data = &dataplane.Handlers{
			Broker: b.id, Replicas: b.replicas, Image: b.image, Authorize: b.authorize,
			FetchMaxBytes: int32(static.Int("fetch.max.bytes")),
			RackAware:     static.String("replica.selector.class") == metadata.RackAwareSelector,
		}
		b.data.Register(b.mux)
		b.wireCoordinators()
	}
	if err := b.chooseAPIs(); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// serve catches up with the controller, and then takes clients.
func (b *broker) serve(clients net.Listener) {
	b.updates.start()
	b.server.Accept(network.Listener{Listener: clients, TLS: b.lab.cfg.TLS})
	b.server.Accept(network.Listener{Listener: b.peerListener, Internal: true})
}

func (b *broker) close() {
	if b.shares != nil {
		b.shares.Close() // first, or the closing connections would store the release of their records
	}
	b.server.Close()
	b.peerListener.Close()
	b.updates.close()
	for _, stop := range slices.Backward(b.stopHooks) {
		stop()
	}
	b.replicas.Close()
}

// image returns the cluster as this broker knows it, which may be out of date.
func (b *broker) image() *metadata.Image { return b.current.Load() }

// onImage adds a hook that runs after each image has reached the replicas.
func (b *broker) onImage(hook func(before, after *metadata.Image)) {
	b.imageHooks = append(b.imageHooks, hook)
}

// onStop adds a hook that runs once no request or image can arrive any more.
func (b *broker) onStop(hook func()) { b.stopHooks = append(b.stopHooks, hook) }
