package access

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// entityOptions say whose quotas are meant.
type entityOptions struct {
	user, client, ip entityPart
	entity           kadm.ClientQuotaEntity
}

type entityPart struct {
	name      *string
	byDefault bool
}

func (o *entityOptions) flags(more ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		app.Name(&o.user.name, "user", "a `USER`"),
		app.Bool(&o.user.byDefault, "user-defaults", "the default for users"),
		app.Name(&o.client.name, "client", "a client `ID`"),
		app.Bool(&o.client.byDefault, "client-defaults", "the default for client ids"),
		app.Name(&o.ip.name, "ip", "an `IP` address"),
		app.Bool(&o.ip.byDefault, "ip-defaults", "the default for IP addresses"),
	}, more...)
}

func (o *entityOptions) parse(app.Input) error {
	for _, part := range []struct {
		entityPart
		flag, kind string
	}{{o.user, "user", "user"}, {o.client, "client", "client-id"}, {o.ip, "ip", "ip"}} {
		switch {
		case part.name == nil && !part.byDefault:
			continue
		case part.name != nil && part.byDefault:
			return app.Usagef("give --%[1]s or --%[1]s-defaults, not both", part.flag)
		case part.kind == "ip" && len(o.entity) > 0:
			return app.Usagef("an IP address cannot be combined with a user or a client id")
		}
		o.entity = append(o.entity, kadm.ClientQuotaEntityComponent{Type: part.kind, Name: part.name})
	}
	return nil
}

// An entityRow maps each part of an entity to its name, or to nil for the default.
type entityRow map[string]*string

func entityRowOf(entity kadm.ClientQuotaEntity) entityRow {
	row := entityRow{}
	for _, part := range entity {
		row[part.Type] = part.Name
	}
	return row
}

func (e entityRow) cells() (cells []render.Cell) {
	for _, kind := range []string{"user", "client-id", "ip"} {
		if name, ok := e[kind]; ok && name == nil {
			cells = append(cells, render.Text("<default>"))
		} else {
			cells = append(cells, render.OptionalText(name))
		}
	}
	return cells
}

func describeQuotasCommand() *app.Command {
	o := new(entityOptions)
	return &app.Command{
		Name: "describe-quotas", Category: app.Access,
		Summary:  "Show the quotas of users, client ids and IP addresses",
		Examples: []string{"kroute describe-quotas", "kroute describe-quotas --user alice"},
		Flags:    o.flags(),
		Parse:    o.parse,
		Run:      o.describe,
	}
}

type quotaRow struct {
	Entity entityRow `json:"entity"`
	Key    string    `json:"key"`
	Value  float64   `json:"value"`
}

func (o *entityOptions) describe(ctx context.Context, s *app.Session) error {
	quotas, err := s.Client.DescribeClientQuotas(ctx, false, admin.QuotaFilter(o.entity))
	var rows []quotaRow
	for _, quota := range quotas {
		for _, value := range quota.Values {
			rows = append(rows, quotaRow{entityRowOf(quota.Entity), value.Key, value.Value})
		}
	}
	headers := []string{"USER", "CLIENT-ID", "IP", "QUOTA", "VALUE"}
	return s.Print(render.TableReport(rows, headers, func(r quotaRow) []render.Cell {
		return append(r.Entity.cells(), render.Text(r.Key), render.OptionalDecimal(&r.Value))
	}), err)
}

type alterQuotasOptions struct {
	entityOptions
	ops []kadm.AlterClientQuotaOp
}

func alterQuotasCommand() *app.Command {
	o := new(alterQuotasOptions)
	return &app.Command{
		Name: "alter-quotas", Category: app.Access,
		Summary: "Set or remove quotas",
		Details: `Users and client ids have producer_byte_rate, consumer_byte_rate, request_percentage and
			controller_mutation_rate. IP addresses have connection_creation_rate. A rate in bytes can have a
			unit, as in 10MB.`,
		Examples: []string{
			"kroute alter-quotas --user alice --set producer_byte_rate=1048576",
			"kroute alter-quotas --client-defaults --delete consumer_byte_rate",
		},
		Flags: o.flags(
			app.Each("set", "a quota to set, as `KEY=NUMBER`", o.set),
			app.Each("delete", "the `KEY` of a quota to remove", o.remove),
		),
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *alterQuotasOptions) set(pair string) error {
	key, number, isPair := strings.Cut(pair, "=")
	if !isPair || key == "" {
		return app.Usagef("--set takes KEY=NUMBER, not %q", pair)
	}
	value, err := change.ParseQuota(key, number)
	if err != nil {
		return err
	}
	o.ops = append(o.ops, kadm.AlterClientQuotaOp{Key: key, Value: value})
	return nil
}

func (o *alterQuotasOptions) remove(key string) error {
	o.ops = append(o.ops, kadm.AlterClientQuotaOp{Key: key, Remove: true})
	return nil
}

func (o *alterQuotasOptions) parse(in app.Input) error {
	switch err := o.entityOptions.parse(in); {
	case err != nil:
		return err
	case len(o.ops) == 0:
		return app.Usagef("give --set KEY=NUMBER or --delete KEY")
	case len(o.entity) == 0:
		return app.Usagef("say whose quota: --user, --client or --ip, or one of their -defaults")
	}
	return nil
}

func (o *alterQuotasOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.Quotas(ctx, s.Client, kadm.AlterClientQuotaEntry{Entity: o.entity, Ops: o.ops})
	if plan == nil {
		return nil, err
	}
	return &app.Write{Plan: plan, Report: func() render.Report { return quotaChangesReport(plan.Changes) }}, err
}

type quotaChangeRow struct {
	Entity entityRow `json:"entity"`
	Key    string    `json:"key"`
	Old    *float64  `json:"old"`
	New    *float64  `json:"new"`
	render.Outcome
}

func quotaChangesReport(changes []*change.QuotaChange) render.Report {
	var rows []quotaChangeRow
	for _, c := range changes {
		rows = append(rows, quotaChangeRow{entityRowOf(c.Entity), c.Key, c.Old, c.New, render.OutcomeOf(c, "changed")})
	}
	headers := []string{"USER", "CLIENT-ID", "IP", "QUOTA", "OLD", "NEW"}
	return render.StatusReport(rows, headers, func(r quotaChangeRow) []render.Cell {
		return append(r.Entity.cells(),
			render.Text(r.Key), render.OptionalDecimal(r.Old), render.OptionalDecimal(r.New))
	})
}
