package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// leastPatience is how long a broker has to answer a small request before it is called silent.
const leastPatience = 2 * time.Second

// A conditionReader adds to the facts about placement those about what works now. Every broker and the
// quorum get a small request and a short time to answer it. If one does not, the other reads are cut
// off too, since they would wait for it until the deadline.
type conditionReader struct {
	*clusterReader
	patience time.Duration

	silent       map[int32]error
	fenced       []int32
	quorum       *admin.Quorum
	quorumSilent bool
	// mayLackTopics is set if the disks could not show that the user sees every topic.
	mayLackTopics bool
}

// newConditionReader chooses the patience if that is 0.
func newConditionReader(ctx context.Context, client *admin.Client, patience time.Duration) (*conditionReader, error) {
	if patience < 0 {
		return nil, resolver.Invalidf("the time that a broker has to answer, %v, must not be negative", patience)
	}
	start := time.Now()
	r, err := newClusterReader(ctx, client)
	if err != nil {
		return nil, err
	}
	if patience == 0 {
		// On a slow link a healthy broker takes longer, and the first reply has shown how slow the link is.
		patience = max(leastPatience, 4*time.Since(start).Round(time.Millisecond))
	}
	return &conditionReader{clusterReader: r, patience: patience}, nil
}

// A check is one named part of the reading.
type check struct {
	name string
	read func(context.Context) error
}

// run tries the brokers and the quorum, and runs the other checks beside that.
func (r *conditionReader) run(ctx context.Context, others ...check) []Check {
	results := make([]Check, 2+len(others))
	patient, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	pinged := make(chan struct{})
	var probes sync.WaitGroup
	probes.Go(func() {
		defer close(pinged)
		results[0] = checkResult("brokers", r.pingBrokers(ctx, patient))
	})
	probes.Go(func() { results[1] = checkResult("quorum", r.readQuorum(ctx, patient)) })

	// A broker answers in order, so a ping must not queue behind a large reply.
	select {
	case <-pinged:
	case <-time.After(r.patience / 2):
	}
	rest, cutOff := context.WithCancelCause(ctx)
	defer cutOff(nil)
	var reads sync.WaitGroup
	for i, c := range others {
		reads.Go(func() {
			err := c.read(rest)
			if err != nil && rest.Err() != nil && ctx.Err() == nil {
				err = context.Cause(rest) // One reason serves for what may be thousands of partitions.
			}
			results[2+i] = checkResult(c.name, err)
		})
	}
	probes.Wait()
	if obstacle := r.obstacle(); obstacle != nil {
		defer context.AfterFunc(patient, func() { cutOff(obstacle) })()
	}
	reads.Wait()
	return results
}

// obstacle names what would keep a read waiting until the deadline, or returns nil.
func (r *conditionReader) obstacle() error {
	offline := r.topicsWhere(func(p kadm.PartitionDetail) bool { return p.Leader < 0 })
	switch {
	case len(r.silent) > 0:
		return &gaveUp{diagnose.BrokerSubject(slices.Sorted(maps.Keys(r.silent))...).String()}
	case r.quorumSilent:
		return &gaveUp{"the active controller"}
	case len(offline) > 0:
		return &gaveUp{"the partitions that are offline"}
	}
	return nil
}

// gaveUp is the error of a read that was cut off. It is a timeout.
type gaveUp struct{ awaited string }

func (e *gaveUp) Error() string { return "gave up waiting for " + e.awaited }

func (e *gaveUp) Unwrap() error { return context.DeadlineExceeded }

// pingBrokers finds those that have crashed or hang. The cluster lists them until their sessions end.
// The ping is Metadata for no topic, since a proxy may answer ApiVersions for a broker that is gone.
// A silent broker is a fact and no failure, unless it is the whole call, ctx, that has ended.
func (r *conditionReader) pingBrokers(ctx, patient context.Context) error {
	var pings []func(context.Context) error
	start := time.Now()
	took := make([]time.Duration, len(r.live))
	for i, id := range r.live {
		pings = append(pings, func(ctx context.Context) error {
			_, err := r.client.Resolver().Do(ctx, apis.NewMetadata(), resolver.ToBroker(id))
			took[i] = time.Since(start)
			if err != nil {
				return brokerFailure(id, resolver.Failures(err)[0].Err)
			}
			return nil
		})
	}
	err := steps.Parallel(patient, pings...)
	if ctx.Err() != nil {
		return err
	}
	if err == nil && r.anyLate(took) {
		return r.checkNoReplicaDropped(ctx)
	}
	r.silent = map[int32]error{}
	for _, f := range resolver.Failures(err) {
		r.silent[f.Broker] = f.Err
	}
	return nil
}

// anyLate reports whether a ping took long, or clearly longer than most, as a slow link delays them all.
func (r *conditionReader) anyLate(took []time.Duration) bool {
	if len(took) == 0 {
		return false
	}
	slices.Sort(took)
	usual, longest := took[(len(took)-1)/2], took[len(took)-1]
	return longest >= r.patience/2 || longest-usual >= r.patience/16
}

