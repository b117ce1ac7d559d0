package change

import (
	"cmp"
	"context"
	"errors"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// An operation is how one kind of change is checked, written and remembered.
//
// Each step gets only planned changes, and never an empty list. It can mark a
// change itself, with Entry's fail, stalef or finish. Or it can simply return the
// error of a typed call, whose failures then go to the changes that they are about.
type operation[C Change] struct {
	// allOrNothing keeps every change from being written if one of them cannot be.
	allOrNothing bool
	// validate asks the cluster whether it would take the write. It is nil where
	// Kafka offers no way to ask.
	validate func(ctx context.Context, changes []C) error
	// lookAgain fails the changes whose items are no longer as the plan found them.
	lookAgain func(ctx context.Context, changes []C) error
	// write makes the changes. Those that it does not fail are done.
	write func(ctx context.Context, changes []C) error
	// remember adds to an undo what takes the changes back. An operation has
	// either remember, or noUndo to say why it has none.
	remember func(undo *undoRecords, changes []C)
	noUndo   string
}

// A writer is an operation with its kind of change hidden, so that one plan can
// hold several kinds.
type writer = operation[Change]

func (op operation[C]) writer() *writer {
	typed := func(changes []Change) []C {
		list := make([]C, len(changes))
		for i, c := range changes {
			list[i] = c.(C)
		}
		return list
	}
	hide := func(step func(context.Context, []C) error) func(context.Context, []Change) error {
		return func(ctx context.Context, changes []Change) error {
			if step == nil || len(changes) == 0 {
				return nil
			}
			return step(ctx, typed(changes))
		}
	}
	return &writer{
		allOrNothing: op.allOrNothing,
		validate:     hide(op.validate),
		lookAgain:    hide(op.lookAgain),
		write:        hide(op.write),
		remember:     func(undo *undoRecords, changes []Change) { op.remember(undo, typed(changes)) },
	}
}

// A batch is the changes of a plan that have the same writer.
type batch struct {
	*writer
	changes []Change
}

// batchesOf groups changes by their writer, in the order of the plan.
func batchesOf(changes []Change) []*batch {
	var batches []*batch
	byWriter := map[*writer]*batch{}
	for _, c := range changes {
		w := c.Common().writer
		if byWriter[w] == nil {
			byWriter[w] = &batch{writer: w}
			batches = append(batches, byWriter[w])
		}
		byWriter[w].changes = append(byWriter[w].changes, c)
	}
	return batches
}

func (b *batch) stillPlanned() []Change { return withStatus(b.changes, Planned) }

// check runs a step that writes nothing, and fails the changes that do not pass it.
func (b *batch) check(ctx context.Context, step func(context.Context, []Change) error) error {
	err := step(ctx, b.changes)
	failureOf := attribute(b.changes, err)
	for _, c := range b.stillPlanned() {
		if failure := failureOf(c); failure != nil {
			c.Common().fail(failure)
		}
	}

	err = failuresOf(b.changes, err)
	if err == nil || !b.allOrNothing {
		return err
	}
	for _, c := range b.stillPlanned() {
		c.Common().abandon()
	}
	return resolver.Wrap(err, "nothing was written")
}

// apply writes the changes that have passed the second look.
func (b *batch) apply(ctx context.Context) error {
	changes := b.stillPlanned()
	err := b.write(ctx, changes)
	// A write that a broker is only late to show has been made all the same.
	failureOf := attribute(changes, resolver.Ignore(err, admin.ErrNotVisible))
	for _, c := range b.stillPlanned() {
		c.Common().finish(failureOf(c))
	}
	return failuresOf(changes, err)
}

// attribute returns a function that finds a change's failure in err. That is the
// failure of its own item, or else of its topic. A failure that is about none of
// the changes, such as a whole request's, counts against all of them.
func attribute[C Change](changes []C, err error) func(C) error {
	scopesOf := func(c C) [2]resolver.Item {
		item := c.Common().Item
		if item.Kind == resolver.KindPartition {
			return [...]resolver.Item{item, resolver.TopicItem(item.Name)}
		}
		return [...]resolver.Item{item, item}
	}
	byItem := map[resolver.Item]error{}
	for _, c := range changes {
		for _, item := range scopesOf(c) {
			byItem[item] = nil
		}
	}
	for _, failure := range resolver.Failures(err) {
		item := failure.Item
		if _, known := byItem[item]; !known {
			item = resolver.WholeRequest()
		}
		// Doubt outweighs a refusal, since "failed" promises that nothing was written.
		if byItem[item] == nil || errors.Is(failure, resolver.ErrOutcomeUnknown) {
			byItem[item] = failure
		}
	}
	return func(c C) error {
		scopes := scopesOf(c)
		return cmp.Or(byItem[scopes[0]], byItem[scopes[1]], byItem[resolver.WholeRequest()])
	}
}

// runsOf cuts changes into runs of neighbours that belong together.
func runsOf[C Change](changes []C, together func(a, b C) bool) [][]C {
	var runs [][]C
	first := 0
	for i := range changes {
		if i+1 == len(changes) || !together(changes[i], changes[i+1]) {
			runs = append(runs, changes[first:i+1])
			first = i + 1
		}
	}
	return runs
}
