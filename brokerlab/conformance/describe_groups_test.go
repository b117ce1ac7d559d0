package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// printedGroup is one result of "kroute describe-groups -o json".
type printedGroup struct {
	Group, Type, State string
	Coordinator        int32
	Lag                *int64
	Members            []struct {
		ID, Host string
		ClientID string `json:"client_id"`
	}
	Partitions []struct {
		Topic               string
		Partition           int32
		Committed, End, Lag *int64
	}
}

// groupFacts is what kroute and Apache's commands both print, a line per fact.
type groupFacts struct {
	State, Coordinator string
	Members, Offsets   []string
}

// TestDescribeGroupsAgreesWithApache reads live groups of every type with one
// kroute command, and with the three commands that Apache needs for them.
func TestDescribeGroupsAgreesWithApache(t *testing.T) {
	c := sharedCluster(t)
	topic := newTopic(t, c, 3, 3)
	produceRecords(t, c.Addrs(), topic, 10, 20, 30)

	groups := map[string]string{"classic": uniqueName("classic")}
	commitPositions(t, c, groups["classic"], topic, 4, 20) // The third partition has no commit.
	joinTwice(t, c, topic, kgo.ConsumerGroup(groups["classic"]), kgo.DisableAutoCommit())
	if c.AtLeast(4, 0) {
		groups["consumer"] = uniqueName("consumer")
		commitPositions(t, c, groups["consumer"], topic, 1, 2, 3)
		joinTwice(t, c, topic, kgo.ConsumerGroup(groups["consumer"]), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
	}
	if c.AtLeast(4, 2) {
		groups["share"], groups["streams"] = uniqueName("share"), uniqueName("streams")
		setShareStarts(t, c, groups["share"], topic, 5, 6, 7)
		joinTwice(t, c, topic, kgo.ShareGroup(groups["share"]))
		commitPositions(t, c, groups["streams"], topic, 7, 8, 9)
		joinAsStreams(t, c, groups["streams"], topic)
	}

	args := []string{"describe-groups", "-b", c.Bootstrap(), "-o", "json"}
	for _, group := range groups {
		args = append(args, group)
	}
	// The two are read at different moments, so they agree only once the groups are at rest.
	eventually(t, "kroute and Apache's commands to agree", func() error {
		run := runKroute(t, args...)
		report := decodeReport[printedGroup](t, run)
		if run.Exit != 0 || !report.Complete || len(report.Results) != len(groups) {
			return fmt.Errorf("kroute: %+v", run)
		}
		got := map[string]groupFacts{}
		for _, g := range report.Results {
			members := 2
			if g.Type == "streams" {
				members = 1
			}
			if groups[g.Type] != g.Group || g.State != "Stable" || len(g.Members) != members || len(g.Partitions) != 3 {
				return fmt.Errorf("group %s is not stable with its type, %d members and 3 partitions: %s",
					g.Group, members, run.Stdout)
			}
			got[g.Group] = g.facts()
		}
		want, err := apacheGroupFacts(patientContext(t), c, groups)
		if err != nil {
			return err
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("-Apache +kroute:\n%s", diff)
		}
		t.Logf("both print %+v", got)
		return nil
	})
}

func (g printedGroup) facts() groupFacts {
	dash := func(n *int64) string {
		if n == nil {
			return "-"
		}
		return fmt.Sprint(*n)
	}
	facts := groupFacts{State: g.State, Coordinator: fmt.Sprintf("(%d)", g.Coordinator)}
	for _, m := range g.Members {
		if g.Type == "streams" {
			m.Host = "" // Apache's streams command prints none.
		}
		facts.Members = append(facts.Members, fmt.Sprint(m.ID, " ", m.ClientID, " ", m.Host))
	}
	for _, p := range g.Partitions {
		if g.Type == "share" {
			p.End = nil // Apache's share command prints none.
		}
		facts.Offsets = append(facts.Offsets,
			fmt.Sprintf("%s/%d at %s of %s, lag %s", p.Topic, p.Partition, dash(p.Committed), dash(p.End), dash(p.Lag)))
	}
	slices.Sort(facts.Members)
	slices.Sort(facts.Offsets)
	return facts
}

// apacheGroupFacts asks the command of each group's type for its three views.
func apacheGroupFacts(ctx context.Context, c *kafka.Cluster, groups map[string]string) (map[string]groupFacts, error) {
	type view struct {
		flag string
		rows []map[string]string
	}
	scripts := map[string][]string{}
	for kind, group := range groups {
		script := "kafka-" + strings.Replace(kind, "classic", "consumer", 1) + "-groups"
		scripts[script] = append(scripts[script], "--group", group)
	}
	var views []*view
	var all errgroup.Group
	all.SetLimit(3)
	for script, selection := range scripts {
		for _, flag := range []string{"--state", "--members", "--offsets"} {
			v := &view{flag: flag}
			views = append(views, v)
			all.Go(func() error {
				args := append([]string{"--bootstrap-server", c.Bootstrap(), "--timeout", "60000", "--describe", flag},
					selection...)
				if script == "kafka-streams-groups" && flag == "--offsets" {
					args = append(args, "--verbose")
				}
				out, err := c.Tool(ctx, script, args...)
				v.rows = apacheRows(out)
				return err
			})
		}
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	facts := map[string]groupFacts{}
	for _, v := range views {
		for _, row := range v.rows {
			f := facts[row["GROUP"]]
			switch v.flag {
			case "--state":
				f.State, f.Coordinator = row["STATE"], row["(ID)"]
			case "--members":
				f.Members = append(f.Members,
					fmt.Sprint(row["CONSUMER-ID"]+row["MEMBER"], " ", row["CLIENT-ID"], " ", row["HOST"]))
			case "--offsets":
				if row["LOG-END-OFFSET"] == "" {
					row["LOG-END-OFFSET"] = "-"
				}
				f.Offsets = append(f.Offsets, fmt.Sprintf("%s/%s at %s of %s, lag %s", row["TOPIC"], row["PARTITION"],
					row["CURRENT-OFFSET"]+row["START-OFFSET"], row["LOG-END-OFFSET"], row["LAG"]+row["OFFSET-LAG"]))
			}
			slices.Sort(f.Members)
			slices.Sort(f.Offsets)
			facts[row["GROUP"]] = f
		}
	}
	return facts, nil
}

// apacheRows reads the tables that a group command prints, keyed by their headings.
func apacheRows(out string) (rows []map[string]string) {
	var headings []string
	for line := range strings.Lines(out) {
		cells := strings.Fields(line)
		if len(cells) > 0 && cells[0] == "GROUP" {
			headings = cells
		} else if len(cells) > 0 {
			row := map[string]string{}
			for i := range min(len(cells), len(headings)) {
				row[headings[i]] = cells[i]
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// joinTwice starts two consumers that stay in their group and never move its offsets.
func joinTwice(t *testing.T, c *kafka.Cluster, topic string, opts ...kgo.Opt) {
	for _, name := range []string{"first", "second"} {
		common := []kgo.Opt{kgo.ClientID(name), kgo.ConsumeTopics(topic), kgo.HeartbeatInterval(300 * time.Millisecond)}
		newKgo(t, c.Addrs(), append(common, opts...)...)
	}
}

// joinAsStreams keeps one member in a streams group whose topology reads topic.
// No Go client speaks that protocol, so it sends the heartbeats itself.
func joinAsStreams(t *testing.T, c *kafka.Cluster, group, topic string) {
	coordinator := askNode[*kmsg.FindCoordinatorResponse](t, c, 1,
		&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{group}}).Coordinators[0].NodeID
	none := []kmsg.TaskIDs{}
	beat := &kmsg.StreamsGroupHeartbeatRequest{
		Group: group, MemberID: "worker", ProcessID: new("process"), RebalanceTimeoutMillis: 60000,
		ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{
				SubtopologyID: "0", SourceTopics: []string{topic},
			}},
		},
	}
	var member errgroup.Group
	member.Go(func() error {
		for tick := time.Tick(500 * time.Millisecond); t.Context().Err() == nil; <-tick {
			resp, err := c.Ask(t.Context(), coordinator, beat)
			if err == nil {
				err = firstKafkaError(resp)
			}
			if err != nil {
				return err
			}
			reply := resp.(*kmsg.StreamsGroupHeartbeatResponse)
			beat.MemberEpoch, beat.Topology = reply.MemberEpoch, nil
			if reply.ActiveTasks != nil {
				beat.ActiveTasks = reply.ActiveTasks
			}
		}
		return nil
	})
	t.Cleanup(func() {
		if err := member.Wait(); err != nil && !errors.Is(err, context.Canceled) {
			t.Errorf("streams member: %v", err)
		}
	})
}
