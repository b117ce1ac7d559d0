package topics

import (
	"context"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/clientconfig"
	"github.com/kroute/kroute/resolver/human"
)

type alterConfigsOptions struct {
	resourceOptions
	pattern                     *regexp.Regexp
	sets, appends, subtractions map[string]string
	deletions                   []string
	path                        string
	request                     change.ConfigRequest
}

func alterConfigsCommand() *app.Command {
	o := new(alterConfigsOptions)
	return &app.Command{
		Name: "alter-configs", Category: app.Configs, Asks: true, Internal: true,
		Summary: "Change some configs, and leave the rest as they are",
		Details: "It shows each old and new value, and waits until the brokers show the change. A deleted config " +
			"falls back to the value that it inherits. It asks first if records or redundancy could be lost, " +
			"as with less retention or another cleanup.policy.\n\n" +
			"A key that counts time takes values such as 7d or 1h30m, and one that counts bytes 50GiB. A " +
			"password or key must come from --add-config-file, as an argument is visible to other users. " +
			"--dry-run has the cluster check the values, unless --read-only is given too.",
		Examples: []string{
			"kroute alter-configs --topic orders --set retention.ms=30d --delete segment.ms",
			"kroute alter-configs --broker-logger 1 --set kafka.server.ReplicaManager=DEBUG",
		},
		Flags: o.flags(
			app.WholeTopicPattern(&o.pattern),
			app.KeyValues(&o.sets, "set", "set a config, as `KEY=VALUE`"),
			app.List(&o.deletions, "delete", "remove the resource's own value of `KEY`"),
			app.KeyValues(&o.appends, "append", "add to a list, as `KEY=VALUE`"),
			app.KeyValues(&o.subtractions, "subtract", "take from a list, as `KEY=VALUE`"),
			app.String(&o.path, "add-config-file", "set every config in a properties `FILE`"),
			app.Bool(&o.request.AllowUnknownKeys, "allow-unknown-key",
				"set a plug-in's key although it looks like a mistyped one of Kafka's"),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *alterConfigsOptions) parse(in app.Input) error {
	switch scopes := o.scopes(); {
	case len(scopes) == 1 && o.pattern == nil:
		o.request.Kind = scopes[0].Kind
		o.request.Names = scopes[0].Names
	case len(scopes) == 0 && o.pattern != nil:
		o.request.Kind = kadm.ConfigResourceTopic
	default:
		return app.Usagef("name resources of one kind, with --topic, --pattern, --broker, --broker-defaults, " +
			"--broker-logger, --group or --client-metrics")
	}
	byOp := map[kadm.IncrementalOp]map[string]string{
		kadm.SetConfig: o.sets, kadm.AppendConfig: o.appends, kadm.SubtractConfig: o.subtractions,
	}
	for op, pairs := range byOp {
		for key, value := range pairs {
			if admin.IsSecretConfig(key) {
				return app.Usagef("%s is a secret, and other users can see arguments; "+
					"put it in a file for --add-config-file", key)
			}
			o.add(op, key, &value)
		}
	}
	for _, key := range o.deletions {
		o.add(kadm.DeleteConfig, key, nil)
	}
	if o.path != "" {
		return o.readFile(in)
	}
	if len(o.request.Edits) == 0 {
		return app.Usagef("nothing to change: give --set, --delete, --append, --subtract or --add-config-file")
	}
	return nil
}

func (o *alterConfigsOptions) add(op kadm.IncrementalOp, key string, value *string) {
	o.request.Edits = append(o.request.Edits, kadm.AlterConfig{Op: op, Name: key, Value: value})
}

func (o *alterConfigsOptions) readFile(in app.Input) error {
	data, err := in.ReadFile(o.path)
	if err != nil {
		return err
	}
	entries, err := clientconfig.ParseProperties(o.path, data)
	if err != nil {
		return app.Usagef("%w", err)
	}
	if len(entries) == 0 {
		return app.Usagef("%s:1: the file holds no config", o.path)
	}
	lines := map[string]int{}
	for _, e := range entries {
		// A line that is no KEY=VALUE may be part of a secret, so it is not shown.
		if e.Value == "" {
			return app.Usagef("%s:%d: not a config with a value; write KEY=VALUE", o.path, e.Line)
		}
		if first, twice := lines[e.Key]; twice {
			return app.Usagef("%s:%d: %s is given twice, first on line %d", o.path, e.Line, e.Key, first)
		}
		lines[e.Key] = e.Line
		o.add(kadm.SetConfig, e.Key, &e.Value)
	}
	return nil
}

func (o *alterConfigsOptions) plan(ctx context.Context, s *app.Session) (_ *app.Write, err error) {
	if o.pattern != nil {
		if o.request.Names, err = change.MatchTopics(ctx, s.Client, o.pattern); err != nil {
			return nil, err
		}
	}
	plan, err := change.Configs(ctx, s.Client, o.request)
	if plan == nil {
		return nil, app.Hint(err, change.ErrUnknownKey, "if it is a plug-in's, add --allow-unknown-key")
	}
	noted := map[string]bool{}
	for _, c := range plan.Changes {
		if c.UnknownKey && !noted[c.Key] {
			noted[c.Key] = true
			s.Notef("No broker lists a config named %s, so only a plug-in can act on it.", c.Key)
		}
	}
	action := fmt.Sprintf("Change %s of %s",
		human.Count(plan.Count(change.Planned), "config"), human.Count(plannedItems(plan), "resource"))
	return &app.Write{
		Plan: plan, Action: action,
		Report: func() render.Report { return configChangesReport(plan.Changes) },
	}, err
}

// A configChangeRow is one key of one resource. A value is null where there is
// none, or it is not known.
type configChangeRow struct {
	resourceRow
	Key string    `json:"key"`
	Old *valueRow `json:"old"`
	New *valueRow `json:"new"`
	render.Outcome
}

func configChangesReport(changes []*change.ConfigChange) render.Report {
	var rows []configChangeRow
	for _, c := range changes {
		rows = append(rows, configChangeRow{
			resourceRowOf(c.Kind, c.Name), c.Key, valueRowOf(c.Old), valueRowOf(c.New), render.OutcomeOf(c, "changed"),
		})
	}
	headers := []string{"TYPE", "NAME", "KEY", "OLD", "NEW", "SOURCE"}
	return render.StatusReport(rows, headers, func(r configChangeRow) []render.Cell {
		source := render.Unknown()
		if r.New != nil {
			source = render.Text(r.New.Source)
		}
		return []render.Cell{
			render.Text(r.Type), render.Text(r.Name), render.Text(r.Key), r.Old.cell(), r.New.cell(), source,
		}
	})
}
