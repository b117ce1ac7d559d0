package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file makes a classicGroup a [kind].

const classicKind = "classic"

func (c *classicGroup) listing(view) kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{
		Group: c.id, GroupType: classicKind, ProtocolType: c.protocolType, GroupState: string(c.state),
	}
}

func (c *classicGroup) isEmpty() bool { return c.state == empty }

func (c *classicGroup) givesWay() bool { return c.isEmpty() }

// resume has nothing to do, because classicOf starts the sessions of the members that it restores.
func (c *classicGroup) resume() {}

func (c *classicGroup) leave(members []kmsg.LeaveGroupRequestMember) (write, []error) {
	before := len(c.members)
	errs := make([]error, len(members))
	for i, m := range members {
		errs[i] = c.dismiss(m.MemberID, m.InstanceID)
	}
	if len(c.members) < before {
		return c.membersChanged(), errs
	}
	return c.completeJoinIfReady(), errs
}

func (c *classicGroup) tombstones() []Record { return []Record{classicRecord{group: c.id}} }

func (c *classicGroup) checkCommit(commit *commit) error {
	if commit.needsNoMember(c) {
		return nil
	}
	m, err := c.memberOf(commit.generation, commit.member, commit.instance)
	switch {
	case err != nil || commit.transactional:
		return err
	case c.state == completing:
		return kerr.RebalanceInProgress
	case !m.isNew:
		c.keepAlive(m)
	}
	return nil
}

func (c *classicGroup) checkFetch(view, *kmsg.OffsetFetchRequestGroup) error { return nil }

func (c *classicGroup) checkOffsetDelete() error {
	if !c.isEmpty() && c.protocolType != consumerProtocol {
		return kerr.NonEmptyGroup
	}
	return nil
}

// subscribed takes a group whose subscriptions cannot be read to read everything.
func (c *classicGroup) subscribed() func(string) bool {
	topics := map[string]bool{}
	for _, m := range c.members {
		var wants kmsg.ConsumerMemberMetadata
		if c.protocolType != consumerProtocol || wants.ReadFrom(m.metadata(c.protocol)) != nil {
			return func(string) bool { return true }
		}
		for _, topic := range wants.Topics {
			topics[topic] = true
		}
	}
	return func(topic string) bool { return topics[topic] }
}

// retention stops while the group rebalances, and starts again when it loses its last member.
func (c *classicGroup) retention() (runs bool, since int64) {
	if c.state == empty && c.protocolType != "" && c.stateSince >= 0 {
		return true, c.stateSince
	}
	return c.state != preparing && c.state != completing, fromCommit
}
