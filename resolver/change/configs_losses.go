package change

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// A retentionLoss is a topic's risk that can be told in records or bytes.
type retentionLoss struct {
	change *ConfigChange
	// risk is its index in the change's risks.
	risk       int
	partitions []int32
	// limit is what would be kept, in milliseconds, or in bytes for each partition.
	limit   int64
	inBytes bool
}

// A resourceKey is one config of one resource.
type resourceKey struct {
	item resolver.Item
	key  string
}

// configsAfter returns the new value of each change. It is nil where that is not known.
func configsAfter(changes []*ConfigChange) map[resourceKey]*kadm.Config {
	after := make(map[resourceKey]*kadm.Config, len(changes))
	for _, c := range changes {
		after[resourceKey{c.Item, c.Key}] = c.New
	}
	return after
}

// expiryKeys are the configs that together decide which of a topic's records expire.
func expiryKeys() []string { return []string{cleanupPolicyKey, retentionTimeKey, retentionBytesKey} }

// expiryOf returns a topic's values of the expiryKeys, if the change is to one of them.
func (f *configFacts) expiryOf(c *ConfigChange) []kadm.Config {
	if c.Kind != kadm.ConfigResourceTopic || !slices.Contains(expiryKeys(), c.Key) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.resources[c.Item].Configs), func(config kadm.Config) bool {
		return !slices.Contains(expiryKeys(), config.Key)
	})
}

// lossOf returns the loss behind a change's last risk, if it has one that can be measured.
func (f *configFacts) lossOf(c *ConfigChange, s shift, after map[resourceKey]*kadm.Config) []retentionLoss {
	valueAfter := func(key string) string {
		if config, edited := after[resourceKey{c.Item, key}]; edited {
			return configText(config)
		}
		config, _ := admin.FindConfig(f.resources[c.Item], key)
		return config.MaybeValue()
	}
	partitions := f.topics[c.Name].Partitions.Numbers()
	if c.Kind != kadm.ConfigResourceTopic || s.to == nil || len(partitions) == 0 {
		return nil
	}
	policy := valueAfter(cleanupPolicyKey)
	expires := slices.Contains(splitList(policy), "delete")
	limit := *s.to
	switch {
	case c.Key == cleanupPolicyKey && expires && s.from != nil && !slices.Contains(splitList(*s.from), "delete"):
		if size, err := limitOf(valueAfter(retentionBytesKey)); err == nil && size < math.MaxInt64 {
			// A count of the records that are too old would leave out those that are too many.
			c.Risks[len(c.Risks)-1].Message += ", also beyond " + human.Size(size) + " in a partition"
			return nil
		}
		limit = valueAfter(retentionTimeKey)
	case c.Key != retentionTimeKey && c.Key != retentionBytesKey:
		return nil
	case policy != "" && !expires:
		c.Risks[len(c.Risks)-1].Message += " once cleanup.policy includes delete"
		return nil
	}
	n, err := limitOf(limit)
	if err != nil {
		return nil
	}
	return []retentionLoss{{c, len(c.Risks) - 1, partitions, n, c.Key == retentionBytesKey}}
}

// tell puts a measure into the message of the loss's risk.
func (l retentionLoss) tell(amount string) {
	message := &l.change.Risks[l.risk].Message
	if l.change.Key == cleanupPolicyKey {
		*message += ", and " + amount + " would go now"
		return
	}
	values, _, _ := strings.Cut(*message, ";")
	*message = values + "; " + amount + " would go"
}

// estimateLosses measures what it can in a short time, and leaves the other messages
// as they are. Kafka deletes whole segments, so fewer records may go at first.
func estimateLosses(ctx context.Context, client *admin.Client, losses []retentionLoss) {
	const mostCalls = 16
	ctx, cancel := steps.Share(ctx, 0.2)
	defer cancel()
	var bySize []retentionLoss
	byAge := map[int64][]retentionLoss{}
	for _, loss := range losses {
		if loss.inBytes {
			bySize = append(bySize, loss)
		} else if len(byAge) < mostCalls || byAge[loss.limit] != nil {
			byAge[loss.limit] = append(byAge[loss.limit], loss)
		}
	}
	var reads []func(context.Context) error
	if len(bySize) > 0 {
		reads = append(reads, func(ctx context.Context) error { return estimateBySize(ctx, client, bySize) })
	}
	for age, losses := range byAge {
		reads = append(reads, func(ctx context.Context) error { return estimateByAge(ctx, client, age, losses) })
	}
	_ = steps.Parallel(ctx, reads...) // The risks stand without a measure.
}

func partitionsOfLosses(losses []retentionLoss) (set kadm.TopicsSet) {
	for _, loss := range losses {
		set.Add(loss.change.Name, loss.partitions...)
	}
	return set
}

func estimateByAge(ctx context.Context, client *admin.Client, age int64, losses []retentionLoss) error {
	set := partitionsOfLosses(losses)
	var ranges admin.LogRanges
	var kept kadm.ListedOffsets
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			ranges, err = client.ListLogRanges(ctx, set)
			return err
		},
		func(ctx context.Context) (err error) {
			// Brokers apply retention only every few minutes, so a very short one also takes the newest records.
			soon := time.Now().Add(time.Minute)
			kept, err = client.ListOffsets(ctx, max(0, soon.UnixMilli()-age), set)
			return err
		})
	for _, loss := range losses {
		var records int64
		known := true
		for _, partition := range loss.partitions {
			start, end := ranges.Of(loss.change.Name, partition)
			first, found := kept.Lookup(loss.change.Name, partition)
			known = known && found && first.Err == nil && start >= 0 && end >= 0
			if first.Offset >= 0 { // Otherwise no record is new enough.
				end = first.Offset
			}
			records += max(0, end-start)
		}
		if known {
			loss.tell("about " + human.Count(records, "record"))
		}
	}
	return err
}

func estimateBySize(ctx context.Context, client *admin.Client, losses []retentionLoss) error {
	brokers, err := client.DescribeAllLogDirs(ctx, partitionsOfLosses(losses))
	for _, loss := range losses {
		var excess int64
		known := true
		for _, partition := range loss.partitions {
			largest := int64(-1)
			for _, dirs := range brokers {
				if replica, found := dirs.LookupPartition(loss.change.Name, partition); found {
					largest = max(largest, replica.Size)
				}
			}
			known = known && largest >= 0
			excess += max(0, largest-loss.limit)
		}
		if known {
			loss.tell("about " + human.Size(excess) + " of records")
		}
	}
	return err
}
