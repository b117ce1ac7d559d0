package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/routing"
)

func checkStopCommand() *command {
	return &command{
		name: "check-stop", category: categoryBalance, operands: "BROKER…",
		summary: "Say whether brokers can be stopped now",
		details: "It lists the partitions that would go offline or under min ISR and the coordinators that would move, " +
			"and checks the KRaft quorum if one of the brokers is a voter. " +
			"It exits with 0 if stopping them together is safe, 1 if it is not, and 3 if it could not tell.",
		examples: []string{"kroute check-stop 2 --lab", "kroute check-stop 1 2 --lab"},
		run:      runCheckStop,
	}
}

type stopAnswer struct {
	Brokers []int32 `json:"brokers"`
	// Safe is nil if no harm was found and some fact could not be read.
	Safe         *bool                 `json:"safe"`
	Elections    int                   `json:"elections"`
	Offline      []diagnose.StopEffect `json:"offline"`
	UnderMinISR  []diagnose.StopEffect `json:"under_min_isr"`
	Coordinators []movedCoordinator    `json:"coordinators"`
	Findings     []diagnose.Finding    `json:"findings"`
}

func (a stopAnswer) subject() string {
	if len(a.Brokers) == 1 {
		return fmt.Sprint("broker ", a.Brokers[0])
	}
	return fmt.Sprint("brokers ", numbers(a.Brokers))
}

type movedCoordinator struct {
	diagnose.StopEffect
	Groups []string `json:"groups"`
}

func runCheckStop(ctx context.Context, s *session) error {
	stop, err := parseBrokerList(s.args)
	if err != nil {
		return err
	}
	v, err := s.newCensus(ctx)
	if err != nil {
		return err
	}
	var voters []diagnose.Voter
	var groups []string
	gaps := gather(ctx, v.readMinISR, v.pingBrokers,
		func(ctx context.Context) error { return v.findHiddenTopics(ctx, stop) },
		func(ctx context.Context) (err error) { voters, err = s.quorumVoters(ctx); return err },
		func(ctx context.Context) error {
			listed, err := s.admin.ListGroups(ctx)
			groups = listed.Groups()
			return err
		})
	check, err := diagnose.CheckStop(v.Cluster, voters, stop)
	if err != nil {
		return err
	}
	answer := stopAnswer{
		Brokers: stop, Elections: check.Elections, Findings: append([]diagnose.Finding{}, check.Findings...),
		Offline: append([]diagnose.StopEffect{}, check.Offline...), UnderMinISR: append([]diagnose.StopEffect{}, check.UnderMinISR...),
		Coordinators: v.withGroups(check.Coordinators, groups),
	}
	switch {
	case slices.ContainsFunc(check.Findings, func(f diagnose.Finding) bool { return f.Cause != diagnose.CauseMinISRUnknown }):
		answer.Safe = new(false)
		gaps = errors.Join(gaps, verdictf("not safe to stop %s now", answer.subject()))
	case gaps == nil && len(check.Findings) == 0:
		answer.Safe = new(true)
	}
	return s.print(newReport([]stopAnswer{answer}, func(p *page) { s.drawStop(p, answer) }), gaps)
}

// pingBrokers fails for a broker that has crashed or hangs. Until its session ends, the cluster lists it as in sync.
func (v *census) pingBrokers(ctx context.Context) error {
	pings := make([]func(context.Context) error, len(v.live))
	for i, id := range v.live {
		pings[i] = func(ctx context.Context) error {
			ping := &kmsg.ApiVersionsRequest{ClientSoftwareName: "kroute", ClientSoftwareVersion: "check-stop"}
			_, err := v.resolver.Do(ctx, ping, resolver.ToBroker(id))
			return err
		}
	}
	return gather(ctx, pings...)
}

