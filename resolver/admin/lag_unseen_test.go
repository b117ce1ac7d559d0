package admin_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

func TestAnEmptyPartitionNeedsNoCommit(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 0, 0)
		l.join("g", "t", 0, 1)
		groups, err := l.client.Lag(t.Context())
		l.must(err)
		l.wantTotals(groups, "0")

		l.produce(l.others, "t", 1000)
		groups, err = l.client.Lag(t.Context())
		l.must(err)
		l.wantTotals(groups, ">=0")
	})
}

func TestLagFindsAnAddedPartition(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 5, 5)
		l.commit("job", "t", 5, 4)
		groups, err := l.client.Lag(t.Context())
		l.must(err)
		l.wantTotals(groups, "1")

		_, err = kadm.NewClient(l.others).UpdatePartitions(t.Context(), 4, "t")
		l.must(err)
		l.Settle()
		l.produce(l.newKgo(kgo.DisableIdempotentWrite()), "t", 0, 0, 0, 7)
		for _, client := range []*admin.Client{l.client, l.newClient(resolver.Config{})} {
			groups, err = client.Lag(t.Context(), "job")
			l.must(err)
			l.wantTotals(groups, ">=1")
			if rows := groups[0].Partitions; len(rows) != 3 || rows[2].Partition != 3 || !rows[2].NeverCommitted() {
				t.Errorf("got %+v", rows)
			}
		}
		groups, err = l.client.LagIn(t.Context(), partitionSet("t", 0, 1), "job")
		l.must(err)
		l.wantTotals(groups, "1")
	})
}

func TestLagInADeniedTopicIsUnknown(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("secret", 3, 1000)
		l.topic("t", 3, 10)
		l.commit("idle", "secret", 40)
		l.commit("both", "secret", 40)
		l.commit("both", "t", 9)
		l.join("live", "secret", 0).commit("secret", 40)
		l.deny(kadm.NewACLs().Topics("secret"), kadm.OpAll)

		groups, err := l.client.Lag(t.Context(), "idle")
		l.must(err)
		l.wantTotals(groups, ">=0")

		groups, err = l.client.TopicLag(t.Context(), []string{"t", "secret"}, "both", "idle")
		l.wantTotals(groups, ">=1", ">=0")
		wantCodes(t, err, "secret TOPIC_AUTHORIZATION_FAILED")

		groups, err = l.client.Lag(t.Context(), "live")
		l.wantTotals(groups, ">=0")
		wantCodes(t, err, "secret/0 TOPIC_AUTHORIZATION_FAILED")
	})
}

func TestLagNamesAMissingTopicOrPartition(t *testing.T) {
	withGroupLab(t, brokerlab.Config{}, func(t *testing.T, l *groupLab) {
		l.topic("t", 3, 10)
		l.commit("g", "t", 9)
		groups, err := l.client.LagIn(t.Context(), kadm.TopicsSet{"t": {0: {}, 7: {}}, "typo": nil})
		l.wantTotals(groups, "1")
		wantCodes(t, err, "t/7 UNKNOWN_TOPIC_OR_PARTITION", "typo UNKNOWN_TOPIC_OR_PARTITION")
	})
}

// wantCodes checks an error's items, each written "item CODE".
func wantCodes(t *testing.T, err error, want ...string) {
	t.Helper()
	var got []string
	for _, f := range resolver.Failures(err) {
		got = append(got, f.Item.String()+" "+resolver.Code(f.Err))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the failures are %q, want %q: %v", got, want, err)
	}
}
