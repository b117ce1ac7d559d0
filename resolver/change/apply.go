package change

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// Option adjusts [Plan.Apply].
type Option func(*options)

type options struct {
	accepted []RiskKind
	store    *Store
}

// Accept lets Apply make changes that have these kinds of risk.
func Accept(kinds ...RiskKind) Option {
	return func(o *options) { o.accepted = append(o.accepted, kinds...) }
}

// SaveUndo has Apply save the undo in store before it writes, and write nothing
// if it cannot. [Plan.UndoFile] then names the file.
func SaveUndo(store Store) Option { return func(o *options) { o.store = &store } }

// Validate asks the cluster whether it would take the plan, as far as Kafka
// offers a way to ask, and fails the changes that it would refuse. It changes
// nothing, but a read-only client cannot ask.
func (p *Plan[C]) Validate(ctx context.Context) error {
	ctx, cancel := p.client.Resolver().WithDeadline(ctx)
	defer cancel()
	return p.checkEach(ctx, func(ctx context.Context, b *batch) error { return b.check(ctx, b.validate) })
}

// Apply looks at the cluster again, writes the planned changes whose items are
// still as the plan found them, and records in each change how it ended.
//
// If the plan has a risk that is not accepted, Apply does nothing and fails with
// [ErrRiskNotAccepted]. A change that is done can still have a failure in the
// error: a broker may be late to show it.
func (p *Plan[C]) Apply(ctx context.Context, opts ...Option) error {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	if err := p.refuseRisks(o.accepted); err != nil || p.Count(Planned) == 0 {
		return err
	}
	if p.client.ValidatesOnly() { // Its dry runs would be recorded as done.
		return resolver.Invalidf("nothing was written: the client has ValidateOnly; call Validate for a dry run")
	}
	ctx, cancel := p.client.Resolver().WithDeadline(ctx)
	defer cancel()

	look, cancelLook := steps.Share(ctx, 0.5)
	defer cancelLook()
	stale := p.checkEach(look, func(ctx context.Context, b *batch) error { return b.check(ctx, b.lookAgain) })

	saved, err := p.saveUndo(o.store)
	if err != nil {
		failure := resolver.WholeRequest().Failed(fmt.Errorf("nothing was written: saving the undo: %w", err))
		for _, c := range p.having(Planned) {
			c.Common().fail(failure)
		}
		return resolver.Join(stale, failure)
	}
	errs := []error{stale}
	for _, b := range batchesOf(p.having(Planned)) {
		errs = append(errs, b.apply(ctx))
	}
	return resolver.Join(append(errs, p.trimUndo(o.store, saved))...)
}

func (p *Plan[C]) refuseRisks(accepted []RiskKind) error {
	var refused []*resolver.ItemError
	for _, c := range p.having(Planned) {
		for _, risk := range c.Common().Risks {
			if !slices.Contains(accepted, risk.Kind) {
				err := fmt.Errorf("%w: %s: %s", ErrRiskNotAccepted, risk.Kind, risk.Message)
				refused = append(refused, c.Common().Item.Failed(err))
			}
		}
	}
	return resolver.Partial(refused)
}

// checkEach checks the plan's batches side by side.
func (p *Plan[C]) checkEach(ctx context.Context, check func(context.Context, *batch) error) error {
	var checks []func(context.Context) error
	for _, b := range batchesOf(p.having(Planned)) {
		checks = append(checks, func(ctx context.Context) error { return check(ctx, b) })
	}
	return steps.Parallel(ctx, checks...)
}

// saveUndo runs before the write, so that a crash during it leaves a way back.
// It returns the fingerprint of what it has saved.
func (p *Plan[C]) saveUndo(store *Store) (saved fingerprint, err error) {
	if store == nil {
		return saved, nil
	}
	undo := p.Undo()
	if undo == nil {
		return saved, nil
	}
	p.undoFile, err = store.Save(undo)
	return undo.fingerprint(), err
}

// trimUndo leaves in the file only what was, or may have been, written.
func (p *Plan[C]) trimUndo(store *Store, saved fingerprint) error {
	if store == nil || p.undoFile == "" {
		return nil
	}
	undo := p.Undo()
	if undo == nil {
		path := p.undoFile
		p.undoFile = ""
		return os.Remove(path)
	}
	if undo.fingerprint() == saved {
		return nil
	}
	data, err := undo.MarshalJSON()
	if err != nil {
		return err
	}
	return store.replace(p.undoFile, data)
}
