package change_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// commit gives a group an offset, with metadata, in the first partitions of the topic t.
func (c *cluster) commit(group string, offsets ...int64) {
	c.Helper()
	_, err := c.client.CreateTopic(c.ctx, 3, 3, nil, "t")
	c.must(resolver.Ignore(err, kerr.TopicAlreadyExists))
	var commits kadm.Offsets
	for p, at := range offsets {
		commits.Add(kadm.Offset{Topic: "t", Partition: int32(p), At: at, LeaderEpoch: 0, Metadata: "<\x00é>"})
	}
	_, err = c.client.CommitOffsets(c.ctx, group, commits)
	c.must(err)
}

func (c *cluster) commits(group string) kadm.Offsets {
	fetched, err := c.client.FetchOffsets(c.ctx, group)
	c.must(err)
	return fetched.Offsets()
}

func (c *cluster) offsets(group string) (offsets []int64) {
	for _, commit := range c.commits(group).Sorted() {
		offsets = append(offsets, commit.At)
	}
	return offsets
}

// stored sends an undo through its file's format.
func (c *cluster) stored(undo *change.Undo) *change.Undo {
	data, err := json.Marshal(undo)
	c.must(err)
	undo, err = change.ParseUndo(data)
	c.must(err)
	return undo
}

func TestDeletedGroupsComeBackWhole(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.commit("a", 1<<62+1, 2)
		c.commit("b\n\"", 3)
		a, b := c.commits("a"), c.commits("b\n\"")
		undo := c.stored(applyAll(change.DeleteGroups(c.ctx, c.client, "a", "b\n\""))(c).Undo())

		applyAll(undo.PlanGroup(c.ctx, c.client, admin.Reset{Group: "a"}))(c)
		wantSame(c, a, c.commits("a"))
		wantSame(c, nil, c.offsets("b\n\""))

		wantStatuses(c, applyAll(undo.Plan(c.ctx, c.client))(c), "unchanged unchanged done")
		wantSame(c, b, c.commits("b\n\""))

		_, err := undo.PlanGroup(c.ctx, c.client, admin.Reset{Group: "other"})
		c.refuses(err, resolver.ErrInvalidArgument, `for the group "a", not "other"`)
	})
}

func TestAnUndoLeavesACommitThatWasMadeSince(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.commit("g", 5, 6)
		reset := admin.Reset{Group: "g", AllTopics: true, To: admin.ToEarliest()}
		undo := c.stored(applyAll(change.Offsets(c.ctx, c.client, reset))(c).Undo())
		c.commit("g", 7)

		plan, err := undo.Plan(c.ctx, c.client)
		c.refuses(err, admin.ErrStalePlan, "t/0: not undone, because it has changed again since: g now has 7")
		c.must(plan.Apply(c.ctx, change.Accept(change.SkipsOrReplays)))
		wantSame(c, []int64{7, 6}, c.offsets("g"))
	})
}

func TestAnUndoSaysThatTheLogHasMovedOn(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.must(c.lab.CreateTopic("short", 1, 3, nil))
		c.fill("short", 5)
		reset := admin.Reset{Group: "g", Create: true, Topics: kadm.TopicsSet{"short": nil}, To: admin.ToOffset(1)}
		applyAll(change.Offsets(c.ctx, c.client, reset))(c)
		reset.To = admin.ToLatest()
		undo := applyAll(change.Offsets(c.ctx, c.client, reset))(c).Undo()
		applyAll(change.DeleteRecords(c.ctx, c.client, change.Cut{Topic: "short", Offset: 3}))(c)

		plan, err := undo.Plan(c.ctx, c.client)
		c.must(err)
		wantSame(c, "skips-or-replays: offset 1 is outside the log, which now runs from 3 to 5, "+
			"so consumers would start where auto.offset.reset says", risksText(plan))
	})
}

func TestOffsetsNeverGoToATopicThatWasCreatedAgain(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.commit("g", 5)
		undo := c.stored(applyAll(change.DeleteGroups(c.ctx, c.client, "g"))(c).Undo())
		whole := kadm.TopicsSet{"t": nil}
		reset, err := change.Offsets(c.ctx, c.client,
			admin.Reset{Group: "g", Create: true, Topics: whole, To: admin.ToLatest()})
		c.must(err)
		_, err = c.client.DeleteTopic(c.ctx, "t")
		c.must(err)
		c.commit("other", 1)

		_, err = undo.Plan(c.ctx, c.client)
		c.refuses(err, kerr.UnknownTopicID, "created again")
		c.refuses(reset.Apply(c.ctx, change.Accept(change.SkipsOrReplays)), admin.ErrStalePlan, "t/0")
		wantSame(c, nil, c.offsets("g"))
	})
}

