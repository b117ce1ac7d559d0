package change_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func byteRate(user string, rate float64) kadm.AlterClientQuotaEntry {
	return kadm.AlterClientQuotaEntry{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &user}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: rate}},
	}
}

func (c *cluster) byteRates() map[string]float64 {
	quotas, err := c.client.DescribeClientQuotas(c.ctx, false, nil)
	c.must(err)
	rates := map[string]float64{}
	for _, quota := range quotas {
		rates[*quota.Entity[0].Name] = quota.Values[0].Value
	}
	return rates
}

func TestApplyRefusesARiskThatIsNotAccepted(t *testing.T) {
	onCluster(t, func(c *cluster) {
		c.commit("g", 5)
		plan, err := change.DeleteGroups(c.ctx, c.client, "g")
		c.must(err)
		c.refuses(plan.Apply(c.ctx, change.Accept(change.DeletesRecords)), change.ErrRiskNotAccepted, "deletes-offsets")
		wantSame(c, []int64{5}, c.offsets("g"))

		c.must(plan.Apply(c.ctx, change.Accept(change.DeletesOffsets)))
		wantSame(c, nil, c.offsets("g"))
	})
}

func TestApplyWritesOnlyWhatIsStillInThePlanAndAsItWasFound(t *testing.T) {
	onCluster(t, func(c *cluster) {
		plan, err := change.Quotas(c.ctx, c.client, byteRate("a", 1), byteRate("b", 2), byteRate("c", 3))
		c.must(err)
		plan.Changes = plan.Changes[:2]
		applyAll(change.Quotas(c.ctx, c.client, byteRate("b", 9)))(c)

		c.refuses(plan.Apply(c.ctx), admin.ErrStalePlan, "producer_byte_rate is now 9")
		wantStatuses(c, plan, "done failed")
		wantSame(c, map[string]float64{"a": 1, "b": 9}, c.byteRates())

		applyAll(plan.Undo().Plan(c.ctx, c.client))(c)
		wantSame(c, map[string]float64{"b": 9}, c.byteRates())
	})
}

func TestApplyWritesNothingThatItCannotLookAtAgain(t *testing.T) {
	onCluster(t, func(c *cluster) {
		plan, err := change.Quotas(c.ctx, c.client, byteRate("a", 1))
		c.must(err)
		denied := kerr.ClusterAuthorizationFailed
		remove := c.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DescribeClientQuotas}, Code: denied.Code})
		c.refuses(plan.Apply(c.ctx), denied, "")
		remove()
		wantSame(c, map[string]float64{}, c.byteRates())
	})
}

func TestTheUndoIsOnDiskBeforeTheWriteAndOnlyAsLongAsItIsNeeded(t *testing.T) {
	for code, want := range map[*kerr.Error]string{kerr.InvalidRequest: "failed", kerr.UnknownServerError: "unknown"} {
		store := change.Store{Dir: t.TempDir()}
		onCluster(t, func(c *cluster) {
			savedFirst := false
			c.lab.Inject(brokerlab.Fault{
				Keys: []kmsg.Key{kmsg.AlterClientQuotas}, Code: code.Code,
				Match: func(kmsg.Request) bool {
					files, _ := os.ReadDir(store.Dir)
					savedFirst = len(files) == 1
					return true
				},
			})
			plan, err := change.Quotas(c.ctx, c.client, byteRate("a", 1))
			c.must(err)
			c.refuses(plan.Apply(c.ctx, change.SaveUndo(store)), code, "")
			wantStatuses(c, plan, want)
			files, _ := os.ReadDir(store.Dir)
			if kept := len(files) == 1; !savedFirst || kept != (want == "unknown") || kept != (plan.UndoFile() != "") {
				t.Errorf("%s: saved first: %v; now %v and %q", want, savedFirst, files, plan.UndoFile())
			}
		})
	}
}

func TestNothingIsWrittenIfTheUndoCannotBeSaved(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "file")
	onCluster(t, func(c *cluster) {
		c.must(os.WriteFile(blocked, nil, 0o600))
		plan, err := change.Quotas(c.ctx, c.client, byteRate("a", 1))
		c.must(err)
		if err := plan.Apply(c.ctx, change.SaveUndo(change.Store{Dir: blocked})); err == nil {
			t.Error("no error")
		}
		wantSame(c, map[string]float64{}, c.byteRates())
	})
}

func TestTheNewestUndoIsThisClustersAndPrivate(t *testing.T) {
	store := change.Store{Dir: t.TempDir()}
	onCluster(t, func(c *cluster) {
		other := startCluster(c.T)
		var paths []string
		for i, on := range []*cluster{c, c, other} {
			plan, err := change.Quotas(c.ctx, on.client, byteRate("a", float64(i+1)))
			c.must(err)
			c.must(plan.Apply(c.ctx, change.SaveUndo(store)))
			paths = append(paths, plan.UndoFile())
			time.Sleep(time.Millisecond)
		}
		// A name from version 1, of the same second, is older.
		second, _, _ := strings.Cut(filepath.Base(paths[0]), ".")
		c.must(os.Rename(paths[0], filepath.Join(store.Dir, second+"Z-1.json")))
		undo, path, err := store.NewestUndo(c.ctx, c.client)
		c.must(err)
		info, err := os.Stat(path)
		c.must(err)
		if path != paths[1] || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("got %s, %v; want %s", path, info.Mode(), paths[1])
		}
		_, err = undo.Plan(c.ctx, other.client)
		c.refuses(err, resolver.ErrInvalidArgument, "the undo is from the cluster")

		// Passing over a damaged file would revert the write before it.
		c.must(os.Truncate(path, 20))
		_, _, err = store.NewestUndo(c.ctx, c.client)
		c.refuses(err, resolver.ErrInvalidArgument, path+": it is damaged")
	})
}
