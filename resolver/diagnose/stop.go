package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Causes that [CheckStop] finds. Any of them means that stopping is not known to be safe.
const (
	CauseOffline       Cause = "would-go-offline"
	CauseUnderMinISR   Cause = "would-go-under-min-isr"
	CauseQuorumLost    Cause = "would-lose-quorum"
	CauseMinISRUnknown Cause = "min-isr-unknown"
)

// voterLagLimit is how far a voter may trail the leader and still be counted on. A healthy one fetches
// at least twice a second.
const voterLagLimit = 5 * time.Second

// Voter is a member of the KRaft quorum.
type Voter struct {
	ID int32
	// Behind is the time since it last caught up with the quorum's leader; negative if it never has.
	Behind time.Duration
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

// StopCheck predicts what stopping brokers does. Its lists are sorted by topic and partition.
type StopCheck struct {
	// Findings holds the reasons not to stop. There are none if it is safe.
	Findings []Finding
	// Offline partitions lose their last replica in sync.
	Offline []StopEffect
	// UnderMinISR partitions keep a leader and refuse writes with acks=all.
	UnderMinISR []StopEffect
	// Coordinators lists the partitions of the coordinators' topics whose leader is stopped.
	Coordinators []StopEffect
	// Elections counts all partitions whose leadership passes to another broker.
	Elections int
}

// CheckStop predicts what happens if the brokers in stop are stopped together, now. voters is the KRaft
// quorum, or nil if there is none; a voter with a broker's id stops with that broker. The error names
// an id that is not a broker.
func CheckStop(c Cluster, voters []Voter, stop []int32) (StopCheck, error) {
	if err := c.checkBrokers(stop); err != nil {
		return StopCheck{}, err
	}
	stop = slices.Compact(slices.Sorted(slices.Values(stop)))
	live := c.liveBrokers()
	stopping := func(id int32) bool { return live[id] && slices.Contains(stop, id) }
	gone := func(id int32) bool { return !live[id] || slices.Contains(stop, id) }

	var check StopCheck
	var unknown []StopEffect
	for _, p := range c.Partitions {
		if p.Leader < 0 || !slices.ContainsFunc(p.Replicas, stopping) {
			continue
		}
		e := effectOn(p, gone)
		switch {
		case e.NewLeader < 0:
			check.Offline = append(check.Offline, e)
		case e.MinISR == nil:
			unknown = append(unknown, e)
		case len(e.ISR) < *e.MinISR:
			check.UnderMinISR = append(check.UnderMinISR, e)
		}
		if e.NewLeader != e.Leader && e.NewLeader >= 0 {
			check.Elections++
		}
		if e.NewLeader != e.Leader && coordinatorTopic(p.Topic) {
			check.Coordinators = append(check.Coordinators, e)
		}
	}
	for _, effects := range [][]StopEffect{check.Offline, check.UnderMinISR, check.Coordinators, unknown} {
		slices.SortFunc(effects, func(a, b StopEffect) int {
			return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
		})
	}
	check.Findings = slices.Concat(
		stopFinding(CauseOffline, stop, check.Offline, "%s would go offline."),
		stopFinding(CauseUnderMinISR, stop, check.UnderMinISR, "%s would be under min ISR, and refuse writes with acks=all."),
		stopFinding(CauseMinISRUnknown, stop, unknown, "min.insync.replicas could not be read for %s, so the effect is not known."),
		quorumFinding(voters, stop, c.downBrokers()),
	)
	return check, nil
}

func coordinatorTopic(topic string) bool {
	return topic == "__consumer_offsets" || topic == "__transaction_state" || topic == "__share_group_state"
}

// effectOn follows the controller, which elects the first replica in assignment order that is in sync.
func effectOn(p Partition, gone func(int32) bool) StopEffect {
	e := StopEffect{Topic: p.Topic, Partition: p.Partition, Leader: p.Leader, NewLeader: p.Leader, ISR: []int32{}}
	for _, id := range p.Replicas {
		if !gone(id) && slices.Contains(p.ISR, id) {
			e.ISR = append(e.ISR, id)
		}
	}
	switch {
	case len(e.ISR) == 0:
		e.NewLeader = -1
	case gone(p.Leader):
		e.NewLeader = e.ISR[0]
	}
	if p.MinISR > 0 {
		e.MinISR = new(EffectiveMinISR(p.MinISR, len(p.Replicas)))
	}
	return e
}

func stopFinding(cause Cause, stop []int32, effects []StopEffect, summary string) []Finding {
	if len(effects) == 0 {
		return nil
	}
	byTopic := map[string][]int32{}
	for _, e := range effects {
		byTopic[e.Topic] = append(byTopic[e.Topic], e.Partition)
	}
	const mostTopics, mostPartitions = 5, 8
	topics := slices.Sorted(maps.Keys(byTopic))
	shown := topics[:min(len(topics), mostTopics)]
	f := Finding{
		Cause:    cause,
		Severity: Critical,
		Subject:  BrokerSubject(stop...),
		Summary:  fmt.Sprintf(summary, plural(len(effects), "partition")),
		Next:     Command("describe-topics", nil, shown...),
	}
	for _, topic := range shown {
		ids := byTopic[topic]
		line := topic + ": " + joinIDs(ids[:min(len(ids), mostPartitions)])
		if len(ids) > mostPartitions {
			line += fmt.Sprintf(" and %d more", len(ids)-mostPartitions)
		}
		f.Evidence = append(f.Evidence, line)
	}
	if len(topics) > mostTopics {
		f.Evidence = append(f.Evidence, "and "+plural(len(topics)-mostTopics, "more topic"))
	}
	return []Finding{f}
}

// quorumFinding does not count on a voter that is down, though for a moment it still seems caught up.
func quorumFinding(voters []Voter, stop, down []int32) []Finding {
	var all, stopped, behind []int32
	for _, v := range voters {
		all = append(all, v.ID)
		switch {
		case slices.Contains(stop, v.ID):
			stopped = append(stopped, v.ID)
		case v.Behind < 0 || v.Behind > voterLagLimit || slices.Contains(down, v.ID):
			behind = append(behind, v.ID)
		}
	}
	left, needed := len(all)-len(stopped)-len(behind), len(all)/2+1
	if len(stopped) == 0 || left >= needed {
		return nil
	}
	f := Finding{
		Cause:    CauseQuorumLost,
		Severity: Critical,
		Subject:  BrokerSubject(stop...),
		Summary:  "The KRaft quorum would lose its majority, so no leader could be elected and no metadata changed.",
		Evidence: []string{fmt.Sprintf("voters: %s; %d needed, %d would be left", joinIDs(all), needed, left)},
		Next:     Command("describe-cluster", nil),
	}
	if len(behind) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("down, or not caught up in the last %s: %s", voterLagLimit, joinIDs(behind)))
	}
	return []Finding{f}
}
