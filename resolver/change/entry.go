package change

import (
	"errors"
	"fmt"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Change is one row of a plan. Each kind, such as [*QuotaChange], embeds an [Entry].
type Change interface {
	// Common returns what every kind of change has.
	Common() *Entry
	// Summary describes the change in words, for plans that mix several kinds.
	Summary() Summary
}

// Summary is a change in words. It holds no secret. A value is "" where there is none.
type Summary struct {
	// What names the thing that changes, such as "topic orders: retention.ms".
	What     string
	Old, New string
}

// Status says how far a change has come.
type Status string

// The statuses. Only a planned change is ever written.
const (
	Planned   Status = "planned"
	Unchanged Status = "unchanged" // it was already as asked
	Done      Status = "done"
	Failed    Status = "failed"  // it was not written
	Unknown   Status = "unknown" // it may have been written
)

// Entry is what every kind of change has.
type Entry struct {
	// Item is what the change is about. Changes to one resource share it.
	Item  resolver.Item
	Risks []Risk
	// NoUndo says why the change cannot be undone. It is "" if it can.
	NoUndo string
	Status Status
	// Err is a [*resolver.ItemError] that explains the status Failed or Unknown.
	// It is nil for a change that was only held back with another that failed.
	Err error

	writer *writer
}

// Common returns e.
func (e *Entry) Common() *Entry { return e }

// planned returns the entry of a change that is to be written.
func planned(item resolver.Item) Entry { return Entry{Item: item, Status: Planned} }

// riskf adds a risk.
func (e *Entry) riskf(kind RiskKind, format string, args ...any) {
	e.Risks = append(e.Risks, Risk{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

// fail records why the change is not written.
func (e *Entry) fail(err error) {
	failure, hasItem := errors.AsType[*resolver.ItemError](err)
	if !hasItem {
		failure = e.Item.Failed(err)
	}
	e.Status = Failed
	e.Err = failure
}

// abandon holds a change back with another that has failed. It gets no error,
// so that thousands of bystanders do not bury the cause.
func (e *Entry) abandon() { e.Status = Failed }

// stalef fails a change whose item is no longer as the plan found it. The words
// say what is there now.
func (e *Entry) stalef(format string, args ...any) {
	e.fail(fmt.Errorf("%w: %s", admin.ErrStalePlan, fmt.Sprintf(format, args...)))
}

// changedAgainf fails a change of an undo, because its item is neither as the
// write left it nor as it was before. The words say what is there now.
func (e *Entry) changedAgainf(format string, args ...any) {
	now := fmt.Sprintf(format, args...)
	e.fail(resolver.Refusef(admin.ErrStalePlan, "not undone, because it has changed again since: %s", now))
}

// finish records how the change's write ended.
func (e *Entry) finish(err error) {
	if err == nil {
		e.Status = Done
		return
	}
	e.fail(err)
	if errors.Is(err, resolver.ErrOutcomeUnknown) {
		e.Status = Unknown
	}
}
