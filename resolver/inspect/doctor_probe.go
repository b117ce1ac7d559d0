package inspect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/apis"
)

// A prober probes the seeds, and each advertised address as soon as it is learned.
type prober struct {
	config resolver.Config
	opts   DoctorOptions
	limit  time.Duration // for one address

	running     sync.WaitGroup
	mu          sync.Mutex
	probes      map[string]*probe
	advertisers map[string][]int32 // by address
}

// probeAddresses returns the probes of the seeds that no broker advertises, and then of the brokers by
// id. The caller closes them.
func probeAddresses(ctx context.Context, cfg resolver.Config, opts DoctorOptions) []*probe {
	deadline, _ := ctx.Deadline()
	cfg.ClusterID = "" // Another cluster is a finding, and no reason to refuse the connection.
	cfg.ReadOnly = true
	r := &prober{
		config:      cfg,
		opts:        opts,
		limit:       time.Until(deadline) / 3,
		probes:      map[string]*probe{},
		advertisers: map[string][]int32{},
	}
	for _, seed := range cfg.Seeds {
		r.visit(ctx, resolver.Broker{ID: resolver.NoBroker, Addr: seed})
	}
	r.running.Wait()
	for addr, p := range r.probes {
		p.Brokers = slices.Sorted(slices.Values(r.advertisers[addr]))
	}
	return slices.SortedFunc(maps.Values(r.probes), func(a, b *probe) int {
		return cmp.Or(slices.Compare(a.Brokers, b.Brokers), cmp.Compare(a.Addr, b.Addr))
	})
}

// visit starts a probe of the broker's address, unless there is one.
func (r *prober) visit(ctx context.Context, b resolver.Broker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.ID != resolver.NoBroker && !slices.Contains(r.advertisers[b.Addr], b.ID) {
		r.advertisers[b.Addr] = append(r.advertisers[b.Addr], b.ID)
	}
	if r.probes[b.Addr] != nil {
		return
	}
	p := &probe{Probe: diagnose.Probe{Addr: b.Addr, Seed: slices.Contains(r.config.Seeds, b.Addr)}}
	r.probes[b.Addr] = p
	r.running.Go(func() {
		limited, cancel := context.WithTimeout(ctx, r.limit)
		defer cancel()
		err := r.examine(limited, p, func(advertised resolver.Broker) { r.visit(ctx, advertised) })
		p.record(err, r.config)
	})
}

// A probe talks to one address, through a resolver of its own so that it can see the certificate.
type probe struct {
	diagnose.Probe
	resolver  *resolver.Resolver
	presented atomic.Pointer[x509.Certificate]
}

// Request sends req to the probe's address, once.
func (p *probe) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	result, err := p.resolver.Do(ctx, req, resolver.ToAddress(p.Addr))
	if err != nil {
		return nil, resolver.Failures(err)[0].Err
	}
	return result.Response, nil
}

func (p *probe) item() resolver.Item { return resolver.NamedItem(resolver.KindAddress, p.Addr) }

func (p *probe) close() {
	if p.resolver != nil {
		p.resolver.Close()
	}
}

// examine connects, tells learn of each broker that the address lists, and finds out who answers.
func (r *prober) examine(ctx context.Context, p *probe, learn func(resolver.Broker)) (err error) {
	cfg := r.config
	cfg.TLS = p.noteCertificate(cfg.TLS)
	if p.resolver, err = resolver.New(cfg); err != nil {
		return err
	}
	if r.opts.OnProbe != nil {
		r.opts.OnProbe(p.resolver)
	}
	metadata, err := apis.NewMetadata().RequestWith(ctx, p)
	if err != nil {
		return err
	}
	p.View = &diagnose.View{}
	if metadata.ClusterID != nil {
		p.View.ClusterID = *metadata.ClusterID
	}
	for _, b := range metadata.Brokers {
		broker := resolver.Broker{ID: b.NodeID, Addr: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))}
		p.View.Brokers = append(p.View.Brokers, broker)
		learn(broker)
	}

	start := time.Now()
	req := &kmsg.ApiVersionsRequest{ClientSoftwareName: "kroute", ClientSoftwareVersion: "doctor"}
	versions, err := req.RequestWith(ctx, p)
	if err != nil {
		return err
	}
	p.RoundTrip, p.APIs = time.Since(start), len(versions.ApiKeys)

	for _, b := range p.View.Brokers {
		if b.Addr == p.Addr && p.deniesBeing(ctx, b.ID) {
			p.Denied = append(p.Denied, b.ID)
		}
	}
	return nil
}

// record stores the outcome of examine.
func (p *probe) record(err error, cfg resolver.Config) {
	p.Certificate = p.presented.Load()
	if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		p.Certificate = rejected.UnverifiedCertificates[0]
	}
	if failure, ok := errors.AsType[*resolver.ConnectError](err); ok {
		p.Failure = failure
	} else if err != nil {
		p.Failure = &resolver.ConnectError{
			Addr:       p.Addr,
			Dialed:     cfg.Reachable(p.Addr),
			Advertised: !p.Seed,
			Step:       resolver.StepRequest,
			Err:        err,
		}
	}
}

// noteCertificate returns TLS settings that keep the certificate which the address presents.
func (p *probe) noteCertificate(cfg *tls.Config) *tls.Config {
	if cfg == nil {
		return nil
	}
	noting := cfg.Clone()
	noting.VerifyConnection = func(state tls.ConnectionState) error {
		p.presented.Store(state.PeerCertificates[0])
		if cfg.VerifyConnection == nil {
			return nil
		}
		return cfg.VerifyConnection(state)
	}
	return noting
}

// deniesBeing finds out who answers. No API says so outright, but a broker refuses to describe any
// configuration except its own.
func (p *probe) deniesBeing(ctx context.Context, id int32) bool {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker,
		ResourceName: strconv.Itoa(int(id)),
		ConfigNames:  []string{"broker.id"},
	}}
	resp, err := req.RequestWith(ctx, p)
	return err == nil && len(resp.Resources) == 1 && resp.Resources[0].ErrorCode == kerr.InvalidRequest.Code
}

// readLeaders replaces the leaders in the probe's view.
func (p *probe) readLeaders(ctx context.Context, topics []string) error {
	p.View.Leaders = nil
	metadata, err := apis.NewMetadata(topics...).RequestWith(ctx, p)
	if err != nil {
		return p.item().Failed(err)
	}
	p.View.Leaders = make(map[string][]int32, len(topics))
	for _, t := range metadata.Topics {
		if t.Topic == nil {
			continue
		}
		slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		for _, partition := range t.Partitions {
			p.View.Leaders[*t.Topic] = append(p.View.Leaders[*t.Topic], partition.Leader)
		}
	}
	return nil
}