var errReplicaDropped = errors.New("a broker was slow to answer, and replicas fell out of sync meanwhile; ask again")

// checkNoReplicaDropped is for a broker that answered late. The cluster may have given up on it in the
// meantime, and the metadata from before would still show its replicas in sync.
func (r *conditionReader) checkNoReplicaDropped(ctx context.Context) error {
	now, err := fresh(r.client).Metadata(ctx)
	dropped := r.topicsWhere(func(before kadm.PartitionDetail) bool {
		p, exists := now.Topics[before.Topic].Partitions[before.Partition]
		return exists && len(p.ISR) < len(before.ISR)
	})
	if len(dropped) > 0 {
		return errReplicaDropped
	}
	return err
}

func brokerFailure(id int32, err error) error {
	return &resolver.ItemError{Item: resolver.WholeRequest(), Broker: id, Err: err}
}

func (r *conditionReader) readQuorum(ctx, patient context.Context) error {
	cluster, err := r.client.DescribeCluster(patient)
	r.quorum = cluster.Quorum
	if r.quorum == nil && errors.Is(err, context.DeadlineExceeded) && patient.Err() == nil {
		// DescribeCluster gives the controller less time than a long patience allows.
		r.quorum, err = r.client.DescribeQuorum(patient)
	}
	for _, b := range cluster.Brokers {
		if b.Fenced {
			r.fenced = append(r.fenced, b.ID)
		}
	}
	switch {
	case err == nil && !cluster.KRaft:
		return fmt.Errorf("%w: the cluster has no KRaft quorum", resolver.ErrUnsupported)
	case r.quorum != nil:
		return resolver.Ignore(err, resolver.ErrUnsupported)
	}
	refused := errors.Is(err, resolver.ErrUnsupported) || errors.Is(err, kerr.ClusterAuthorizationFailed)
	r.quorumSilent = err != nil && !refused && patient.Err() != nil && ctx.Err() == nil
	return err
}

// readDisks takes a failed directory for a fact, and looks for hidden topics on the given brokers.
func (r *conditionReader) readDisks(ctx context.Context, brokers []int32) error {
	err := resolver.Ignore(r.readLogDirs(ctx), kerr.KafkaStorageError)
	err = resolver.Join(err, r.findHiddenTopics(ctx, brokers))
	r.mayLackTopics = resolver.Ignore(err, resolver.ErrUnsupported) != nil
	return err
}

// shortTopics lists the topics that have a replica out of sync.
func (r *conditionReader) shortTopics() []string {
	return r.topicsWhere(func(p kadm.PartitionDetail) bool { return len(p.ISR) < len(p.Replicas) })
}

// readPartitions reads the min ISR of topics, and the eligible leaders of those that may have any.
func (r *conditionReader) readPartitions(ctx context.Context, topics []string) error {
	minISRErr := r.readMinISR(ctx, topics)
	// Kafka keeps eligible leaders only for a partition that is under min ISR.
	under := r.topicsWhere(func(p kadm.PartitionDetail) bool {
		return diagnose.UnderMinISR(r.minISR[p.Topic], len(p.Replicas), len(p.ISR)) == diagnose.Yes
	})
	var err error
	if len(under) > 0 {
		r.eligible, err = r.client.DescribeEligibleLeaders(ctx, under...)
	}
	return ignoreDeleted(resolver.Join(minISRErr, resolver.Ignore(err, resolver.ErrUnsupported)))
}

// condition puts together all that has been read.
func (r *conditionReader) condition() diagnose.Condition {
	c := diagnose.Condition{
		Cluster: r.cluster(), Fenced: r.fenced, Silent: r.silent, Patience: r.patience, MayLackTopics: r.mayLackTopics,
	}
	// If no broker answers, nothing can be said of the controller behind them.
	c.Quorum.Silent = r.quorumSilent && len(r.silent) < len(r.live)
	if r.quorum != nil {
		c.Quorum.Voters = votersOf(r.quorum)
	}
	for _, broker := range r.live {
		for _, dir := range r.logDirs[broker].Sorted() {
			c.LogDirs = append(c.LogDirs, diagnose.LogDir{
				Broker: broker,
				Path:   dir.Dir,
				Failed: errors.Is(dir.Err, kerr.KafkaStorageError),
				Total:  dir.TotalBytes,
				Usable: dir.UsableBytes,
			})
		}
	}
	return c
}

// votersOf measures by the leader's own clock, which need not agree with ours.
func votersOf(quorum *admin.Quorum) []diagnose.Voter {
	var newest int64
	for _, replica := range quorum.Voters {
		newest = max(newest, replica.LastCaughtUp)
	}
	voters := make([]diagnose.Voter, len(quorum.Voters))
	for i, replica := range quorum.Voters {
		voters[i].ID = replica.ID
		switch {
		case replica.ID == quorum.Leader:
		case replica.LastCaughtUp < 0:
			voters[i].Behind = diagnose.Unknown
		default:
			voters[i].Behind = time.Duration(newest-replica.LastCaughtUp) * time.Millisecond
		}
	}
	return voters
}