func (v *census) findHiddenTopics(ctx context.Context, brokers []int32) error {
	live := slices.DeleteFunc(slices.Clone(brokers), func(id int32) bool { return !slices.Contains(v.live, id) })
	dirs, err := v.admin.DescribeLogDirs(ctx, nil, live...)
	if errors.Is(err, resolver.ErrUnsupported) {
		return nil
	}
	return errors.Join(err, v.hiddenTopics(dirs))
}

// quorumVoters returns none for a cluster on ZooKeeper.
func (s *session) quorumVoters(ctx context.Context) ([]diagnose.Voter, error) {
	quorum, err := s.admin.DescribeQuorum(ctx)
	if errors.Is(err, resolver.ErrUnsupported) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the KRaft quorum: %w", err)
	}
	var newest int64 // the leader's own clock, which need not agree with ours
	for _, r := range quorum.Voters {
		newest = max(newest, r.LastCaughtUp)
	}
	voters := make([]diagnose.Voter, len(quorum.Voters))
	for i, r := range quorum.Voters {
		voters[i].ID = r.ID
		switch {
		case r.ID == quorum.Leader:
		case r.LastCaughtUp < 0:
			voters[i].Behind = diagnose.Unknown
		default:
			voters[i].Behind = time.Duration(newest-r.LastCaughtUp) * time.Millisecond
		}
	}
	return voters, nil
}

// withGroups adds to each partition of the offsets topic the groups that hash to it.
func (v *census) withGroups(effects []diagnose.StopEffect, groups []string) []movedCoordinator {
	const offsets = "__consumer_offsets"
	var count int32
	for _, p := range v.Partitions {
		if p.Topic == offsets {
			count++
		}
	}
	byPartition := map[int32][]string{}
	for _, group := range groups {
		p := routing.CoordinatorPartition(group, max(count, 1))
		byPartition[p] = append(byPartition[p], group)
	}
	moved := make([]movedCoordinator, len(effects))
	for i, e := range effects {
		moved[i] = movedCoordinator{e, []string{}}
		if e.Topic == offsets {
			moved[i].Groups = append(moved[i].Groups, byPartition[e.Partition]...)
		}
	}
	return moved
}

func (s *session) drawStop(p *page, a stopAnswer) {
	if p.tsv {
		a.list(p)
		return
	}
	type route struct {
		topic    string
		from, to int32
	}
	var routes []route
	partitions, groups := map[route]int{}, map[route][]string{}
	for _, c := range a.Coordinators {
		r := route{c.Topic, c.Leader, c.NewLeader}
		if partitions[r]++; partitions[r] == 1 {
			routes = append(routes, r)
		}
		groups[r] = append(groups[r], c.Groups...)
	}
	p.table("COORDINATORS THAT MOVE", "PARTITIONS", "FROM", "TO", "GROUPS")
	for _, r := range routes {
		names := slices.Sorted(slices.Values(groups[r]))
		if most := 3; len(names) > most {
			names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
		}
		p.row(text(r.topic), number(partitions[r]), number(r.from), optional(known(r.to)), text(strings.Join(names, ", ")))
	}
	s.drawFindings(p, a.Findings)
	switch {
	case a.Safe == nil:
		p.linef(toneWarn, "Cannot tell whether it is safe to stop %s: some facts could not be read.", a.subject())
	case *a.Safe:
		p.linef(toneGood, "Safe to stop %s: nothing goes offline or under min ISR; %s would move.", a.subject(), counted(a.Elections, "leader"))
	}
}

// list gives a row for each affected partition, where the table for people sums them up.
func (a stopAnswer) list(p *page) {
	p.table("EFFECT", "TOPIC", "PARTITION", "LEADER", "NEW LEADER", "ISR")
	row := func(effect string, e diagnose.StopEffect) {
		p.row(text(effect), text(e.Topic), number(e.Partition), number(e.Leader), optional(known(e.NewLeader)), numbers(e.ISR))
	}
	for _, e := range a.Offline {
		row("offline", e)
	}
	for _, e := range a.UnderMinISR {
		row("under-min-isr", e)
	}
	for _, c := range a.Coordinators {
		row("coordinator-moves", c.StopEffect)
	}
}
