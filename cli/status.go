package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// An itemStatus says what a write did to one item. Success is a verb of the
// command's own, such as "created".
type itemStatus string

const (
	itemPlanned   itemStatus = "planned"
	itemUnchanged itemStatus = "unchanged"
	itemFailed    itemStatus = "failed"
	itemUnknown   itemStatus = "unknown"
)

// statusAfter returns done, unless the item's write ended with err.
func statusAfter(err error, done itemStatus) itemStatus {
	switch {
	case errors.Is(err, resolver.ErrOutcomeUnknown):
		return itemUnknown
	case err != nil:
		return itemFailed
	}
	return done
}

func (st itemStatus) ok() bool { return st != itemFailed && st != itemUnknown }

func (st itemStatus) cell() cell {
	switch st {
	case itemFailed:
		return text(st).in(toneBad)
	case itemUnknown:
		return text(st).in(toneWarn)
	case itemPlanned, itemUnchanged:
		return text(st)
	}
	return text(st).in(toneGood)
}

// statusReport is tableReport with a last column for each item's status, which
// also decides whether the item counts as answered.
func statusReport[T any](results []T, headers []string, row func(T) (itemStatus, []cell)) report {
	r := tableReport(results, append(headers, "STATUS"), func(result T) []cell {
		status, cells := row(result)
		return append(cells, status.cell())
	})
	for _, result := range results {
		if status, _ := row(result); !status.ok() {
			r.answered--
		}
	}
	return r
}

// validates reports whether to have the cluster check a plan. Read-only mode
// refuses the request that asks.
func (s *session) validates() bool { return s.dryRun() && !s.config.ReadOnly }

// forgive drops from a typed call's error the failures that match code, if a
// flag such as --if-exists is on.
func forgive(on bool, err error, code *kerr.Error) error {
	partial, ok := errors.AsType[*resolver.PartialError](err)
	if !on || !ok {
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(partial.Errors), func(f *resolver.ItemError) bool { return isJust(f.Err, code) })
	if len(rest) == 0 {
		return nil
	}
	return &resolver.PartialError{Errors: rest}
}

// isJust reports whether err is code, with no doubt about the outcome.
func isJust(err error, code *kerr.Error) bool {
	return errors.Is(err, code) && !errors.Is(err, resolver.ErrOutcomeUnknown)
}

// refusalf is a refusal of kroute's own, under the Kafka code that fits it.
func refusalf(code *kerr.Error, format string, args ...any) error {
	return &codedRefusal{code, fmt.Sprintf(format, args...)}
}

type codedRefusal struct {
	code   *kerr.Error
	reason string
}

func (e *codedRefusal) Error() string { return e.reason }
func (e *codedRefusal) Unwrap() error { return e.code }

// nothingChanged reports a plan that is refused whole because part of it is bad.
func (s *session) nothingChanged(err error) error {
	s.notef("Nothing was changed.")
	return err
}

// questionAbout puts a count into a question. With nothing to do there is
// nothing to ask.
func questionAbout(n int, format, noun string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, counted(n, noun))
}

// itemFailures are the errors of a typed call that returns no result for each item.
type itemFailures map[resolver.Item]error

// failedItems leaves out a write that was applied and is only late to show.
func failedItems(err error) itemFailures {
	partial, ok := errors.AsType[*resolver.PartialError](err)
	if !ok {
		return itemFailures{resolver.TopicItem(""): err}
	}
	failed := itemFailures{}
	for _, f := range partial.Errors {
		if !errors.Is(f.Err, admin.ErrNotVisible) {
			failed[resolver.PartitionItem(f.Item.Name, f.Item.Partition)] = f.Err
		}
	}
	return failed
}

// of returns the error of an item, or else that of the whole call.
func (f itemFailures) of(name string, partition int32) error {
	return cmp.Or(f[resolver.PartitionItem(name, partition)], f[resolver.TopicItem("")])
}

// soleStatus is statusAfter for a typed call that wrote one item.
func soleStatus(err error, done itemStatus) itemStatus {
	return statusAfter(errors.Join(slices.Collect(maps.Values(failedItems(err)))...), done)
}

func partitionError(topic string, partition int32, err error) error {
	return &resolver.ItemError{Item: resolver.PartitionItem(topic, partition), Broker: resolver.NoBroker, Err: err}
}
