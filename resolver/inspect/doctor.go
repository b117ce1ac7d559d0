package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

const (
	// comparedPartitions bounds what each broker is asked about, beside the coordinators' topics.
	comparedPartitions = 500
	// electionTime is how long the news of an election may take to reach every broker.
	electionTime = time.Second
)

// Diagnosis is what [Doctor] saw at each address, and what it makes of that.
type Diagnosis struct {
	diagnose.DoctorFacts
	Findings []diagnose.Finding
}

// DoctorOptions adjust [Doctor].
type DoctorOptions struct {
	// OnProbe, if set, gets the resolver of each address before it is used, so that a progress display can
	// ask what it is waiting for. It is called from many goroutines.
	OnProbe func(*resolver.Resolver)
}

// Doctor connects to each seed and each advertised address, with the client's settings and connections
// of its own. It names the step at which each fails, and what the brokers disagree on. Each address
// gets a third of the deadline.
//
// One broker is asked for all topics. The others are asked for the coordinators' topics and for those
// whose leaders have changed most, up to 500 partitions.
//
// An address that fails is a finding and no error. The error lists the brokers whose leaders could not be
// compared. The result is nil only if ctx was cancelled.
func Doctor(ctx context.Context, client *admin.Client, opts DoctorOptions) (*Diagnosis, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	cfg := client.Resolver().Config()
	if len(cfg.Controllers) > 0 {
		return nil, resolver.Refusef(resolver.ErrUnsupported, "doctor tries the brokers, which controllers do not list")
	}
	probes := probeAddresses(ctx, cfg, opts)
	defer func() {
		for _, p := range probes {
			p.close()
		}
	}()

	d := &Diagnosis{}
	d.TLS, d.SASL, d.ClusterID, d.Now = cfg.TLS != nil, cfg.SASL != nil, cfg.ClusterID, time.Now()
	if d.TLS && len(cfg.TLS.Certificates) > 0 {
		d.ClientCertificate = cfg.TLS.Certificates[0].Leaf
	}
	for _, p := range probes {
		d.Probes = append(d.Probes, p.Probe)
	}
	working := slices.DeleteFunc(slices.Clone(probes), func(p *probe) bool { return p.Failure != nil })
	err := d.compareViews(ctx, working)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	d.Findings = diagnose.Doctor(d.DoctorFacts)
	return d, resolver.Wrap(err, "comparing the leaders")
}

// compareViews fills in each probe's view of the leaders. d shares the views with the probes.
func (d *Diagnosis) compareViews(ctx context.Context, working []*probe) error {
	if len(working) == 0 {
		return nil
	}
	whole, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, working[0])
	if err != nil {
		return working[0].item().Failed(err)
	}
	d.ReplicaBrokers = replicaBrokers(whole)
	topics := topicsToCompare(whole)
	if len(topics) == 0 {
		return nil
	}
	var reads []func(context.Context) error
	for _, p := range working {
		reads = append(reads, func(ctx context.Context) error { return p.readLeaders(ctx, topics) })
	}
	err = steps.Parallel(ctx, reads...)
	disagree := func(f diagnose.Finding) bool { return f.Cause == diagnose.CauseLeadersDisagree }
	if err != nil || !slices.ContainsFunc(diagnose.Doctor(d.DoctorFacts), disagree) {
		return err
	}
	// Brokers learn of an election one by one, so look again.
	deadline, _ := ctx.Deadline()
	if err := pause(ctx, min(electionTime, time.Until(deadline)/2)); err != nil {
		return err
	}
	return steps.Parallel(ctx, reads...)
}

func replicaBrokers(whole *kmsg.MetadataResponse) []int32 {
	brokers := map[int32]bool{}
	for _, t := range whole.Topics {
		for _, p := range t.Partitions {
			for _, id := range p.Replicas {
				brokers[id] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(brokers))
}

// topicsToCompare picks the coordinators' topics, and then those with the most elections behind them,
// on which a broker with stale metadata is likeliest to be wrong.
func topicsToCompare(whole *kmsg.MetadataResponse) []string {
	epochs, sizes := map[string]int32{}, map[string]int{}
	var chosen []string
	for _, t := range whole.Topics {
		switch {
		case t.Topic == nil:
		case diagnose.IsCoordinatorTopic(*t.Topic):
			chosen = append(chosen, *t.Topic)
		default:
			sizes[*t.Topic] = len(t.Partitions)
			for _, p := range t.Partitions {
				epochs[*t.Topic] = max(epochs[*t.Topic], p.LeaderEpoch)
			}
		}
	}
	mostElectionsFirst := func(a, b string) int { return cmp.Or(cmp.Compare(epochs[b], epochs[a]), cmp.Compare(a, b)) }
	room := comparedPartitions
	for _, topic := range slices.SortedFunc(maps.Keys(sizes), mostElectionsFirst) {
		if sizes[topic] <= room {
			room -= sizes[topic]
			chosen = append(chosen, topic)
		}
	}
	return chosen
}
