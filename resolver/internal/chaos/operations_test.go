package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// An office is the people who work on one cluster, and all that kroute has told them.
type office struct {
	*world
	// rival changes what another caller has just planned for, or written.
	rival *machine

	mu     sync.Mutex
	calls  []*call
	claims map[string][]claim
}

// A machine is one caller, with a state directory of its own.
type machine struct {
	client *admin.Client
	store  change.Store
	// calls are those that it has made, in order.
	calls []*call
}

// operations is the simulation in which two machines apply and undo plans and move replicas,
// while a third asks for verdicts. The second machine's user is restricted.
func operations(t *testing.T, stream func(int) *rand.Rand) []*call {
	setup := stream(0)
	o := &office{world: newWorld(t, setup, true), claims: map[string][]claim{}}
	t.Cleanup(o.lab.Watch(func(m brokerlab.Metadata) { o.history.note(func(now *moment) { now.Metadata = m }) }))
	o.rival = &machine{client: o.referee}
	o.prepareVerdicts()
	standing := o.setStandingRate(setup)

	users := []string{superUser, restrictedUser}
	groups := slices.Collect(maps.Keys(o.commits))
	var moves []*move
	var callers []func()
	for i, user := range users {
		m := &machine{client: o.kroute(subjectID, user), store: change.Store{Dir: t.TempDir()}}
		rng := stream(2 + i)
		moves = append(moves, o.newMove(m, i, setup))
		tasks := []func(){func() { o.runMove(moves[i], rng) }}
		for n := 2 * i; n < 2*i+2; n++ {
			j := o.newJob(n, setup)
			groups = append(groups, ownName(n))
			tasks = append(tasks, func() { o.runJob(m, j, rng) })
		}
		// The moves come early more often than not, so that they meet.
		at := max(0, setup.IntN(5)-2)
		tasks[0], tasks[at] = tasks[at], tasks[0]
		callers = append(callers, func() {
			for _, task := range tasks {
				idle(rng, 2*time.Second)
				task()
			}
		})
	}
	onCall := &machine{client: o.kroute(subjectID, users[setup.IntN(2)])}
	callers = append(callers, func() { o.askForVerdicts(onCall, stream(4)) })
	o.restrict(setup)
	_, err := moves[1].client.DescribeTopicConfigs(t.Context(), moves[0].topic)
	moves[1].blind = err != nil
	o.must(o.lab.AwaitReplication(t.Context()))

	before := o.allFacts(groups)
	time.Sleep(longestDelay) // No verdict can then rest on the time of preparation.
	cluster := &call{name: "the cluster", start: time.Now()}
	o.inStorm(stream(1), weather{slowRestarts: true, writes: []kmsg.Key{
		kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.DeleteRecords, kmsg.DeleteGroups,
		kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.IncrementalAlterConfigs, kmsg.AlterClientQuotas,
		kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterPartitionAssignments,
	}}, callers...)
	o.must(o.lab.AwaitReplication(t.Context()))
	// One machine's release can have to wait for the other's.
	for _, mv := range append(moves, moves[0]) {
		o.tidyUp(mv)
	}

	after := o.allFacts(groups)
	o.judgeClaims(before, after, cluster)
	o.judgeRunningMoves(moves, cluster)
	judgeThrottlesLeft(moves, standing, after, cluster)
	if len(cluster.faults) > 0 {
		return append(o.calls, cluster)
	}
	return o.calls
}

// restrict allows the restricted user everything, and then denies it a few things.
func (o *office) restrict(rng *rand.Rand) {
	const topic, group, cluster = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeCluster
	var rules []admin.ACL
	add := func(kind kmsg.ACLResourceType, name string, op kmsg.ACLOperation) *admin.ACL {
		rules = append(rules, admin.ACL{
			Type: kind, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Principal: "User:" + restrictedUser,
			Host: "*", Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
		})
		return &rules[len(rules)-1]
	}
	mayDeny := func(oneIn int, kind kmsg.ACLResourceType, name string, ops ...kmsg.ACLOperation) {
		if rng.IntN(oneIn) == 0 {
			op := ops[rng.IntN(len(ops))]
			add(kind, name, op).Permission = kmsg.ACLPermissionTypeDeny
			o.trace("deny %v on %v %s", op, kind, name)
		}
	}
	const all, describe = kmsg.ACLOperationAll, kmsg.ACLOperationDescribe
	const readConfigs, writeConfigs = kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs
	add(topic, "*", all)
	add(group, "*", all)
	add(cluster, "kafka-cluster", all)
	mayDeny(3, cluster, "kafka-cluster", describe, readConfigs, writeConfigs, kmsg.ACLOperationAlter)
	mayDeny(2, topic, fragileTopic, all, readConfigs)
	mayDeny(3, topic, movedTopic(0), all, readConfigs, writeConfigs)
	mayDeny(6, topic, movedTopic(1), readConfigs, writeConfigs)
	mayDeny(4, group, steadyGroup(1), all)
	for n := range 4 {
		mayDeny(4, topic, ownName(n), all, describe, readConfigs, writeConfigs, kmsg.ACLOperationDelete)
		mayDeny(4, group, ownName(n), all, kmsg.ACLOperationRead, kmsg.ACLOperationDelete)
	}
	_, err := o.referee.CreateACLs(o.Context(), rules...)
	o.must(err)
}

// call makes one call of the library on a machine.
func (o *office) call(m *machine, name string, run func(context.Context) error) *call {
	c := &call{name: name}
	o.perform(c, run)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.calls, m.calls = append(o.calls, c), append(m.calls, c)
	return c
}

