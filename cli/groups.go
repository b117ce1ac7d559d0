package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func groupCommands() []*command {
	return []*command{
		listGroupsCommand(), describeGroupsCommand(), lagCommand(), resetOffsetsCommand(),
		exportOffsetsCommand(), deleteOffsetsCommand(), deleteGroupsCommand(), removeMembersCommand(),
	}
}

// A groupHeading is what every command says about a group.
type groupHeading struct {
	Group        string           `json:"group"`
	Type         *admin.GroupType `json:"type"`
	ProtocolType *string          `json:"protocol_type"`
	State        *string          `json:"state"`
	Coordinator  *int32           `json:"coordinator"`
}

func headingOf(g *admin.DescribedGroup) groupHeading {
	h := groupHeading{Group: g.Group, Type: nonEmpty(g.Type), State: nonEmpty(g.State), Coordinator: known(g.Coordinator)}
	if g.Type != "" || g.ProtocolType != "" {
		h.ProtocolType = &g.ProtocolType
	}
	return h
}

// nonEmpty returns nil, which JSON shows as null, for the empty string.
func nonEmpty[S ~string](s S) *S {
	if s == "" {
		return nil
	}
	return &s
}

// count shows n, or "-" for the -1 that means "not known".
func count[N integer](n N) cell {
	if n < 0 {
		return unknown()
	}
	return number(n)
}

func stateCell(g *admin.DescribedGroup) cell {
	switch {
	case g.Rebalancing():
		return text(g.State).in(toneWarn)
	case g.Active():
		return text(g.State).in(toneGood)
	}
	return text(g.State)
}

func memberCount(g *admin.DescribedGroup) cell {
	if g.State == "" {
		return unknown()
	}
	return number(len(g.Members))
}

func groupMissing(g *admin.DescribedGroup) bool { return errors.Is(g.Err, kerr.GroupIDNotFound) }

func listGroupsCommand() *command {
	return &command{
		name: "list-groups", category: categoryGroups,
		summary: "List the groups of every type",
		details: "Every coordinator is asked. If a part of the list cannot be had, the rest is shown and the exit code is 3.",
		examples: []string{
			"kroute list-groups",
			"kroute list-groups --state Empty --type classic",
		},
		flags: []cli.Flag{
			listFlag("state", "only groups in this `STATE`, such as Stable or Empty"),
			listFlag("type", "only groups of this `TYPE`: classic, consumer, share or streams"),
		},
		run: listGroups,
	}
}

func listGroups(ctx context.Context, s *session) error {
	states, err := s.choices("state", "Stable", "Empty", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling", "NotReady", "Dead")
	if err != nil {
		return err
	}
	types, err := s.choices("type", "classic", "consumer", "share", "streams")
	if err != nil {
		return err
	}
	listed, err := s.admin.ListGroupsByType(ctx, types, states...)
	groups := mapEach(listed.Sorted(), func(g *kadm.ListedGroup) admin.DescribedGroup {
		return admin.DescribedGroup{
			Group: g.Group, Type: admin.GroupType(g.GroupType), ProtocolType: g.ProtocolType, State: g.State, Coordinator: g.Coordinator,
		}
	})
	return s.print(newReport(mapEach(groups, headingOf), func(p *page) {
		p.table("GROUP", "TYPE", "PROTOCOL-TYPE", "STATE", "COORDINATOR")
		for _, g := range groups {
			p.row(text(g.Group), text(g.Type), text(g.ProtocolType), stateCell(&g), number(g.Coordinator))
		}
	}), err)
}

// choices returns the values of a list flag, which may also be separated by
// commas. A mistyped value would silently match nothing, so it is refused.
func (s *session) choices(flag string, allowed ...string) ([]string, error) {
	var chosen []string
	for _, list := range s.flags.StringSlice(flag) {
		for value := range strings.SplitSeq(list, ",") {
			i := slices.IndexFunc(allowed, func(a string) bool { return strings.EqualFold(a, strings.TrimSpace(value)) })
			if i < 0 {
				return nil, usageErrorf("--%s %q: choose from %s", flag, value, strings.Join(allowed, ", "))
			}
			chosen = append(chosen, allowed[i])
		}
	}
	return chosen, nil
}

// mapEach never returns nil, so that JSON shows an empty list.
func mapEach[From, To any](from []From, convert func(*From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(&from[i])
	}
	return to
}

func topicScopeFlag() cli.Flag {
	return listFlag("topic", "a topic, or some of its partitions, as `TOPIC[:0,1,2]`")
}

// topicScope reads topicScopeFlag. A topic with no partitions stands for all of them.
func (s *session) topicScope() (kadm.TopicsSet, error) {
	scope := kadm.TopicsSet{}
	for _, value := range s.flags.StringSlice("topic") {
		topic, list, some := strings.Cut(value, ":")
		if earlier, again := scope[topic]; topic == "" || again && (!some || len(earlier) == 0) {
			return nil, usageErrorf("--topic %q: name each topic once, as TOPIC or TOPIC:0,1,2", value)
		}
		scope.Add(topic)
		if !some {
			continue
		}
		for field := range strings.SplitSeq(list, ",") {
			partition, err := strconv.ParseUint(strings.TrimSpace(field), 10, 31)
			if err != nil {
				return nil, usageErrorf("--topic %q: %q is not a partition number", value, field)
			}
			scope.Add(topic, int32(partition))
		}
	}
	return scope, nil
}
