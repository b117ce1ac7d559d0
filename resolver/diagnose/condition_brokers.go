package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/human"
)

// faultFinding reports one failed broker, with the partitions that suffer from it as evidence.
func (c Condition) faultFinding(f *fault) Finding {
	finding := Finding{Severity: Critical, Subject: BrokerSubject(f.broker)}
	switch f.kind {
	case faultDown:
		finding.Cause = CauseBrokerDown
		finding.Summary = "It is down" + f.consequence()
		finding.Next = f.partitionsStep()
		if f.spares() && !c.MayLackTopics && !slices.Contains(c.Quorum.ids(), f.broker) {
			finding.Severity = Warning
			finding.Summary = "It is down, and holds no replica that this user sees. " +
				"If it is gone for good, unregister it."
		}
	case faultSilent:
		finding.Cause = CauseBrokerSilent
		finding.Summary, finding.Evidence = c.describeSilence(f.broker)
		finding.Next = Command("doctor", nil)
	case faultDisk:
		finding.Cause = CauseDiskFailed
		finding.Summary = "A log directory has failed" + f.consequence()
		finding.Next = Command("describe-log-dirs", nil)
		for _, dir := range c.LogDirs {
			if dir.Broker == f.broker && dir.Failed {
				finding.Evidence = append(finding.Evidence, "failed: "+dir.Path)
			}
		}
	}
	finding.Evidence = append(finding.Evidence, f.evidence()...)
	if f.kind != faultDisk {
		finding.Evidence = append(finding.Evidence, c.voterEvidence(f.broker)...)
	}
	if finding.Evidence == nil {
		finding.Evidence = []string{"the controller has it registered and fenced"}
	}
	if c.MayLackTopics && f.kind != faultSilent {
		finding.Evidence = append(finding.Evidence, "topics that this user does not see may be hit too")
	}
	return finding
}

func (c Condition) describeSilence(broker int32) (summary string, evidence []string) {
	err := c.Silent[broker]
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, resolver.ErrUnreachable) {
		summary = "The cluster lists it as live, but it does not answer: it hangs, or the network to it does."
		return summary, []string{fmt.Sprintf("no reply in %v", c.Patience)}
	}
	if connect, ok := errors.AsType[*resolver.ConnectError](err); ok {
		err = connect
	}
	summary = "The cluster lists it as live, but it cannot be reached: it has just crashed, or its address is wrong."
	return summary, []string{err.Error()}
}

// spares says that no partition suffers from the fault.
func (f *fault) spares() bool {
	return len(f.offline)+len(f.underMinISR)+len(f.underReplicated)+len(f.trusted)+len(f.moving) == 0
}

// consequence ends a summary with the worst that has come of the fault.
func (f *fault) consequence() string {
	switch {
	case len(f.offline) > 0:
		return fmt.Sprintf(", which leaves %s offline.", human.Count(len(f.offline), "partition"))
	case len(f.underMinISR) > 0:
		return fmt.Sprintf(", which stops writes with acks=all to %s.", human.Count(len(f.underMinISR), "partition"))
	case len(f.underReplicated) > 0:
		return fmt.Sprintf(", which leaves %s short of a copy.", human.Count(len(f.underReplicated), "partition"))
	}
	return "."
}

func (f *fault) evidence() []string {
	led := slices.DeleteFunc(slices.Clone(f.trusted), func(p Partition) bool { return p.Leader != f.broker })
	followed := slices.DeleteFunc(slices.Clone(f.trusted), func(p Partition) bool { return p.Leader == f.broker })
	var uncoordinated []string
	for _, p := range f.offline {
		line := "some " + coordinatedBy(p.Topic) + " have no coordinator"
		if IsCoordinatorTopic(p.Topic) && !slices.Contains(uncoordinated, line) {
			uncoordinated = append(uncoordinated, line)
		}
	}
	return slices.Concat(
		partitionEvidence("offline", f.offline),
		uncoordinated,
		partitionEvidence("under min ISR", f.underMinISR),
		partitionEvidence("under-replicated", f.underReplicated),
		partitionEvidence("still the leader", led),
		partitionEvidence("still counted as in sync", followed),
		partitionEvidence("being moved to it, and stuck", f.moving),
	)
}

// partitionsStep lists the partitions that the fault has hit worst.
func (f *fault) partitionsStep() Step {
	switch {
	case len(f.offline) > 0:
		return Command("describe-topics", []string{"--unavailable-partitions"})
	case len(f.underMinISR) > 0:
		return Command("describe-topics", []string{"--under-min-isr-partitions"})
	case len(f.underReplicated) > 0:
		return Command("describe-topics", []string{"--under-replicated-partitions"})
	}
	return Command("describe-cluster", nil)
}