// An operation is what someone asks of kroute.
type operation struct {
	name string
	// want is what the facts are to be afterwards.
	want facts
	plan func(context.Context, *admin.Client) (*plan, error)
	// undoing is set if it takes another operation back.
	undoing bool
}

// A plan is a [change.Plan] of any kind.
type plan struct {
	changes  []change.Change
	risks    []change.RiskKind
	apply    func(context.Context, ...change.Option) error
	undoFile func() string
}

func anyPlan[C change.Change](p *change.Plan[C], err error) (*plan, error) {
	if p == nil {
		return nil, err
	}
	erased := &plan{risks: p.Risks(), apply: p.Apply, undoFile: p.UndoFile}
	for _, c := range p.Changes {
		erased.changes = append(erased.changes, c)
	}
	return erased, err
}

// claim records what a call says of an operation's facts.
func (o *office) claim(by *call, op operation, claims ...claim) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range claims {
		c.by, c.kind = by, untrue
		if op.undoing {
			c.kind = unrestored
		}
		o.trace("%s: %q → %q is %s", c.fact, c.old, c.new, c.status)
		o.claims[c.fact] = append(o.claims[c.fact], c)
		want, asked := op.want[c.fact]
		if c.status == change.Failed || c.status == change.Unknown {
			if by.err == nil {
				by.fault(missing, "%s is %s", c.fact, c.status)
			}
		} else if op.want != nil && (!asked || c.new != want) {
			by.fault(unnamed, "%s is to be %q, and was asked to be %q", c.fact, c.new, want)
		}
	}
}

// plan returns nil if nothing may be written. Otherwise the plan holds only the changes to make.
// A plan with no error says of whatever it leaves out that it is as wanted, which for a spec is "no drift".
func (o *office) plan(m *machine, op operation) (p *plan) {
	planning := o.call(m, "plan "+op.name, func(ctx context.Context) (err error) {
		p, err = op.plan(ctx, m.client)
		return err
	})
	if p == nil {
		return nil
	}
	leftOut := maps.Clone(op.want)
	p.changes = slices.DeleteFunc(p.changes, func(c change.Change) bool {
		claims := claimsOf(c)
		for _, named := range claims {
			delete(leftOut, named.fact)
		}
		settled := c.Common().Status != change.Planned
		if settled {
			o.claim(planning, op, claims...)
		}
		return settled
	})
	for fact, value := range leftOut {
		if planning.err == nil {
			o.claim(planning, op, claim{fact: fact, new: value, status: change.Unchanged})
		}
	}
	return p
}

// apply accepts the plan's risks. The statuses can still change, so the caller then calls report.
func (o *office) apply(m *machine, op operation, p *plan) *call {
	options := []change.Option{change.Accept(p.risks...)}
	if m.store.Dir != "" {
		options = append(options, change.SaveUndo(m.store))
	}
	return o.call(m, "apply "+op.name, func(ctx context.Context) error { return p.apply(ctx, options...) })
}

// report records how a plan's changes ended, and returns the operation that undoes them.
func (o *office) report(m *machine, op operation, p *plan, by *call) operation {
	undo := operation{name: "the undo of " + op.name, want: facts{}, undoing: true}
	for _, c := range p.changes {
		claims := claimsOf(c)
		o.claim(by, op, claims...)
		for _, written := range claims {
			if c.Common().NoUndo == "" && (written.status == change.Done || written.status == change.Unknown) {
				undo.want[written.fact] = written.old
			}
		}
	}
	if by.err != nil {
		time.Sleep(longestDelay) // The error may say that a broker does not show the write yet.
	}
	undo.plan = func(ctx context.Context, client *admin.Client) (*plan, error) {
		if p.undoFile() == "" {
			// With no file there is nothing to do, so all must be as it was.
			return &plan{apply: func(context.Context, ...change.Option) error { return nil }}, nil
		}
		data, readErr := os.ReadFile(p.undoFile())
		saved, err := change.ParseUndo(data)
		if err != nil {
			by.fault(unrestored, "its undo file is of no use: %v", errors.Join(readErr, err))
			return nil, err
		}
		saved.Store = m.store
		return anyPlan(saved.Plan(ctx, client))
	}
	return undo
}

// write plans an operation, lets meanwhile run, and applies the plan. It returns the undo, or nil with no plan.
func (o *office) write(m *machine, op operation, meanwhile func()) *operation {
	p := o.plan(m, op)
	if p == nil {
		return nil
	}
	meanwhile()
	return new(o.report(m, op, p, o.apply(m, op, p)))
}

// runJob makes a write, and may undo it. The rival can step in once, at any point between.
func (o *office) runJob(m *machine, j job, rng *rand.Rand) {
	rivalAt, point := rng.IntN(6), 0
	meanwhile := func() {
		idle(rng, time.Second)
		if point++; point == rivalAt {
			for _, op := range j.rival {
				o.write(o.rival, op, func() {})
			}
		}
	}
	undo := o.write(m, j.operation, meanwhile)
	meanwhile()
	if undo != nil && len(undo.want) > 0 && rng.IntN(3) > 0 {
		o.write(m, *undo, meanwhile)
	}
	// Planned again, it must name all that still differs.
	o.plan(m, j.operation)
}

const ownPrefix = "own-"

// ownName is that of the topic, the group and the user that belong to one job.
func ownName(job int) string { return fmt.Sprint(ownPrefix, job) }
