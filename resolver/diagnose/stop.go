package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/routing"
)

// Causes that [CheckStop] finds.
const (
	CauseOffline       Cause = "would-go-offline"
	CauseUnderMinISR   Cause = "would-go-under-min-isr"
	CauseQuorumLost    Cause = "would-lose-quorum"
	CauseMinISRUnknown Cause = "min-isr-unknown"
	CauseOneCopy       Cause = "would-leave-one-copy"
	CauseIgnoredTopic  Cause = "would-harm-ignored-topic"
)

// StopFacts are what [CheckStop] judges by.
type StopFacts struct {
	Condition
	// Groups are the ids of all groups, to name those whose coordinator moves.
	Groups []string
	// IgnoreTopics are those whose harm is accepted. It is then a warning, and does not decide the verdict.
	IgnoreTopics []string
	// Complete says that every fact could be read. Without it, no stop is called safe.
	Complete bool
}

// StopEffect is what a stop does to one partition.
type StopEffect struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Leader leads it now. NewLeader leads it afterwards, or is -1.
	Leader    int32 `json:"leader"`
	NewLeader int32 `json:"new_leader"`
	// ISR lists the replicas that stay in sync.
	ISR []int32 `json:"isr"`
	// MinISR is the effective min.insync.replicas, or nil if it is not known.
	MinISR *int `json:"min_isr"`
}

// CoordinatorMove is the effect on a partition whose leader is a coordinator.
type CoordinatorMove struct {
	StopEffect
	// Groups are those that the partition holds. It is empty for the other coordinators' topics.
	Groups []string `json:"groups"`
}

// StopCheck predicts what stopping nodes does. Its lists are sorted by topic and partition, and never nil.
type StopCheck struct {
	// Brokers are the nodes to stop. Subject names them as brokers or as controllers.
	Brokers []int32 `json:"brokers"`
	Subject Subject `json:"-"`
	// Safe is Yes if nothing goes offline or under min ISR, and the quorum keeps its majority.
	Safe Verdict `json:"safe"`
	// Elections counts all partitions whose leadership passes to another broker.
	Elections int `json:"elections"`
	// Offline partitions lose their last replica in sync.
	Offline []StopEffect `json:"offline"`
	// UnderMinISR partitions keep a leader and refuse writes with acks=all.
	UnderMinISR []StopEffect `json:"under_min_isr"`
	// OneCopy partitions go on serving, from their only replica in sync.
	OneCopy []StopEffect `json:"one_copy"`
	// Ignored partitions belong to [StopFacts.IgnoreTopics], and would or might go offline or under min ISR.
	Ignored []StopEffect `json:"ignored"`
	// Coordinators lists the partitions of the coordinators' topics whose leader is stopped.
	Coordinators []CoordinatorMove `json:"coordinators"`
	// Findings holds the reasons not to stop. There are none if it is safe.
	Findings []Finding `json:"findings"`
	// Warnings says what would be left with one copy, and what is wrong already. They do not decide Safe.
	Warnings []Finding `json:"warnings"`
}

// CheckStop predicts what happens if the nodes in stop are stopped together, now. A node is a broker, a
// KRaft voter, or both. The error names an id that is neither.
func CheckStop(facts StopFacts, stop []int32) (StopCheck, error) {
	if err := facts.checkBrokers(stop, append(facts.Quorum.ids(), facts.Fenced...)...); err != nil {
		return StopCheck{}, err
	}
	stop = slices.Compact(slices.Sorted(slices.Values(stop)))
	check := StopCheck{
		Brokers:      stop,
		Subject:      facts.subjectOf(stop),
		Offline:      []StopEffect{},
		UnderMinISR:  []StopEffect{},
		OneCopy:      []StopEffect{},
		Ignored:      []StopEffect{},
		Coordinators: []CoordinatorMove{},
		Findings:     []Finding{},
		Warnings:     []Finding{},
	}
	unknown := check.predict(facts)
	harm := slices.Concat(
		check.finding(CauseOffline, Critical, check.Offline, "%s would go offline."),
		check.finding(CauseUnderMinISR, Critical, check.UnderMinISR,
			"%s would be under min ISR, and refuse writes with acks=all."),
		facts.quorumLoss(stop, check.Subject),
	)
	doubt := check.finding(CauseMinISRUnknown, Warning, unknown,
		"min.insync.replicas could not be read for %s, so the effect is not known.")
	oneCopy := check.finding(CauseOneCopy, Warning, check.OneCopy,
		"%s would be left with one copy in sync, which one more failure would take offline.")
	ignored := check.finding(CauseIgnoredTopic, Warning, check.Ignored,
		"%s of ignored topics may go offline or under min ISR.")
	check.Findings = append(check.Findings, slices.Concat(harm, doubt)...)
	check.Warnings = append(check.Warnings, slices.Concat(ignored, oneCopy, facts.findings())...)

	// A silent broker is still listed as in sync, so the prediction may count on a replica that is gone.
	switch {
	case len(harm) > 0:
		check.Safe = No
	case facts.Complete && len(doubt) == 0 && len(facts.Silent) == 0 && !facts.Quorum.Silent:
		check.Safe = Yes
	}
	return check, nil
}

