package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// UsageQuery chooses the parts of a [TopicUsage].
type UsageQuery struct {
	// Size needs Describe on the cluster.
	Size bool
	// Records also brings the last write, which needs Kafka 3.0.
	Records bool
	// Readers reads every group.
	Readers bool
}

// TopicUsage is what a topic holds and who uses it. Each part is a lower bound
// unless it is marked as known.
type TopicUsage struct {
	// Size is the bytes on disk, over all replicas.
	Size      int64
	SizeKnown bool
	// Records counts offsets, so it includes what compaction has removed.
	Records      int64
	RecordsKnown bool
	// LastWrite is the newest timestamp of any record, which a producer may have
	// set. It is zero if there is no record. It is not known if every record has
	// gone from a partition, since those may have been newer.
	LastWrite      time.Time
	LastWriteKnown bool
	// Readers are the groups with a commit or an assignment. They are not known to a user from whom
	// groups may be hidden.
	Readers      []string
	ReadersKnown bool
}

// idleSince says whether nothing has been written since a time.
func (u TopicUsage) idleSince(cutoff time.Time) diagnose.Verdict {
	switch {
	case u.LastWrite.After(cutoff):
		return diagnose.No
	case u.LastWriteKnown:
		return diagnose.Yes
	}
	return diagnose.CannotTell
}

// TopicsUsage returns the usage of each of the topics, in their order.
func TopicsUsage(
	ctx context.Context, client *admin.Client, topics []kadm.TopicDetail, query UsageQuery,
) ([]TopicUsage, error) {
	// The reads run side by side, and each fills fields of its own.
	reader := usageReader{client: client, topics: topics, usage: make([]TopicUsage, len(topics))}
	if len(topics) == 0 || query == (UsageQuery{}) {
		return reader.usage, nil
	}
	for _, topic := range topics {
		reader.partitions.Add(topic.Topic, topic.Partitions.Numbers()...)
	}
	var reads []func(context.Context) error
	if query.Size {
		reads = append(reads, reader.readSizes)
	}
	if query.Records {
		reads = append(reads, reader.readRecords)
	}
	if query.Readers {
		reads = append(reads, reader.readReaders)
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	return reader.usage, steps.Parallel(ctx, reads...)
}

type usageReader struct {
	client     *admin.Client
	topics     []kadm.TopicDetail
	partitions kadm.TopicsSet
	usage      []TopicUsage
}

// readSizes asks every broker that should hold a replica, so that one which is down is named too.
func (r *usageReader) readSizes(ctx context.Context) error {
	dirs, err := r.client.DescribeLogDirs(ctx, r.partitions, replicaHolders(r.topics)...)
	for i, topic := range r.topics {
		usage := &r.usage[i]
		usage.SizeKnown = true
		for _, p := range topic.Partitions {
			for _, broker := range p.Replicas {
				replica, found := dirs[broker].LookupPartition(p.Topic, p.Partition)
				usage.Size += replica.Size
				usage.SizeKnown = usage.SizeKnown && found
			}
		}
	}
	return err
}

// replicaHolders returns the brokers that hold a replica of the topics, alive or not, sorted.
func replicaHolders(topics []kadm.TopicDetail) []int32 {
	var brokers []int32
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			brokers = append(brokers, p.Replicas...)
		}
	}
	slices.Sort(brokers)
	return slices.Compact(brokers)
}

func (r *usageReader) readRecords(ctx context.Context) error {
	var ranges admin.LogRanges
	var newest kadm.ListedOffsets
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			ranges, err = r.client.ListLogRanges(ctx, r.partitions)
			return err
		},
		func(ctx context.Context) (err error) {
			newest, err = r.client.ListOffsets(ctx, admin.MaxTimestampOffset, r.partitions)
			return err
		})
	for i, topic := range r.topics {
		usage := &r.usage[i]
		usage.RecordsKnown = true
		usage.LastWriteKnown = true
		for _, p := range topic.Partitions {
			start, end := ranges.Of(p.Topic, p.Partition)
			if start < 0 || end < 0 {
				usage.RecordsKnown = false
			} else {
				usage.Records += max(0, end-start)
			}
			record, found := newest.Lookup(p.Topic, p.Partition)
			if !found || record.Timestamp < 0 {
				usage.LastWriteKnown = usage.LastWriteKnown && end == 0
			} else if written := time.UnixMilli(record.Timestamp); written.After(usage.LastWrite) {
				usage.LastWrite = written
			}
		}
	}
	return err
}

func (r *usageReader) readReaders(ctx context.Context) error {
	groups, err := r.client.Lag(ctx)
	readers := map[string][]string{}
	for _, group := range groups {
		for _, p := range group.Partitions {
			_, chosen := r.partitions[p.Topic]
			if list := readers[p.Topic]; chosen && (len(list) == 0 || list[len(list)-1] != group.Group) {
				readers[p.Topic] = append(list, group.Group)
			}
		}
	}
	// The log of some other topic hides no reader, unless it is a coordinator's.
	err = resolver.Partial(slices.DeleteFunc(resolver.Failures(err), func(f *resolver.ItemError) bool {
		_, chosen := r.partitions[f.Item.Name]
		return !chosen && (f.Item.Kind == resolver.KindPartition || f.Item.Kind == resolver.KindTopic) &&
			!admin.IsInternalTopic(f.Item.Name)
	}))
	for i, topic := range r.topics {
		r.usage[i].Readers = readers[topic.Topic]
		r.usage[i].ReadersKnown = err == nil && !r.client.MayHideGroups()
	}
	return err
}
