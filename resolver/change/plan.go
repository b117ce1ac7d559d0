package change

import (
	"context"
	"slices"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Plan is a write that has been worked out and not yet made. It is not safe for
// concurrent use.
type Plan[C Change] struct {
	ClusterID string
	// Changes are in a stable order. A caller may take some out before Apply.
	Changes []C

	client   *admin.Client
	undoFile string
}

// UndoFile returns where Apply saved the undo, given [SaveUndo]. It is "" if
// nothing that was written can be undone.
func (p *Plan[C]) UndoFile() string { return p.undoFile }

// Entries returns the entry of each change.
func (p *Plan[C]) Entries() []*Entry {
	entries := make([]*Entry, len(p.Changes))
	for i, c := range p.Changes {
		entries[i] = c.Common()
	}
	return entries
}

// Count returns the number of changes that have a status.
func (p *Plan[C]) Count(status Status) int { return len(p.having(status)) }

// Risks returns the kinds of risk in the changes that are still planned, sorted.
func (p *Plan[C]) Risks() []RiskKind {
	var kinds []RiskKind
	for _, c := range p.having(Planned) {
		for _, risk := range c.Common().Risks {
			kinds = append(kinds, risk.Kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (p *Plan[C]) having(statuses ...Status) []Change {
	var changes []Change
	for _, c := range p.Changes {
		if slices.Contains(statuses, c.Common().Status) {
			changes = append(changes, c)
		}
	}
	return changes
}

// newPlan binds changes to the operation that writes them. Its error lists the
// changes that have failed already.
func newPlan[C Change](ctx context.Context, client *admin.Client, op operation[C], changes []C) (*Plan[C], error) {
	plan := &Plan[C]{Changes: changes, client: client}
	failures := failuresOf(plan.having(Failed))
	if failures != nil && op.allOrNothing {
		return nil, failures
	}

	var err error
	if plan.ClusterID, err = clusterID(ctx, client); err != nil {
		return nil, err
	}
	shared := op.writer()
	for _, entry := range plan.Entries() {
		entry.writer = shared
		if entry.Status != Planned {
			entry.Risks = nil
		} else if op.noUndo != "" {
			entry.NoUndo = op.noUndo
		}
	}
	return plan, failures
}

// changesOf hides the kind of a plan's changes, so that they can join those of
// other plans. It takes what a planning function returns.
func changesOf[C Change](plan *Plan[C], err error) ([]Change, error) {
	if plan == nil {
		return nil, err
	}
	return plan.having(Planned, Unchanged, Failed), err
}

// fresh returns a client whose listings always ask, as a plan must rest on what is there now.
func fresh(client *admin.Client) *admin.Client { return client.With(admin.MetadataMaxAge(0)) }

func throughControllers(client *admin.Client) bool {
	return len(client.Resolver().Config().Controllers) > 0
}

// clusterID costs no request once any call has read metadata.
func clusterID(ctx context.Context, client *admin.Client) (string, error) {
	if known := client.Resolver().Snapshot(); len(known.Brokers()) > 0 {
		return known.ClusterID(), nil
	}
	metadata, err := fresh(client).BrokerMetadata(ctx)
	return metadata.Cluster, err
}

// failuresOf lists the failures of changes and those in more, each once.
func failuresOf(changes []Change, more ...error) error {
	failed := resolver.Failures(more...)
	for _, c := range changes {
		failed = append(failed, resolver.Failures(c.Common().Err)...)
	}
	seen := make(map[*resolver.ItemError]bool, len(failed))
	return resolver.Partial(slices.DeleteFunc(failed, func(f *resolver.ItemError) bool {
		repeated := seen[f]
		seen[f] = true
		return repeated
	}))
}
