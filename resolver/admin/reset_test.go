package admin_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
)

// commitsOf reads a group's commits with franz-go.
func (l *groupLab) commitsOf(group string) kadm.Offsets {
	l.t.Helper()
	fetched, err := kadm.NewClient(l.others).FetchOffsets(l.t.Context(), group)
	l.must(err, fetched.Error())
	return fetched.Offsets()
}

func (l *groupLab) plan(r admin.Reset) *admin.ResetPlan {
	l.t.Helper()
	plan, err := l.client.PlanReset(l.t.Context(), r)
	l.must(err)
	return plan
}

func (l *groupLab) apply(plan *admin.ResetPlan) {
	l.t.Helper()
	applied, err := l.client.ApplyReset(l.t.Context(), plan)
	if l.must(err); len(applied) != len(plan.Changes) {
		l.t.Errorf("applied %+v of %+v", applied, plan.Changes)
	}
}

func TestResetAndUndoLeaveNoTrace(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 50, 50, 50, 50)
		l.commit("g", "t", 20, -1, 999, 2) // in range, none, beyond the end, expired
		l.commit("model", "t", 1, 2, 3, 40)
		l.truncate("t", 3, 10)
		before := l.commitsOf("g")
		for _, tc := range []struct {
			to   admin.ResetTarget
			want [4]int64
		}{
			{admin.ToEarliest(), [4]int64{0, 0, 0, 10}},
			{admin.ToLatest(), [4]int64{50, 50, 50, 50}},
			{admin.ToCurrent(), [4]int64{20, 50, 50, 10}},
			{admin.ToOffset(99999), [4]int64{50, 50, 50, 50}},
			{admin.ToTime(time.Unix(0, 0)), [4]int64{0, 0, 0, 10}},
			{admin.ToTime(time.Now().Add(time.Hour)), [4]int64{50, 50, 50, 50}},
			{admin.ToGroup("model"), [4]int64{1, 2, 3, 40}},
			{admin.ToNone(), [4]int64{-1, -1, -1, -1}},
		} {
			plan := l.plan(admin.Reset{Group: "g", Topics: kadm.TopicsSet{"t": nil}, To: tc.to})
			l.apply(plan)
			after := l.commitsOf("g")
			for p, want := range tc.want {
				got, found := after.Lookup("t", int32(p))
				kept := ""
				if was := before["t"][int32(p)]; was.At == want {
					kept = was.Metadata
				}
				if found != (want >= 0) || found && (got.At != want || got.Metadata != kept) {
					t.Errorf("%+v left partition %d at %+v, want %d", tc.to, p, got, want)
				}
			}
			l.apply(l.plan(admin.Reset{Group: "g", To: admin.Restore(plan.Before())}))
			if diff := cmp.Diff(before, l.commitsOf("g")); diff != "" {
				t.Fatalf("after undoing %+v:\n%s", tc.to, diff)
			}
		}
	})
}

func TestResetOfALiveGroupIsOnlyAPreview(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 40)
		member := l.join("g1", "t", 0)
		member.commit("t", 25)
		plan, err := l.client.PlanReset(t.Context(), admin.Reset{Group: "g1", AllTopics: true, To: admin.ToLatest()})
		if !errors.Is(err, kerr.NonEmptyGroup) || plan.Changes[0].New.At != 40 {
			t.Fatalf("got %+v, %v", plan, err)
		}
		applied, err := l.client.ApplyReset(t.Context(), plan)
		if !errors.Is(err, kerr.NonEmptyGroup) || len(applied) > 0 {
			t.Errorf("got %+v, %v", applied, err)
		}
		l.wantNoWrites()
		member.commit("t", 26) // which a rebalance would refuse
	})
}

func TestResetOfAMistypedGroupCreatesNothing(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 40)
		reset := admin.Reset{Group: "typo", Topics: kadm.TopicsSet{"t": nil}, To: admin.ToLatest()}
		if plan, err := l.client.PlanReset(t.Context(), reset); plan != nil || !errors.Is(err, kerr.GroupIDNotFound) {
			t.Errorf("got %+v, %v", plan, err)
		}
		l.wantListed(nil)
		reset.Create = true
		l.apply(l.plan(reset))
		l.wantListed([]string{"typo"})
	})
}

