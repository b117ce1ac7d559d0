package admin_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// threeGroups makes a group on each broker, with a lag of 9 in topic t.
func (l *groupLab) threeGroups() []string {
	l.topic("t", 3, 10)
	groups := []string{l.groupOn(1, "g1"), l.groupOn(2, "g2"), l.groupOn(3, "g3")}
	for _, g := range groups {
		l.commit(g, "t", 1)
	}
	return groups
}

func (l *groupLab) wantListed(want []string, failures ...string) {
	l.t.Helper()
	listed, err := l.client.ListGroups(l.within(5 * time.Second))
	l.wantFailures(err, failures...)
	if !slices.Equal(listed.Groups(), want) {
		l.t.Errorf("listed %q, want %q", listed.Groups(), want)
	}
}

func TestListGroupsAsksEveryCoordinator(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		groups := l.threeGroups()
		l.join(groups[1], "t", 0)
		l.ResetJournal()
		l.wantListed(groups)
		if n, wrong := len(l.sent(kmsg.ListGroups)), l.Misroutes(); n != 3 || len(wrong) > 0 {
			t.Errorf("%d listings and the misroutes %+v", n, wrong)
		}
		stable, err := l.client.ListGroupsByType(t.Context(), []string{"Classic"}, "stable")
		if g := stable[groups[1]]; err != nil || len(stable) != 1 || g.Coordinator != 2 || g.GroupType != "classic" {
			t.Errorf("got %+v, %v", stable, err)
		}
		if shared, err := l.client.ListGroupsByType(t.Context(), []string{"share"}); err != nil || len(shared) > 0 {
			t.Errorf("got %+v, %v", shared, err)
		}
	})
}

func TestListGroupsOnAClusterThatNeverHadOne(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		fresh, err := brokerlab.Start(brokerlab.Config{InMemory: true})
		l.must(err)
		t.Cleanup(fresh.Close)
		l.client = l.newClient(resolver.Config{Seeds: fresh.Addrs(), Dial: fresh.Dial})
		l.wantListed(nil)
		if topics := fresh.State().Topics; len(topics) > 0 {
			t.Errorf("listing created %+v", topics)
		}
	})
}

func TestListGroupsIsNeverSilentlyShort(t *testing.T) {
	t.Run("while neither the old nor the new owner lists a group", func(t *testing.T) {
		withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
			groups := l.threeGroups()
			l.wantListed(groups)
			l.must(l.DelayMetadata(2, 2*time.Second), l.MoveLeader("__consumer_offsets", l.partitionOf(groups[0]), 2))
			naive, err := l.client.Resolver().Do(t.Context(), kmsg.NewPtrListGroupsRequest())
			if n := len(naive.Response.(*kmsg.ListGroupsResponse).Groups); err != nil || n != 2 {
				t.Fatalf("asking every broker should miss a group here, but gave %d, %v", n, err)
			}
			if listed, err := l.client.ListGroups(l.within(time.Second)); err == nil || len(listed) != 2 {
				t.Errorf("before the move is over: %v, %v", listed, err)
			}
			l.wantListed(groups)
		})
	})
	t.Run("while a coordinator loads", func(t *testing.T) {
		withGroupLab(t, brokerlab.Config{}, func(_ *testing.T, l *groupLab) {
			groups := l.threeGroups()
			time.AfterFunc(time.Second, l.HoldLoad())
			l.must(l.MoveCoordinator(groups[0], 2))
			l.wantListed(groups)
		})
	})
	t.Run("when a group moves between the probe and a late listing", func(t *testing.T) {
		withGroupLab(t, brokerlab.Config{}, func(_ *testing.T, l *groupLab) {
			groups := l.threeGroups()
			time.AfterFunc(time.Second, l.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{kmsg.ListGroups}, Broker: 1, Code: kerr.CoordinatorLoadInProgress.Code,
			}))
			moved := make(chan error, 1)
			time.AfterFunc(time.Second/2, func() { moved <- l.MoveCoordinator(groups[0], 2) })
			l.wantListed(groups)
			l.must(<-moved)
		})
	})
	t.Run("when a group moves just before the listing is served", func(t *testing.T) {
		withGroupLab(t, brokerlab.Config{}, func(_ *testing.T, l *groupLab) {
			groups := l.threeGroups()
			l.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{kmsg.ListGroups}, Broker: 1, Delay: 2 * time.Millisecond, Count: 1,
			})
			moved := make(chan error, 1)
			time.AfterFunc(time.Millisecond, func() { moved <- l.MoveCoordinator(groups[0], 2) })
			l.wantListed(groups)
			l.must(<-moved)
		})
	})
	t.Run("when a group arrives between the listing and a late probe", func(t *testing.T) {
		withGroupLab(t, brokerlab.Config{}, func(_ *testing.T, l *groupLab) {
			groups := l.threeGroups()
			l.must(l.DelayMetadata(2, time.Second/2), l.MoveLeader("__consumer_offsets", l.partitionOf(groups[0]), 2))
			time.AfterFunc(time.Second, l.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{kmsg.DescribeGroups}, Broker: 2, Code: kerr.CoordinatorLoadInProgress.Code,
			}))
			l.client = l.newClient(resolver.Config{Seeds: l.Addrs()[:1]})
			l.wantListed(groups)
		})
	})
	t.Run("when offsets partitions have no leader", func(t *testing.T) {
		cfg := brokerlab.Config{
			Settings: map[string]string{"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "3"},
		}
		withGroupLab(t, cfg, func(_ *testing.T, l *groupLab) {
			groups := l.threeGroups()
			lost := l.ledBy("__consumer_offsets", 3)
			l.must(l.StopBroker(3))
			l.wantListed(groups[:2], fmt.Sprintf("__consumer_offsets/%d@3 COORDINATOR_NOT_AVAILABLE", lost))
		})
	})
	t.Run("and does not wait for a broker that has been replaced", func(t *testing.T) {
		withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
			groups := l.threeGroups()
			l.wantListed(groups)
			l.must(l.StopBroker(3))
			time.Sleep(time.Second)
			if trips := tripsOf(func() { l.wantListed(groups) }); trips > 10 {
				t.Errorf("it took %v", time.Duration(trips)*oneTrip)
			}
		})
	})
}

