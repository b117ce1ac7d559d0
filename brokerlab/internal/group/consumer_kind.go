package group

import (
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file makes a consumerGroup a [kind].

const consumerKind = "consumer"

func (c *consumerGroup) listing(v view) kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{
		Group: c.id, GroupType: consumerKind, ProtocolType: consumerProtocol, GroupState: string(c.state(v)),
	}
}

func (c *consumerGroup) isEmpty() bool { return c.members.Len(latest) == 0 }

func (c *consumerGroup) givesWay() bool { return c.isEmpty() }

func (c *consumerGroup) resume() {
	for id, p := range c.progress.All(latest) {
		m, _ := c.members.Get(latest, id)
		c.shard.watchMember(memberKey{c.id, id}, m)
		c.shard.watchRevocation(memberKey{c.id, id}, p, m)
	}
}

func (c *consumerGroup) leave(members []kmsg.LeaveGroupRequestMember) (write, []error) {
	var gone []string
	errs := make([]error, len(members))
	for i, m := range members {
		id, err := c.identify(m.MemberID, m.InstanceID)
		if err == nil {
			gone = append(gone, id)
		}
		errs[i] = err
	}
	return c.remove(gone...), errs
}

func (c *consumerGroup) tombstones() []Record {
	return []Record{targetEpochRecord{group: c.id}, groupEpochRecord{group: c.id}}
}

func (c *consumerGroup) checkCommit(commit *commit) error {
	if commit.needsNoMember(c) {
		return nil
	}
	m, _ := c.members.Get(latest, commit.member)
	p, ok := c.progress.Get(latest, commit.member)
	switch {
	case !ok:
		return kerr.UnknownMemberID
	case !commit.transactional && !commit.knowsMemberEpochs() && !m.isClassic():
		return kerr.UnsupportedVersion
	case commit.generation == p.epoch, commit.generation < p.epoch && p.heldAll(commit.offsets, commit.generation):
		return nil
	case !commit.knowsMemberEpochs() || m.isClassic():
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

func (c *consumerGroup) checkFetch(v view, req *kmsg.OffsetFetchRequestGroup) error {
	if req.MemberID == nil && req.MemberEpoch < 0 {
		return nil
	}
	p, ok := c.progress.Get(v, text(req.MemberID))
	if !ok {
		return kerr.UnknownMemberID
	}
	if p.epoch == req.MemberEpoch {
		return nil
	}
	if m, _ := c.members.Get(v, text(req.MemberID)); m.isClassic() {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

func (c *consumerGroup) checkOffsetDelete() error { return nil }

func (c *consumerGroup) subscribed() func(string) bool {
	names, patterns := map[string]bool{}, []*regexp.Regexp(nil)
	for _, m := range c.members.All(latest) {
		for _, topic := range m.topics {
			names[topic] = true
		}
		if pattern, err := compileSubscription(m.regex); m.regex != "" && err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return func(topic string) bool {
		return names[topic] ||
			slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(topic) })
	}
}

func (c *consumerGroup) retention() (runs bool, since int64) { return true, fromCommit }