func TestResetWithOneLeaderDownWritesNothing(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 1, 10, 10, 10)
		l.commit("g", "t", 5, 5, 5)
		lost := l.ledBy("t", 3)
		l.must(l.StopBroker(3))
		plan, err := l.client.PlanReset(t.Context(), admin.Reset{Group: "g", AllTopics: true, To: admin.ToEarliest()})
		l.wantFailures(err, fmt.Sprintf("t/%d@3 LEADER_NOT_AVAILABLE", lost))
		if l.wantNoWrites(); plan != nil {
			t.Errorf("got %+v", plan)
		}
	})
}

func TestResetThatIsEmptyOrUnresolvedHasNoPlan(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 10)
		l.commit("g", "t", 5)
		for _, r := range []admin.Reset{
			{To: admin.ToEarliest()},
			{AllTopics: true},
			{To: admin.ToOffsets(nil)},
			{To: admin.Restore(nil), AllTopics: true},
			{To: admin.Restore(kadm.Offsets{"t": {0: {At: 1}}, "deleted": {0: {At: 1}}})},
			{To: admin.ToGroup("typo")},
			{To: admin.ToGroup("g"), Topics: kadm.TopicsSet{"other": nil}},
		} {
			r.Group = "g"
			if plan, err := l.client.PlanReset(t.Context(), r); plan != nil || err == nil {
				t.Errorf("%+v gave %+v, %v", r, plan, err)
			}
		}
	})
}

func TestApplyResetChecksBeforeAndAfter(t *testing.T) {
	commits := []kmsg.Key{kmsg.OffsetCommit}
	for name, tc := range map[string]struct {
		meanwhile func(l *groupLab)
		applied   int
		err       error
		at        int64
	}{
		"the group committed": {func(l *groupLab) { l.commit("g", "t", 6) }, 0, admin.ErrStalePlan, 6},
		"a member joined":     {func(l *groupLab) { l.join("g", "t", 0) }, 0, kerr.NonEmptyGroup, 5},
		"the group was deleted": {func(l *groupLab) {
			_, err := kadm.NewClient(l.others).DeleteGroup(l.t.Context(), "g")
			l.must(err)
		}, 0, kerr.GroupIDNotFound, 0},
		"the reply is lost": {func(l *groupLab) {
			l.Inject(brokerlab.Fault{Keys: commits, Count: 1, Drop: true, AfterApply: true})
		}, 1, nil, 10},
		"an unclear reply is settled by reading back": {func(l *groupLab) {
			l.Inject(brokerlab.Fault{Keys: commits, Code: kerr.UnknownServerError.Code, AfterApply: true})
		}, 1, nil, 10},
		"a consumer commits without joining": {func(l *groupLab) {
			l.Inject(brokerlab.Fault{Keys: commits, ClientID: subjectID, Delay: time.Second, AfterApply: true})
			time.AfterFunc(time.Second/2, func() { l.commit("g", "t", 7) })
		}, 0, admin.ErrOverwritten, 7},
		"the commit is refused": {func(l *groupLab) {
			l.Inject(brokerlab.Fault{Keys: commits, Code: kerr.TopicAuthorizationFailed.Code})
		}, 0, kerr.TopicAuthorizationFailed, 5},
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				l.topic("t", 3, 10)
				l.commit("g", "t", 5)
				plan := l.plan(admin.Reset{Group: "g", AllTopics: true, To: admin.ToLatest()})
				tc.meanwhile(l)
				applied, err := l.client.ApplyReset(t.Context(), plan)
				at := l.commitsOf("g")["t"][0].At
				if len(applied) != tc.applied || !errors.Is(err, tc.err) || at != tc.at {
					t.Errorf("applied %+v with %v, and the offset is %d", applied, err, at)
				}
			})
		})
	}
}