func TestDescribeGroupsOfBothProtocols(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 1, 1, 1)
		for range 3 {
			l.newKgo(kgo.ConsumerGroup("g1"), kgo.ConsumeTopics("t"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())
		}
		classic := l.join("g2", "t", 2, 0)
		time.Sleep(20 * time.Second) // for a few heartbeats

		for _, names := range [][]string{{"g2", "g1", "g2"}, nil} {
			groups, err := l.client.DescribeGroups(t.Context(), names...)
			if err != nil || len(groups) != 2 {
				t.Fatalf("got %+v, %v", groups, err)
			}
			if g := groups[0]; g.Type != admin.ConsumerGroup || g.State != "Stable" || len(g.Members) != 3 ||
				len(g.Members[2].Assigned) != 1 {
				t.Errorf("g1 is %+v", g)
			}
			for _, m := range groups[0].Members {
				if g := groups[0]; g.Epoch < 1 || g.AssignmentEpoch != g.Epoch || m.Epoch != g.Epoch ||
					!cmp.Equal(m.Target, m.Assigned) {
					t.Errorf("a member of a stable group is not at its target: %+v", g)
				}
			}
			coordinator, _ := l.Coordinator("g2")
			want := admin.DescribedGroup{
				Group: "g2", Type: admin.ClassicGroup, ProtocolType: "consumer", Protocol: "range", State: "Stable",
				Coordinator: coordinator, Epoch: -1, AssignmentEpoch: -1,
				Members: []admin.GroupMember{{
					ID: classic.id, InstanceID: "worker", ClientID: "kgo", Epoch: -1, Host: groups[0].Members[0].Host,
					Subscribed: []string{"t"},
					Assigned:   []admin.TopicPartitions{{Topic: "t", Partitions: []int32{0, 2}}},
				}},
			}
			if diff := cmp.Diff(want, groups[1]); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestGroupsOnOldAndNewBrokers(t *testing.T) {
	for name, cfg := range map[string]brokerlab.Config{
		"newest": {},
		"like Kafka 2.5": {
			MaxVersions: map[kmsg.Key]int16{
				kmsg.DescribeGroups: 5, kmsg.ListGroups: 3, kmsg.OffsetFetch: 7, kmsg.FindCoordinator: 3,
			},
			RemovedAPIs: []kmsg.Key{kmsg.ConsumerGroupDescribe},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, cfg, func(t *testing.T, l *groupLab) {
				groups := append(l.threeGroups(), l.groupOn(3, "g4"))
				l.commit(groups[3], "t", 1)
				all, err := l.client.Lag(t.Context())
				l.wantTotals(all, "9", "9", "9", "9")
				if err != nil || all[0].State != "Empty" || all[0].Type != admin.ClassicGroup {
					t.Errorf("got %+v, %v", all[0], err)
				}
				typo := l.groupOn(1, "typo")
				named, err := l.client.Lag(t.Context(), groups[2], groups[3], typo)
				l.wantTotals(named, "9", "9", ">=0")
				l.wantFailures(err, typo+"@1 GROUP_ID_NOT_FOUND")
			})
		})
	}
}

