package oncall

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/inspect"
)

type checkStopOptions struct {
	inspect.StopOptions
	waitOptions
	nodes []int32
}

func checkStopCommand() *app.Command {
	o := new(checkStopOptions)
	return &app.Command{
		Name: "check-stop", Category: app.Balance, Operands: "BROKER…",
		Summary: "Say whether brokers or controllers can be stopped now",
		Details: "It lists the partitions that would go offline or under min ISR and the coordinators that would " +
			"move, and checks the KRaft quorum if one of the nodes is a voter. It also says what is wrong already, " +
			"and what would be left with one copy. " +
			"It exits with 0 if stopping them together is safe, 1 if it is not, and 3 if it could not tell.",
		Examples: []string{
			"kroute check-stop 2 --lab",
			"kroute check-stop 1 2 --lab",
			"kroute check-stop 2 --wait --wait-timeout 30m --ignore-topic scratch",
		},
		Flags: append(o.flags("stopping is safe"),
			app.List(&o.IgnoreTopics, "ignore-topic", "accept that this `TOPIC` goes offline or under min ISR")),
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *checkStopOptions) parse(in app.Input) (err error) {
	list := strings.Join(in.Operands, ",")
	if o.nodes, err = app.ParseIDs(list, ","); err != nil {
		return app.Usagef("a broker is named by its id, a number from 0 up, not %q", list)
	}
	return o.check(in)
}

func (o *checkStopOptions) run(ctx context.Context, s *app.Session) error {
	look := func(ctx context.Context) (*diagnose.StopCheck, error) {
		return inspect.CheckStop(ctx, s.Client, o.StopOptions, o.nodes...)
	}
	return runGate(ctx, s, o.waitOptions, gate[diagnose.StopCheck]{look: look, judge: judgeStop, print: printStop})
}

func judgeStop(check *diagnose.StopCheck, gaps error) (verdict diagnose.Verdict, awaited string) {
	if check.Safe != diagnose.No && gaps != nil {
		return check.Safe, gaps.Error()
	}
	// The evidence names the topics, so that one which can never be safe is soon noticed.
	var reasons []string
	for _, f := range check.Findings {
		reasons = append(reasons, fmt.Sprintf("%s (%s)", f.Cause, strings.Join(f.Evidence, "; ")))
	}
	return check.Safe, cmp.Or(strings.Join(reasons, ", "), causesOf(check.Warnings))
}

func printStop(s *app.Session, check *diagnose.StopCheck, err error) error {
	if check == nil {
		return err
	}
	if check.Safe == diagnose.No {
		err = resolver.Join(err, app.Verdictf("not safe to stop %s now", check.Subject))
	}
	return s.Print(render.NewReport([]*diagnose.StopCheck{check}, func(p *render.Page) {
		if p.TSV {
			listEffects(p, check)
			return
		}
		drawCoordinatorMoves(p, check.Coordinators)
		s.DrawFindings(p, check.Findings)
		if len(check.Warnings) > 0 {
			p.Gap()
			p.Linef(render.Warn, "Before you stop %s, know this too:", check.Subject)
			s.DrawFindings(p, check.Warnings)
		}
		drawStopVerdict(p, check)
	}), err)
}

func drawCoordinatorMoves(p *render.Page, moves []diagnose.CoordinatorMove) {
	type route struct {
		topic    string
		from, to int32
	}
	var routes []route
	partitions, groups := map[route]int{}, map[route][]string{}
	for _, move := range moves {
		r := route{move.Topic, move.Leader, move.NewLeader}
		if partitions[r] == 0 {
			routes = append(routes, r)
		}
		partitions[r]++
		groups[r] = append(groups[r], move.Groups...)
	}
	p.Table("COORDINATORS THAT MOVE", "PARTITIONS", "FROM", "TO", "GROUPS")
	for _, r := range routes {
		const most = 3
		names := slices.Sorted(slices.Values(groups[r]))
		if len(names) > most {
			names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
		}
		p.Row(render.Text(r.topic), render.Number(partitions[r]), render.Number(r.from), render.Count(r.to),
			render.Text(strings.Join(names, ", ")))
	}
}

func drawStopVerdict(p *render.Page, check *diagnose.StopCheck) {
	var text string
	tone := render.Warn
	switch check.Safe {
	case diagnose.No:
		return
	case diagnose.CannotTell:
		text = fmt.Sprintf("Cannot tell whether it is safe to stop %s: some facts could not be read.", check.Subject)
	default:
		nothing := "nothing"
		if len(check.Ignored) > 0 {
			nothing = "nothing but ignored topics"
		}
		text = fmt.Sprintf("Safe to stop %s: %s goes offline or under min ISR; %s would move.",
			check.Subject, nothing, human.Count(check.Elections, "leader"))
		if len(check.Warnings) == 0 {
			tone = render.Good
		} else {
			text += " But see above: " + causesOf(check.Warnings) + "."
		}
	}
	p.Gap()
	p.Paragraph(tone, "", "", text)
}

// listEffects gives a row for each affected partition, where the table for people sums them up.
func listEffects(p *render.Page, check *diagnose.StopCheck) {
	p.Table("EFFECT", "TOPIC", "PARTITION", "LEADER", "NEW LEADER", "ISR")
	row := func(effect string, e diagnose.StopEffect) {
		p.Row(render.Text(effect), render.Text(e.Topic), render.Number(e.Partition), render.Number(e.Leader),
			render.Count(e.NewLeader), render.Numbers(e.ISR))
	}
	for _, e := range check.Offline {
		row("offline", e)
	}
	for _, e := range check.UnderMinISR {
		row("under-min-isr", e)
	}
	for _, e := range check.OneCopy {
		row("one-copy", e)
	}
	for _, e := range check.Ignored {
		row("ignored", e)
	}
	for _, move := range check.Coordinators {
		row("coordinator-moves", move.StopEffect)
	}
}