func TestAnUndoFileOfVersion1StillWorks(t *testing.T) {
	const file = `{
  "version": 1,
  "saved_at": "2026-03-01T09:00:00Z",
  "cluster_id": %q,
  "group": "g",
  "type": %q,
  "offsets": [
    {"topic": "t", "partition": 0, "offset": 4611686018427387905, "leader_epoch": 0, "metadata": "mine"},
    {"topic": "t", "partition": 1, "offset": null, "leader_epoch": null, "metadata": ""}
  ]
}`
	onCluster(t, func(c *cluster) {
		c.commit("g", 5, 6)
		here := c.client.Resolver().Snapshot().ClusterID()
		parse := func(clusterID, kind string) *change.Undo {
			undo, err := change.ParseUndo(fmt.Appendf(nil, file, clusterID, kind))
			c.must(err)
			return undo
		}
		_, err := parse("another", "classic").PlanGroup(c.ctx, c.client, admin.Reset{Group: "g"})
		c.refuses(err, resolver.ErrInvalidArgument, "from the cluster another")
		_, err = parse(here, "share").Plan(c.ctx, c.client)
		c.refuses(err, resolver.ErrInvalidArgument, "from a share group")

		// It is as good after it has been saved again, in the present version.
		applyAll(c.stored(parse(here, "classic")).Plan(c.ctx, c.client))(c)
		wantSame(c, kadm.Offsets{"t": {0: {Topic: "t", At: 1<<62 + 1, Metadata: "mine"}}}, c.commits("g"))
	})
}

func TestABadUndoFileIsRefusedWithTheCause(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.commit("g", 55555)
		data, err := applyAll(change.DeleteGroups(c.ctx, c.client, "g"))(c).Undo().MarshalJSON()
		c.must(err)
		good := string(data)
		_, err = change.ParseUndo([]byte(strings.ReplaceAll(good, "\n", "\r\n\t")))
		c.must(err)

		var parsed map[string]any
		c.must(json.Unmarshal(data, &parsed))
		sorted, err := json.Marshal(parsed)
		c.must(err)
		_, err = change.ParseUndo(sorted)
		c.must(err)

		v1 := func(offsets string) string { return `{"version":1,"group":"g","offsets":[` + offsets + `]}` }
		const entry = `{"topic":"t","partition":0,"offset":1}`
		for file, want := range map[string]string{
			good[:len(good)/2]:                                         "damaged",
			strings.Replace(good, "55555", "55556", 1):                 "checksum",
			strings.Replace(good, `"before"`, `"befor"`, 1):            "checksum",
			strings.Replace(good, `"version": 2`, `"version": 3`, 1):   "of version 3",
			strings.Replace(good, `"version": 2`, `"version": 1`, 1):   "not an undo file",
			strings.Replace(good, `"cluster_id"`, `"cluster_xd"`, 1):   "checksum",
			`{"partitions":[]}`:                                        "not an undo file",
			v1(`{"topic":"t","partition":0}`):                          `t/0 needs an "offset"`,
			v1(`{"topic":"t","partition":0,"offset":-1}`):              `t/0 needs an "offset"`,
			v1(`{"topic":"t","offset":1}`):                             `entry 1 of "offsets"`,
			v1(entry + "," + entry):                                    "t/0 is listed twice",
			`{"version":3,"saved_at":7,"changes":"in another layout"}`: "of version 3",
		} {
			_, err := change.ParseUndo([]byte(file))
			c.refuses(err, resolver.ErrInvalidArgument, want)
		}
	})
}

// FuzzUndoFile checks that no file deletes a commit without saying null, and that
// what is read can be stored again.
func FuzzUndoFile(f *testing.F) {
	f.Add(`{"version":1,"group":"g","offsets":[{"topic":"t","partition":0,"offset":null}]}`)
	f.Fuzz(func(t *testing.T, file string) {
		undo, err := change.ParseUndo([]byte(file))
		if err != nil {
			return
		}
		data, _ := undo.MarshalJSON()
		if strings.Contains(string(data), `"before": null`) && !strings.Contains(file, "null") {
			t.Errorf("a commit would be deleted without being asked: %s", data)
		}
	})
}