func TestStrangeMembersSpoilNothing(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 10)
		l.joinWith("broken", "consumer", []byte{0}, []byte{0, 0, 0, 0, 0, 9, 1}).commit("t", 4)
		l.joinWith("connect", "connect", []byte("its own"), []byte("layout"))
		l.join("plain", "t", 0).commit("t", 8)
		groups, err := l.client.Lag(t.Context())
		l.must(err)
		l.wantTotals(groups, "6", "0", "2")
		if len(groups[0].Members) != 1 || groups[1].ProtocolType != "connect" ||
			groups[2].Partitions[0].Member != &groups[2].Members[0] {
			t.Errorf("got %+v", groups)
		}
	})
}

func TestFetchOffsetsFollowsARestartedCoordinator(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		g1 := l.threeGroups()[0]
		for range 2 {
			offsets, err := l.client.FetchOffsets(t.Context(), g1)
			if o := offsets["t"][0]; err != nil || o.At != 1 || o.Metadata != "note 0" {
				t.Errorf("got %+v, %v", offsets, err)
			}
			l.must(l.StopBroker(1), l.StartBroker(1))
		}
	})
}

func TestDeleteGroupsHasAResultForEach(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		groups, typo := l.threeGroups(), l.groupOn(3, "typo")
		l.join(groups[1], "t", 0)
		_, err := l.client.DeleteGroups(t.Context())
		l.must(err)
		l.wantNoWrites()

		deleted, err := l.client.DeleteGroups(t.Context(), groups[0], groups[1], typo)
		l.wantFailures(err, groups[1]+"@2 NON_EMPTY_GROUP", typo+"@3 GROUP_ID_NOT_FOUND")
		if len(deleted) != 3 || deleted[groups[0]].Err != nil ||
			!errors.Is(deleted[groups[1]].Err, kerr.NonEmptyGroup) {
			t.Errorf("got %+v", deleted)
		}
		l.wantListed(groups[1:])
	})
}

func TestAGroupThatNeverExistedIsNotDeleted(t *testing.T) {
	for name, fault := range map[string]brokerlab.Fault{
		"reply lost": {Drop: true}, "not the owner": {Code: kerr.NotCoordinator.Code},
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				l.threeGroups()
				typo := l.groupOn(3, "typo")
				fault.Keys, fault.Count = []kmsg.Key{kmsg.DeleteGroups}, 1
				l.Inject(fault)
				_, err := l.client.DeleteGroups(t.Context(), typo)
				l.wantFailures(err, typo+"@3 GROUP_ID_NOT_FOUND")
			})
		})
	}
}

func TestGroupWritesWhoseReplyIsLost(t *testing.T) {
	for name, tc := range map[string]struct {
		fault brokerlab.Fault
		done  bool
	}{
		"applied":                      {brokerlab.Fault{Drop: true, AfterApply: true}, true},
		"applied, then not the owner":  {brokerlab.Fault{Code: kerr.NotCoordinator.Code, AfterApply: true}, true},
		"never applied stays in doubt": {brokerlab.Fault{Drop: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
				groups := l.threeGroups()
				member := admin.GroupMember{ID: l.join(groups[1], "t", 0).id, InstanceID: "worker"}
				for _, key := range []kmsg.Key{kmsg.DeleteGroups, kmsg.LeaveGroup} {
					tc.fault.Keys, tc.fault.Count = []kmsg.Key{key}, 1
					l.Inject(tc.fault)
				}
				_, deleteErr := l.client.DeleteGroups(t.Context(), groups[0])
				removed, removeErr := l.client.RemoveMembers(t.Context(), groups[1], member)
				if tc.done {
					l.must(deleteErr, removeErr)
				} else {
					l.wantFailures(deleteErr, groups[0]+"@1 OUTCOME_UNKNOWN")
					l.wantFailures(removeErr, member.ID+"@2 OUTCOME_UNKNOWN")
				}
				if (len(removed) == 1) != tc.done {
					t.Errorf("removed %+v", removed)
				}
			})
		})
	}
}
