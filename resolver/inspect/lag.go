package inspect

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// LagQuery says what a sample of lag covers. The zero value is all groups, in offsets only.
type LagQuery struct {
	// Groups names the groups. Otherwise Pattern, if set, keeps those whose name holds a match.
	Groups  []string
	Pattern *regexp.Regexp

	// Topics counts only these partitions. A topic with none stands for all of its
	// own. A group that is not named and has no offsets in them is left out.
	Topics kadm.TopicsSet

	// Behind also reads the lag as time, in up to four more round trips. Named
	// groups then have their next records fetched, if the user may read them.
	Behind bool

	// StallAfter is as in [diagnose.LagFacts].
	StallAfter time.Duration
}

// LagSample is the diagnosed lag of groups at one moment.
type LagSample struct {
	// At is when the sample began. A silent broker delays only its end.
	At time.Time `json:"sampled_at"`
	// Reports has the worst group first. A named group that does not exist is only in the error.
	Reports []diagnose.LagReport `json:"reports"`
	// Doubt is [admin.ErrUnproven] if the groups come from a listing that cannot be shown to be whole.
	Doubt error `json:"-"`

	query      LagQuery
	incomplete bool
}

// CaughtUp says whether every group that the query covers is within the limit.
func (s LagSample) CaughtUp(limit diagnose.LagLimit) diagnose.LagVerdict {
	return diagnose.CaughtUp(diagnose.CaughtUpFacts{
		Reports: s.Reports, Incomplete: s.incomplete || s.Doubt != nil,
		Groups: s.query.Groups, Topics: slices.Sorted(maps.Keys(s.query.Topics)),
	}, limit)
}

// Lag takes one sample. With an error, the sample holds what could be read.
func Lag(ctx context.Context, client *admin.Client, query LagQuery) (LagSample, error) {
	return NewLagSampler(client, query).Sample(ctx)
}

// A LagSampler takes one sample after another, which adds rates and stalls. It
// keeps only the last sample, and sends nothing between calls. It is safe for
// concurrent use, and takes one sample at a time.
type LagSampler struct {
	client   *admin.Client
	query    LagQuery
	backlogs *admin.BacklogReader

	// sampling holds a token while a sample is taken. Unlike with a mutex, the wait can be cancelled.
	sampling chan struct{}
	previous []diagnose.LagReport
	// forgetful is set where no sample is compared with the last one, which then need not be kept.
	forgetful bool
	// topics drops the others before the diagnosis, so that they cause no finding and no search.
	topics NameFilter
}

// NewLagSampler returns a sampler. It does no I/O.
func NewLagSampler(client *admin.Client, query LagQuery) *LagSampler {
	return &LagSampler{
		client: client, query: query, backlogs: client.NewBacklogReader(), sampling: make(chan struct{}, 1),
	}
}

// Sample reads the groups now. With an error, the sample holds what could be
// read. The next sample is compared with this one, so do not modify it.
func (s *LagSampler) Sample(ctx context.Context) (LagSample, error) {
	ctx, cancel := s.client.Resolver().WithDeadline(ctx)
	defer cancel()
	select {
	case s.sampling <- struct{}{}:
		defer func() { <-s.sampling }()
	case <-ctx.Done():
		return LagSample{At: time.Now(), query: s.query, incomplete: true}, ctx.Err()
	}

	facts := diagnose.LagFacts{At: time.Now(), Previous: s.previous, StallAfter: s.query.StallAfter}
	var groupsErr error
	facts.Groups, groupsErr = s.readGroups(ctx)
	causesErr := s.readCauses(ctx, &facts)
	reports := diagnose.Lag(facts)
	confirmed := s.confirmStalls(ctx, &facts, reports)
	further, furtherErr := s.transactionsAtNextRecords(ctx, &facts)
	if confirmed || len(further) > 0 {
		facts.Transactions = append(facts.Transactions, further...)
		reports = diagnose.Lag(facts)
	}
	if !s.forgetful {
		s.previous = reports
	}
	sample := LagSample{At: facts.At, Reports: reports, query: s.query, incomplete: groupsErr != nil}
	if len(s.query.Groups) == 0 {
		sample.Doubt = s.client.GroupListingDoubt()
	}
	return sample, resolver.Join(groupsErr, causesErr, furtherErr)
}