// subjectOf calls nodes controllers if none of them is a broker.
func (c Condition) subjectOf(ids []int32) Subject {
	if slices.ContainsFunc(ids, func(id int32) bool { return c.liveBrokers()[id] || c.brokerIsOut(id) }) {
		return BrokerSubject(ids...)
	}
	return Subject{Kind: SubjectControllers, IDs: ids}
}

// predict fills the lists of partitions, and returns the effects that cannot be judged.
func (check *StopCheck) predict(facts StopFacts) (unknown []StopEffect) {
	live, groups := facts.liveBrokers(), facts.groupsByPartition()
	stopping := func(id int32) bool { return live[id] && slices.Contains(check.Brokers, id) }
	gone := func(id int32) bool { return !live[id] || stopping(id) }
	for _, p := range slices.SortedFunc(slices.Values(facts.Partitions), comparePartitions) {
		if p.offline() || !slices.ContainsFunc(p.Replicas, stopping) {
			continue
		}
		e := effectOn(p, gone)
		switch under := UnderMinISR(p.MinISR, len(p.Replicas), len(e.ISR)); {
		case (e.NewLeader < 0 || under != No) && slices.Contains(facts.IgnoreTopics, p.Topic):
			check.Ignored = append(check.Ignored, e)
		case e.NewLeader < 0:
			check.Offline = append(check.Offline, e)
		case under == CannotTell:
			unknown = append(unknown, e)
		case under == Yes:
			check.UnderMinISR = append(check.UnderMinISR, e)
		case len(e.ISR) == 1:
			check.OneCopy = append(check.OneCopy, e)
		}
		if e.NewLeader == e.Leader {
			continue
		}
		if e.NewLeader >= 0 {
			check.Elections++
		}
		if IsCoordinatorTopic(p.Topic) {
			move := CoordinatorMove{StopEffect: e, Groups: []string{}}
			if p.Topic == routing.Group.Topic() {
				move.Groups = append(move.Groups, groups[p.Partition]...)
			}
			check.Coordinators = append(check.Coordinators, move)
		}
	}
	return unknown
}

// groupsByPartition sorts the groups by their partition of the offsets topic.
func (f StopFacts) groupsByPartition() map[int32][]string {
	var count int32
	for _, p := range f.Partitions {
		if p.Topic == routing.Group.Topic() {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	groups := map[int32][]string{}
	for _, group := range f.Groups {
		partition := routing.CoordinatorPartition(group, count)
		groups[partition] = append(groups[partition], group)
	}
	return groups
}

// effectOn follows the controller, which elects the first replica in assignment order that is in sync,
// or else the first that is eligible.
func effectOn(p Partition, gone func(int32) bool) StopEffect {
	survivors := func(among []int32) []int32 {
		return slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool {
			return gone(id) || slices.Contains(p.OnFailedDisk, id) || !slices.Contains(among, id)
		})
	}
	e := StopEffect{Topic: p.Topic, Partition: p.Partition, Leader: p.Leader, NewLeader: -1, ISR: survivors(p.ISR)}
	if eligible := survivors(p.ELR); len(e.ISR) == 0 && len(eligible) > 0 {
		e.ISR = eligible[:1]
	}
	switch {
	case slices.Contains(e.ISR, p.Leader):
		e.NewLeader = p.Leader
	case len(e.ISR) > 0:
		e.NewLeader = e.ISR[0]
	}
	if minimum := EffectiveMinISR(p.MinISR, len(p.Replicas)); minimum != Unknown {
		e.MinISR = &minimum
	}
	return e
}

// finding sums up effects of one kind, if there are any. summary has a %s for their number.
func (check *StopCheck) finding(cause Cause, severity Severity, effects []StopEffect, summary string) []Finding {
	if len(effects) == 0 {
		return nil
	}
	byTopic := map[string][]int32{}
	for _, e := range effects {
		byTopic[e.Topic] = append(byTopic[e.Topic], e.Partition)
	}
	const mostPartitions = 8
	topics := slices.Sorted(maps.Keys(byTopic))
	var lines []string
	for _, topic := range topics {
		ids := byTopic[topic]
		line := topic + ": " + joinIDs(ids[:min(len(ids), mostPartitions)])
		if len(ids) > mostPartitions {
			line += fmt.Sprintf(" and %d more", len(ids)-mostPartitions)
		}
		lines = append(lines, line)
	}
	return []Finding{{
		Cause:    cause,
		Severity: severity,
		Subject:  check.Subject,
		Summary:  fmt.Sprintf(summary, human.Count(len(effects), "partition")),
		Evidence: firstFew(lines),
		Next:     Command("describe-topics", nil, topics[:min(len(topics), mostEvidence)]...),
	}}
}
