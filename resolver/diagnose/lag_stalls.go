package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

const (
	// A partition is hot if it gets hotRatio times the mean traffic of its topic's others.
	hotRatio = 2
	// leastTraffic is how many offsets samples must have seen written to say anything about traffic.
	leastTraffic = 100
)

// commitInterval is how often a healthy group of this kind commits by default.
func commitInterval(g *admin.GroupLag) time.Duration {
	switch {
	case g.Type == admin.StreamsGroup || g.Protocol == "stream":
		return 30 * time.Second // commit.interval.ms
	case len(g.Members) > 0 && strings.HasPrefix(g.Members[0].ClientID, "connector-consumer-"):
		return time.Minute // offset.flush.interval.ms
	}
	return DefaultStallAfter / 2
}

// progressOf returns what earlier samples have shown of one of the group's partitions.
func (c *lagCase) progressOf(p admin.PartitionLag) partitionProgress {
	i, found := slices.BinarySearchFunc(c.Group.Partitions, p, admin.PartitionLag.Compare)
	if !found || c.progress == nil {
		return partitionProgress{}
	}
	return c.progress[i]
}

// working reports whether a member could be reading p now.
func (c *lagCase) working(p admin.PartitionLag) bool {
	return p.Member != nil && !c.Group.Rebalancing() && !c.blocked(p)
}

func (c *lagCase) stalledPartitions() []admin.PartitionLag {
	var stuck []admin.PartitionLag
	for i, progress := range c.progress {
		since, p := progress.waitingSince, c.Group.Partitions[i]
		if !since.IsZero() && c.facts.At.Sub(since) >= c.stallAfter && c.working(p) {
			stuck = append(stuck, p)
		}
	}
	return stuck
}

func (c *lagCase) stalled() Finding {
	stuck := c.stalledPartitions()
	if stuck == nil {
		return Finding{}
	}
	return Finding{
		Cause:   CauseStalled,
		Summary: "A member holds a partition with records waiting, and commits nothing.",
		Evidence: lagEvidence(stuck, func(p admin.PartitionLag) string {
			waited := c.facts.At.Sub(c.progressOf(p).waitingSince).Round(100 * time.Millisecond)
			return fmt.Sprintf("at %d for %s with a lag of %d, %s", p.Committed, waited, p.Lag, holder(p))
		}),
		Next: c.readNextRecords(stuck[0]),
	}
}

func (c *lagCase) readNextRecords(p admin.PartitionLag) Step {
	return Command("read-records", []string{"--group", c.Group.Group}, fmt.Sprintf("%s:%d", p.Topic, p.Partition))
}

// unevenLag explains a lag that lies mostly in one partition. Either that partition
// gets more records than the others, or its consumer has stopped getting through them.
func (c *lagCase) unevenLag() Finding {
	if !c.Complete || c.Lag == 0 {
		return Finding{}
	}
	outlier, others, found := c.Group.Outlier()
	if !found || c.blocked(outlier) || nothingToDeliver(outlier, c.facts.Next) ||
		slices.Contains(c.abandoned, outlier.Topic) {
		return Finding{}
	}
	stuck := c.stalledPartitions()
	if slices.ContainsFunc(stuck, func(p admin.PartitionLag) bool { return p.Compare(outlier) == 0 }) {
		return Finding{}
	}

	written, othersMean, period := c.traffic(outlier, others)
	evidence := []string{
		fmt.Sprintf("%s: a lag of %d, %s", partitionName(outlier), outlier.Lag, holder(outlier)),
		fmt.Sprintf("%s it got %s, and the topic's other partitions %d on average",
			period, human.Count(written, "record"), othersMean),
	}
	if written > 0 && written/hotRatio >= othersMean {
		return Finding{
			Cause: CauseHotPartition,
			Summary: fmt.Sprintf("%s holds %.0f%% of the lag, and gets more records than the other partitions.",
				partitionName(outlier), 100*float64(outlier.Lag)/float64(c.Lag)),
			Evidence: evidence,
			Next:     c.readNextRecords(outlier),
		}
	}
	age := c.ageAt(outlier)
	if stuck != nil || !c.working(outlier) || c.progressOf(outlier).committed || age.Min < c.stallAfter {
		return Finding{}
	}
	return Finding{
		Cause: CauseStalled,
		Summary: fmt.Sprintf("A record in %s has waited %s, though the group keeps up with partitions that are "+
			"as busy: its consumer is stuck, or very slow.", partitionName(outlier), describeAge(age)),
		Evidence: evidence,
		Next:     c.readNextRecords(outlier),
	}
}

// traffic returns what was written to an outlier and, on average, to the other
// partitions, over the most telling period that is known.
func (c *lagCase) traffic(
	outlier admin.PartitionLag, others []admin.PartitionLag,
) (written, othersMean int64, period string) {
	if c.Backlog != nil && c.Backlog.Traffic != nil {
		t := c.Backlog.Traffic
		return t.Written, t.OthersMean, "in the last " + RoughDuration(t.Window)
	}
	var othersWritten, othersEnds int64
	for _, p := range others {
		othersWritten += c.progressOf(p).written
		othersEnds += p.End
	}
	count := int64(len(others))
	if written = c.progressOf(outlier).written; written+othersWritten >= leastTraffic {
		return written, othersWritten / count, "since the first sample"
	}
	return outlier.End, othersEnds / count, "since it was created"
}

// ageAt returns the age of the oldest unread record in p, where that is known.
func (c *lagCase) ageAt(p admin.PartitionLag) admin.Age {
	if c.Backlog != nil {
		for _, topic := range c.Backlog.Topics {
			if topic.Topic == p.Topic && topic.Partition == p.Partition {
				// An old event that was written late has not waited for as long as its timestamp says.
				return topic.RetentionAge
			}
		}
	}
	return admin.Age{Max: admin.Forever}
}
