package change

import (
	"context"
	"slices"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Undo is what it takes to revert a write: each item as it was before, and as
// the write left it. It holds no secret. It encodes as the JSON of an undo file,
// which [ParseUndo] reads.
type Undo struct {
	ClusterID string
	SavedAt   time.Time
	// Store is where the undo of a throttled move records its own throttle.
	Store Store

	records undoRecords
}

// undoRecords has a section for each kind of change that can be undone. Its JSON
// is a stored format, so a key can be added but never renamed.
type undoRecords struct {
	Quotas quotaRecords `json:"quotas,omitempty"`
	Rules  ruleRecords  `json:"rules,omitempty"`
	Groups groupRecords `json:"groups,omitempty"`
	Moves  []moveRecord `json:"moves,omitempty"`

	Configs configRecords `json:"configs,omitempty"`

	// store is that of the moves. It is not saved, since a file can go to another machine.
	store Store
}

// An undoSection holds the records of one kind of change.
type undoSection interface {
	// plan returns the changes that take the records back, by way of changesOf.
	// An item that is as it was before is unchanged. One that is neither that nor
	// as the write left it fails, with changedAgainf.
	plan(ctx context.Context, client *admin.Client) ([]Change, error)
}

// sections returns those that hold a record, in the order in which they are undone.
func (u *Undo) sections() []undoSection {
	r := &u.records
	var sections []undoSection
	add := func(section undoSection, records int) {
		if records > 0 {
			sections = append(sections, section)
		}
	}
	add(r.Configs, len(r.Configs))
	add(r.Quotas, len(r.Quotas))
	add(r.Rules, len(r.Rules))
	add(r.Groups, len(r.Groups))
	add(moveSection{r.Moves, u.Store}, len(r.Moves))
	return sections
}

// Undo returns the way back from the changes that were or may have been written
// or, before Apply, from those that are planned. It is nil if none of them can
// be undone.
func (p *Plan[C]) Undo() *Undo {
	changes := slices.DeleteFunc(p.having(Planned, Done, Unknown), func(c Change) bool {
		return c.Common().NoUndo != ""
	})
	undo := &Undo{ClusterID: p.ClusterID, SavedAt: time.Now().UTC()}
	for _, b := range batchesOf(changes) {
		b.remember(&undo.records, b.changes)
	}
	undo.Store = undo.records.store
	if len(undo.sections()) == 0 {
		return nil
	}
	return undo
}

// Plan works out how to revert the write now. It is a plan like any other, with
// risks and an undo of its own. An item that has changed again since the write
// fails with [admin.ErrStalePlan], and the others can still be reverted.
func (u *Undo) Plan(ctx context.Context, client *admin.Client) (*Plan[Change], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	here, err := u.checkCluster(ctx, client)
	if err != nil {
		return nil, err
	}

	plan := &Plan[Change]{ClusterID: here, client: client}
	var errs []error
	for _, section := range u.sections() {
		changes, err := section.plan(ctx, client)
		plan.Changes = append(plan.Changes, changes...)
		errs = append(errs, err)
	}
	if err = resolver.Join(errs...); err != nil && len(plan.Changes) == 0 {
		return nil, err
	}
	return plan, err
}

// checkCluster returns the cluster's id, unless the undo is from another cluster.
func (u *Undo) checkCluster(ctx context.Context, client *admin.Client) (string, error) {
	here, err := clusterID(ctx, client)
	if err == nil && u.ClusterID != "" && u.ClusterID != here {
		return "", resolver.Invalidf("the undo is from the cluster %s, and this is %s", u.ClusterID, here)
	}
	return here, err
}
