package undo

import (
	"context"
	"regexp"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/resolver/spec"
)

// SpecCommands returns the commands that keep a cluster as YAML files say.
func SpecCommands() []*app.Command {
	return []*app.Command{exportSpecCommand(), checkSpecCommand(), applySpecCommand()}
}

type exportOptions struct{ pattern *regexp.Regexp }

func exportSpecCommand() *app.Command {
	o := new(exportOptions)
	return &app.Command{
		Name: "export-spec", Category: app.Changes,
		Summary: "Write topics, their own configs, rules and quotas as YAML",
		Details: "It leaves out Kafka's own topics, secrets and throttles. What cannot be read is left out too, " +
			"with an error. With -o json, the one result has the text as its yaml.",
		Examples: []string{"kroute export-spec > cluster.yaml", "kroute export-spec --pattern '^billing[.]'"},
		Flags: []cli.Flag{
			app.Pattern(&o.pattern, "only the topics in whose name this `REGEXP` finds a match, and their rules"),
		},
		Run: o.run,
	}
}

type exportedSpec struct {
	YAML string `json:"yaml"`
}

func (o *exportOptions) run(ctx context.Context, s *app.Session) error {
	exported, err := change.ExportSpec(ctx, s.Client, o.pattern)
	if err != nil && len(exported.Topics)+len(exported.Access)+len(exported.Quotas) == 0 {
		return err
	}
	text, formatErr := spec.Format(exported)
	if formatErr != nil {
		return formatErr
	}
	return s.Print(render.NewReport([]exportedSpec{{string(text)}}, render.RawText(text)), err)
}

type specOptions struct{ spec change.Spec }

func (o *specOptions) parse(in app.Input) (err error) {
	files := make([]spec.File, len(in.Operands))
	for i, path := range in.Operands {
		files[i].Name = path
		if files[i].Text, err = in.ReadFile(path); err != nil {
			return err
		}
	}
	o.spec, err = spec.Parse(files...)
	return err
}

// planSpec also says how to plan what a spec does not change.
func (o *specOptions) planSpec(ctx context.Context, s *app.Session) (*change.Plan[change.Change], error) {
	plan, err := change.FromSpec(ctx, s.Client, o.spec)
	if plan == nil {
		return nil, err
	}
	for _, c := range plan.Changes {
		if drift, ok := c.(*change.ShapeDrift); ok && !drift.Next.IsZero() {
			next := s.Suggest(drift.Next.Command, drift.Next.Flags, drift.Next.Operands...)
			s.Notef("To plan %s for %s: %s", drift.New, drift.Topic, next)
		}
	}
	return plan, err
}

func checkSpecCommand() *app.Command {
	o := new(specOptions)
	return &app.Command{
		Name: "check-spec", Category: app.Changes, Operands: "FILE…",
		Summary: "Show where the cluster differs from specs",
		Details: "It exits 1 if anything differs, and otherwise 3 if something could not be read. A row's status is " +
			"planned if apply-spec would mend it, and failed if it would not.",
		Examples: []string{"kroute check-spec cluster.yaml"},
		Parse:    o.parse,
		Run:      o.check,
	}
}

func (o *specOptions) check(ctx context.Context, s *app.Session) error {
	plan, err := o.planSpec(ctx, s)
	if plan == nil {
		return err
	}
	err = resolver.Ignore(err, change.ErrNotBySpec)
	if len(plan.Changes) > 0 {
		err = resolver.Join(err, app.Verdictf("%s from the spec", human.Count(len(plan.Changes), "difference")))
	} else if err == nil {
		s.Notef("The cluster is as the spec says.")
	}
	drift := report(plan.Changes, "")
	drift.Answered = 1 // Exit code 1 is for drift.
	return s.Print(drift, err)
}

func applySpecCommand() *app.Command {
	o := new(specOptions)
	return &app.Command{
		Name: "apply-spec", Category: app.Changes, Operands: "FILE…", Asks: true, Internal: true,
		Summary: "Make the cluster as specs say",
		Details: "A topic's configs, a resource's rules and an entity's quotas become exactly those given. It never " +
			"deletes a topic, and touches nothing that the files do not name. It asks if a change has a risk. " +
			"Another replication factor is an error, which comes with the command that plans it.",
		Examples: []string{"kroute apply-spec topics.yaml access.yaml --dry-run", "kroute apply-spec cluster.yaml"},
		Parse:    o.parse,
		Plan:     o.apply,
	}
}

func (o *specOptions) apply(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := o.planSpec(ctx, s)
	if plan == nil {
		return nil, err
	}
	// A value that only the controller can judge would otherwise fail after the rest is written.
	if !s.DryRun {
		if refused := plan.Validate(ctx); refused != nil {
			return nil, refused
		}
	}
	if len(plan.Changes) == 0 && err == nil {
		s.Notef("The cluster is as the spec says.")
	}
	return &app.Write{
		Plan: plan, Action: "Make " + human.Count(plan.Count(change.Planned), "change"),
		Report: func() render.Report { return report(plan.Changes, "applied") },
	}, err
}
