package cli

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
)

// A probe is what one address answered, with the figures that only the table shows.
type probe struct {
	diagnose.Probe
	apis      int
	roundTrip time.Duration
}

// A survey probes the seeds, and each advertised address as soon as it is learned.
type survey struct {
	config resolver.Config
	budget time.Duration // for one address

	running sync.WaitGroup
	mu      sync.Mutex
	probes  map[string]*probe
	claims  map[string][]int32 // the brokers that advertise each address
}

// surveyCluster returns the probes of the seeds that no broker advertises, and then of the brokers by id.
func surveyCluster(ctx context.Context, cfg resolver.Config, budget time.Duration) []*probe {
	s := &survey{config: cfg, budget: budget, probes: map[string]*probe{}, claims: map[string][]int32{}}
	s.config.ClusterID, s.config.ReadOnly = "", true // another cluster is a finding, not a refusal
	for _, seed := range cfg.Seeds {
		s.visit(ctx, resolver.Broker{ID: resolver.NoBroker, Addr: seed})
	}
	s.running.Wait()
	for addr, p := range s.probes {
		p.Brokers = slices.Sorted(slices.Values(s.claims[addr]))
	}
	return slices.SortedFunc(maps.Values(s.probes), func(a, b *probe) int {
		return cmp.Or(slices.Compare(a.Brokers, b.Brokers), cmp.Compare(a.Addr, b.Addr))
	})
}

func (s *survey) visit(ctx context.Context, b resolver.Broker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.ID != resolver.NoBroker && !slices.Contains(s.claims[b.Addr], b.ID) {
		s.claims[b.Addr] = append(s.claims[b.Addr], b.ID)
	}
	if s.probes[b.Addr] != nil {
		return
	}
	p := &probe{Probe: diagnose.Probe{Addr: b.Addr, Seed: slices.Contains(s.config.Seeds, b.Addr)}}
	s.probes[b.Addr] = p
	s.running.Go(func() {
		err := s.examine(ctx, p)
		if failure, ok := errors.AsType[*resolver.ConnectError](err); ok {
			p.Failure = failure
		} else if err != nil {
			p.Failure = &resolver.ConnectError{Addr: p.Addr, Dialed: s.config.Reachable(p.Addr), Advertised: !p.Seed, Step: resolver.StepRequest, Err: err}
		}
		if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			p.Certificate = rejected.UnverifiedCertificates[0]
		}
	})
}

func (s *survey) examine(whole context.Context, p *probe) error {
	ctx, cancel := context.WithTimeout(whole, s.budget)
	defer cancel()
	cfg := s.config
	var certificate atomic.Pointer[x509.Certificate]
	defer func() { p.Certificate = certificate.Load() }()
	cfg.TLS = noteCertificate(cfg.TLS, &certificate)
	r, err := resolver.New(cfg)
	if err != nil {
		return err
	}
	defer r.Close()
	there := addressed{r, p.Addr}

	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, there)
	if err != nil {
		return err
	}
	p.View = viewOf(metadata)
	for _, b := range p.View.Brokers {
		s.visit(whole, b)
	}

	start := time.Now()
	versions, err := (&kmsg.ApiVersionsRequest{ClientSoftwareName: "kroute", ClientSoftwareVersion: "doctor"}).RequestWith(ctx, there)
	if err != nil {
		return err
	}
	p.roundTrip, p.apis = time.Since(start), len(versions.ApiKeys)

	for _, b := range p.View.Brokers {
		if b.Addr == p.Addr && deniesBeing(ctx, there, b.ID) {
			p.Denied = append(p.Denied, b.ID)
		}
	}
	return nil
}

// addressed sends every request to one address, once.
type addressed struct {
	r    *resolver.Resolver
	addr string
}

func (a addressed) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	result, err := a.r.Do(ctx, req, resolver.ToAddress(a.addr))
	return result.Response, err
}

func noteCertificate(cfg *tls.Config, into *atomic.Pointer[x509.Certificate]) *tls.Config {
	if cfg == nil {
		return nil
	}
	noting := cfg.Clone()
	noting.VerifyConnection = func(state tls.ConnectionState) error {
		into.Store(state.PeerCertificates[0])
		if cfg.VerifyConnection == nil {
			return nil
		}
		return cfg.VerifyConnection(state)
	}
	return noting
}

// deniesBeing finds out who answers. No API says so outright, but a broker
// refuses to describe any configuration except its own.
func deniesBeing(ctx context.Context, there addressed, id int32) bool {
	resp, err := (&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(id)), ConfigNames: []string{"broker.id"}},
	}}).RequestWith(ctx, there)
	return err == nil && len(resp.Resources) == 1 && resp.Resources[0].ErrorCode == kerr.InvalidRequest.Code
}

func viewOf(metadata *kmsg.MetadataResponse) *diagnose.View {
	view := &diagnose.View{Leaders: make(map[string][]int32, len(metadata.Topics))}
	if metadata.ClusterID != nil {
		view.ClusterID = *metadata.ClusterID
	}
	for _, b := range metadata.Brokers {
		view.Brokers = append(view.Brokers, resolver.Broker{ID: b.NodeID, Addr: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))})
	}
	hosts := map[int32]bool{}
	for _, t := range metadata.Topics {
		if t.Topic == nil {
			continue
		}
		slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		for _, p := range t.Partitions {
			view.Leaders[*t.Topic] = append(view.Leaders[*t.Topic], p.Leader)
			for _, id := range p.Replicas {
				hosts[id] = true
			}
		}
	}
	view.Hosts = slices.Sorted(maps.Keys(hosts))
	return view
}