// readGroups leaves the later steps some time, even if a broker is silent.
func (s *LagSampler) readGroups(ctx context.Context) ([]admin.GroupLag, error) {
	share := 0.9
	if s.query.Behind {
		share = 0.75
	}
	ctx, cancel := steps.Share(ctx, share)
	defer cancel()
	groups, err := Groups(ctx, s.client, s.query)
	if s.topics != (NameFilter{}) {
		dropped := func(p admin.PartitionLag) bool { return !s.topics.keeps(p.Topic) }
		for i := range groups {
			groups[i].Partitions = slices.DeleteFunc(groups[i].Partitions, dropped)
		}
	}
	return groups, err
}

// Groups returns the groups that a query selects, sorted by name and not
// diagnosed. A named group that does not exist is only in the error.
func Groups(ctx context.Context, client *admin.Client, query LagQuery) ([]admin.GroupLag, error) {
	names, named := query.Groups, len(query.Groups) > 0
	if named && query.Pattern != nil {
		return nil, resolver.Invalidf("name groups or give a pattern, not both")
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	var listErr error
	if query.Pattern != nil {
		names, listErr = client.MatchGroups(ctx, query.Pattern)
		if len(names) == 0 {
			return nil, listErr
		}
	}
	groups, err := client.LagIn(ctx, query.Topics, names...)
	if !named {
		err = resolver.Ignore(err, kerr.GroupIDNotFound) // It was deleted after it was listed.
	}
	groups = slices.DeleteFunc(groups, func(g admin.GroupLag) bool {
		readsOtherTopics := !named && len(query.Topics) > 0 && len(g.Partitions) == 0 && g.Err == nil
		return readsOtherTopics || errors.Is(g.Err, kerr.GroupIDNotFound)
	})
	return groups, resolver.Join(listErr, err)
}

func (s *LagSampler) readCauses(ctx context.Context, facts *diagnose.LagFacts) error {
	return steps.Parallel(ctx, func(ctx context.Context) (err error) {
		facts.Transactions, err = s.client.BlockingTransactions(ctx, facts.Groups)
		return err
	}, func(ctx context.Context) error {
		if !s.query.Behind {
			return nil
		}
		backlogs, err := s.backlogs.Read(ctx, facts.Groups, admin.BacklogOptions{Exact: len(s.query.Groups) > 0})
		facts.Backlogs, facts.Next = backlogs.Groups, backlogs.Next
		return err
	})
}

// confirmStalls fetches the records at commits that stand still, since there may
// be none to deliver. It reports whether that added to the facts.
func (s *LagSampler) confirmStalls(ctx context.Context, facts *diagnose.LagFacts, reports []diagnose.LagReport) bool {
	var unconfirmed []admin.PartitionLag
	for i := range reports {
		unconfirmed = append(unconfirmed, reports[i].Unconfirmed...)
	}
	if len(unconfirmed) == 0 {
		return false
	}
	next := s.backlogs.NextOffsets(ctx, unconfirmed)
	learned := len(next) > 0
	maps.Copy(next, facts.Next)
	facts.Next = next
	return learned
}

// transactionsAtNextRecords finds the open transactions from which only markers and aborted records
// part a commit. It sends nothing unless a fetch has shown such a stretch.
func (s *LagSampler) transactionsAtNextRecords(
	ctx context.Context, facts *diagnose.LagFacts,
) ([]admin.OpenTransaction, error) {
	if len(facts.Next) == 0 {
		return nil, nil
	}
	var skipped admin.GroupLag
	for i := range facts.Groups {
		for _, p := range facts.Groups[i].Partitions {
			if next := facts.Next[p.Position()]; p.Lag > 0 && next > p.Committed+1 {
				p.Committed = next
				skipped.Partitions = append(skipped.Partitions, p)
			}
		}
	}
	return s.client.BlockingTransactions(ctx, []admin.GroupLag{skipped})
}
