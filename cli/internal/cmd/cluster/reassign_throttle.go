package cluster

import (
	"context"
	"slices"
	"strconv"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

// noteThrottle says what is unusual about the throttle that was just set.
func noteThrottle(s *app.Session, moves *change.Moves) {
	throttle := moves.Throttle()
	if len(throttle.Rates) == 0 && moves.CountStage(change.Moving) > 0 && moves.CountStage(change.Queued) == 0 {
		s.Notef("No throttle is needed: the plan copies no data that it would limit.")
	}
	var notes render.Digest
	for _, r := range throttle.Rates {
		if r.Shared != "" && r.Shared != r.Value && r.Replaces == "" && !r.Carried {
			notes.Add("broker "+strconv.Itoa(int(r.Broker)), "its rate of "+r.Shared+" was set for a move, and is now "+
				r.Value+". A broker has one rate for all its moves.")
		}
	}
	for _, list := range throttle.Replicas {
		if slices.Contains(list.Added, "*") {
			notes.Add("topic "+list.Topic, `too many replicas to list, so "*" throttles all that are out of sync.`)
		}
	}
	for _, line := range notes.Lines("notes") {
		s.Notef("Note: %s", line)
	}
}

// release takes the throttle back as far as it can, and says what is left. It has a
// deadline of its own, as it follows a wait or a step that may have run out of time.
func (o *reassignOptions) release(s *app.Session, moves *change.Moves) error {
	if o.preserveThrottles {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.Interrupt, s.Timeout)
	defer cancel()
	var outcome change.ThrottleOutcome
	var err error
	if ctx.Err() == nil {
		outcome, err = moves.ReleaseThrottle(ctx)
	} else {
		outcome.Pending = len(moves.Throttle().Rates) > 0
	}
	asked := o.verify || o.cancel
	unexplained := slices.ContainsFunc(outcome.Left, func(left admin.ThrottleLeft) bool {
		return left.Reason == admin.ThrottleChanged || left.Reason == admin.ThrottleBrokerDown
	})
	verify := s.Suggest(reassignName, []string{"--verify"}, o.path)
	switch {
	case outcome.Pending && err != nil && outcome.Record != "":
		s.Notef("Part of the throttle may still be set. To try again, run: %s", verify)
		s.Notef("If a broker that has it is gone for good, delete %s", outcome.Record)
	case outcome.Pending && err == nil:
		s.Notef("The throttle stays until the moves that need it have ended and you run: %s", verify)
	case outcome.Unchecked && asked:
		s.Notef("This user may not read configs, so a throttle that was set from elsewhere would not be seen.")
	case len(outcome.Edits) > 0 && !unexplained && err == nil:
		s.Notef("The throttle was removed.")
	}
	if asked || unexplained || len(outcome.Edits) > 0 {
		noteLeft(s, outcome.Left)
	}
	return err
}

// noteLeft names what no move needs and is still set.
func noteLeft(s *app.Session, configs []admin.ThrottleLeft) {
	const longestValue = 60
	why := map[admin.ThrottleReason]string{
		admin.ThrottleChanged:    "someone has changed it since",
		admin.ThrottleForeign:    "it cannot be traced to this plan",
		admin.ThrottleStanding:   "it was there before the move",
		admin.ThrottleBrokerDown: "the broker is down",
	}
	var digest render.Digest
	for _, left := range configs {
		value := left.Value
		if len(value) > longestValue {
			value = value[:longestValue] + "…"
		}
		if value == "" {
			value = "(not known)"
		}
		if left.Reason != admin.ThrottleInUse {
			digest.Add(left.Item.String(), left.Key+"="+value+", as "+why[left.Reason])
		}
	}
	lines := digest.Lines("configs")
	if len(lines) == 0 {
		return
	}
	s.Notef("Still set:")
	for _, line := range lines {
		s.Notef("  %s", line)
	}
	s.Notef("Unless that is meant to stay, clear it with: %s", s.Suggest(reassignName, []string{"--clear-throttles"}))
}

type clearedRow struct {
	Resource string  `json:"resource"`
	Key      string  `json:"key"`
	Old      *string `json:"old"`
	New      *string `json:"new"`
	render.Outcome
}

func planClear(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.ClearThrottles(ctx, s.Client, change.Store{})
	if plan == nil {
		return nil, err
	}
	if len(plan.Changes) == 0 {
		s.Notef("There is no throttle that no move needs.")
	}
	return &app.Write{
		Plan: plan, Ask: true, Action: "Clear " + human.Count(plan.Count(change.Planned), "throttle config"),
		Report: func() render.Report { return clearedReport(plan.Changes) },
	}, err
}

func clearedReport(changes []*change.ConfigChange) render.Report {
	var rows []clearedRow
	for _, c := range changes {
		row := clearedRow{Resource: c.Item.String(), Key: c.Key, Outcome: render.OutcomeOf(c, "cleared")}
		own := admin.OwnSource(c.Kind, c.Name)
		if c.Old != nil && c.Old.Source == own {
			row.Old = c.Old.Value
		}
		if c.New != nil && c.New.Source == own {
			row.New = c.New.Value
		}
		rows = append(rows, row)
	}
	return render.StatusReport(rows, []string{"RESOURCE", "KEY", "OLD", "NEW"}, func(r clearedRow) []render.Cell {
		return []render.Cell{
			render.Text(r.Resource), render.Text(r.Key), render.OptionalText(r.Old), render.OptionalText(r.New),
		}
	})
}
