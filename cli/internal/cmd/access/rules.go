package access

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

type ruleRow struct {
	ResourceType string `json:"resource_type"`
	Resource     string `json:"resource"`
	Pattern      string `json:"pattern"`
	Principal    string `json:"principal"`
	Host         string `json:"host"`
	Operation    string `json:"operation"`
	Permission   string `json:"permission"`
}

func ruleRowOf(rule *admin.ACL) ruleRow {
	return ruleRow{
		ResourceType: rule.Type.String(), Resource: rule.Name, Pattern: rule.Pattern.String(),
		Principal: rule.Principal, Host: rule.Host,
		Operation: admin.Operation(rule.Operation).String(), Permission: rule.Permission.String(),
	}
}

func ruleHeaders() []string {
	return []string{"TYPE", "RESOURCE", "PATTERN", "PRINCIPAL", "HOST", "OPERATION", "PERMISSION"}
}

func (r ruleRow) cells() []render.Cell {
	return []render.Cell{
		render.Text(r.ResourceType), render.Text(r.Resource), render.Text(r.Pattern), render.Text(r.Principal),
		render.Text(r.Host), render.Text(r.Operation), render.Text(r.Permission),
	}
}

type listRulesOptions struct {
	ruleOptions
	principals []string
}

func listRulesCommand() *app.Command {
	o := new(listRulesOptions)
	return &app.Command{
		Name: "list-acls", Category: app.Access,
		Summary: "List access rules",
		Details: `For a named resource it lists every rule that applies: literal, prefixed and wildcard. For a
			principal it also lists the rules for all users, User:*.`,
		Examples: []string{"kroute list-acls --topic orders", "kroute list-acls --principal User:alice"},
		Flags: append(o.resourceFlags("match"),
			app.List(&o.principals, "principal", "only the rules that apply to this `PRINCIPAL`")),
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *listRulesOptions) run(ctx context.Context, s *app.Session) error {
	rules, err := s.Client.DescribeACLs(ctx, o.set.Filters()...)
	for _, principal := range o.principals {
		// A malformed principal is a typing mistake, unless someone has stored a rule for it.
		stored := slices.ContainsFunc(rules, func(rule admin.ACL) bool { return rule.Principal == principal })
		if malformed := change.CheckPrincipal(principal); malformed != nil && !stored {
			return malformed
		}
	}
	if len(o.principals) > 0 {
		rules = slices.DeleteFunc(rules, func(rule admin.ACL) bool {
			return rule.Principal != "User:*" && !slices.Contains(o.principals, rule.Principal)
		})
	}
	return s.Print(render.TableReport(render.MapEach(rules, ruleRowOf), ruleHeaders(), ruleRow.cells), err)
}

func createRulesCommand() *app.Command {
	o := new(ruleOptions)
	return &app.Command{
		Name: "create-acls", Category: app.Access, Asks: true,
		Summary: "Add access rules",
		Details: `It adds a rule for each combination of resource, principal, host and operation. The host is * unless
			given. A rule that Kafka would store and never match is refused. It asks before it denies the cluster,
			or denies User:*.`,
		Examples: []string{
			"kroute create-acls --allow-principal User:alice --consumer --topic orders --group billing",
			"kroute create-acls --deny-principal User:bob --operation delete --topic pay " +
				"--resource-pattern-type prefixed",
		},
		Flags: o.writeFlags(),
		Parse: o.parse,
		Plan:  o.planCreate,
	}
}

func (o *ruleOptions) planCreate(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.CreateRules(ctx, s.Client, o.set)
	if plan == nil {
		return nil, err
	}
	return &app.Write{
		Plan: plan, Action: "Create " + human.Count(plan.Count(change.Planned), "access rule"),
		Report: func() render.Report { return ruleChangesReport(plan.Changes, "created") },
	}, err
}

func deleteRulesCommand() *app.Command {
	o := new(ruleOptions)
	return &app.Command{
		Name: "delete-acls", Category: app.Access, Asks: true,
		Summary: "Remove access rules",
		Details: `It needs a resource or a principal, and whatever is left out matches anything.
			It removes exactly the rules that its plan shows.`,
		Examples: []string{"kroute delete-acls --allow-principal User:alice --topic orders"},
		Flags:    o.writeFlags(),
		Parse:    o.parse,
		Plan:     o.planDelete,
	}
}

func (o *ruleOptions) planDelete(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.DeleteRules(ctx, s.Client, o.set)
	if plan == nil {
		return nil, app.Hint(err, kerr.ResourceNotFound, "list-acls shows the rules and their patterns")
	}
	return &app.Write{
		Plan: plan, Action: "Delete " + human.Count(len(plan.Changes), "access rule"),
		Report: func() render.Report { return ruleChangesReport(plan.Changes, "deleted") },
	}, err
}

type ruleChangeRow struct {
	ruleRow
	render.Outcome
}

func ruleChangesReport(changes []*change.RuleChange, done string) render.Report {
	var rows []ruleChangeRow
	for _, c := range changes {
		rows = append(rows, ruleChangeRow{ruleRowOf(&c.Rule), render.OutcomeOf(c, done)})
	}
	return render.StatusReport(rows, ruleHeaders(), ruleChangeRow.cells)
}
