package access

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

type checkOptions struct {
	request           diagnose.AccessRequest
	known             diagnose.AccessSettings
	cluster, standard bool
	superUsers        string
}

func checkAccessCommand() *app.Command {
	o := new(checkOptions)
	resource := func(kind kmsg.ACLResourceType, name, usage string) cli.Flag {
		return app.Parsed(name, usage, func(value string) error {
			o.request.Type, o.request.Name = kind, value
			return nil
		})
	}
	return &app.Command{
		Name: "check-access", Category: app.Access, Operands: "PRINCIPAL",
		Summary: "Say whether a principal may do something, and which rule decides",
		Details: `It exits with 0 if that is allowed, 1 if it is denied, and 3 if it cannot tell. Brokers hide who
			the super users are, and whether a resource with no rule is open. Where that could decide, it cannot
			tell, unless the flags say what the brokers' files do.`,
		Examples: []string{
			"kroute check-access User:alice --operation read --topic orders",
			"kroute check-access User:alice --operation read --group billing --host 10.0.0.7 --super-users User:admin",
		},
		Flags: []cli.Flag{
			app.Parsed("operation", "one `OPERATION`, such as read, write or describe", func(name string) (err error) {
				o.request.Operation, err = parseOperation(name)
				return err
			}),
			resource(kmsg.ACLResourceTypeTopic, "topic", "on this `TOPIC`"),
			resource(kmsg.ACLResourceTypeGroup, "group", "on this `GROUP`"),
			resource(kmsg.ACLResourceTypeTransactionalId, "transactional-id", "on this transactional `ID`"),
			app.Bool(&o.cluster, "cluster", "on the cluster itself"),
			app.Parsed("host", "from this `IP` address; by default the answer must hold for every host", o.parseHost),
			app.String(&o.superUsers, "super-users", "the brokers' super.users: `PRINCIPALS` with ; between, or none"),
			app.Parsed("open-by-default", "the brokers' allow.everyone.if.no.acl.found, a `BOOLEAN`", o.parseOpen),
			app.Bool(&o.standard, "standard-authorizer", "take the authorizer to decide as Kafka's own does"),
		},
		Parse: o.parse,
		Run:   o.run,
	}
}

func (o *checkOptions) parseHost(value string) (err error) {
	if o.request.Host, err = netip.ParseAddr(value); err != nil {
		return app.Usagef("--host needs one IP address, not %q", value)
	}
	return nil
}

func (o *checkOptions) parseOpen(value string) error {
	open, err := strconv.ParseBool(value)
	if err != nil {
		return app.Usagef("--open-by-default is true or false, not %q", value)
	}
	o.known.OpenByDefault = verdictOf(open)
	return nil
}

func verdictOf(yes bool) diagnose.Verdict {
	if yes {
		return diagnose.Yes
	}
	return diagnose.No
}

func (o *checkOptions) parse(in app.Input) error {
	if app.CountTrue(in.Given("topic"), in.Given("group"), in.Given("transactional-id"), o.cluster) != 1 {
		return app.Usagef("give one of --topic, --group, --transactional-id and --cluster")
	}
	if o.cluster {
		o.request.Type, o.request.Name = kmsg.ACLResourceTypeCluster, clusterName
	}
	if o.standard {
		o.known.Standard = diagnose.Yes
	}
	o.request.Principal = in.Operands[0]
	if o.superUsers != "" {
		o.known.SuperUser = verdictOf(inspect.IsSuperUser(o.superUsers, o.request.Principal))
	}
	for user := range strings.SplitSeq(o.superUsers, ";") {
		if user = strings.TrimSpace(user); user != "" && o.superUsers != "none" {
			if err := change.CheckPrincipal(user); err != nil {
				return err
			}
		}
	}
	return change.CheckPrincipal(o.request.Principal)
}

type accessRow struct {
	Principal    string                `json:"principal"`
	Operation    string                `json:"operation"`
	ResourceType string                `json:"resource_type"`
	Resource     string                `json:"resource"`
	Allowed      diagnose.Verdict      `json:"allowed"`
	Reason       diagnose.AccessReason `json:"reason"`
	ByRules      diagnose.Verdict      `json:"allowed_by_rules"`
	Rules        []ruleRow             `json:"rules"`
}

func (o *checkOptions) run(ctx context.Context, s *app.Session) error {
	check, err := inspect.CheckAccess(ctx, s.Client, o.request, o.known)
	if check == nil {
		return err
	}
	if check.Allowed == diagnose.No {
		err = app.Verdictf("denied: %s", check.Reason)
	}
	row := accessRow{
		o.request.Principal, admin.Operation(o.request.Operation).String(), o.request.Type.String(), o.request.Name,
		check.Allowed, check.Reason, check.ByRules, render.MapEach(check.Rules, ruleRowOf),
	}
	return s.Print(render.NewReport([]accessRow{row}, row.draw), err)
}

func (r accessRow) draw(p *render.Page) {
	p.Table("PRINCIPAL", "OPERATION", "TYPE", "RESOURCE", "ALLOWED", "REASON")
	p.Row(render.Text(r.Principal), render.Text(r.Operation), render.Text(r.ResourceType), render.Text(r.Resource),
		render.Text(r.Allowed.String()), render.Text(r.Reason))
	if p.TSV {
		return
	}
	p.Gap()
	p.Paragraph(render.Plain, "", "", r.explanation())
	if len(r.Rules) > 0 {
		p.Gap()
		p.Table(ruleHeaders()...)
	}
	for _, rule := range r.Rules {
		p.Row(rule.cells()...)
	}
}

func (r accessRow) explanation() string {
	return map[diagnose.AccessReason]string{
		diagnose.AccessNoAuthorizer:  "The cluster has no authorizer, so everyone may do everything.",
		diagnose.AccessSuperUser:     "A super user may do everything, whatever the rules say.",
		diagnose.AccessAllowRule:     "This rule allows it, and none denies it.",
		diagnose.AccessOpenByDefault: "The resource has no rule, and such a resource is open to all.",
		diagnose.AccessDenyRule:      "This rule denies it, and a denial beats any rule that allows.",
		diagnose.AccessNoAllowRule:   "No rule allows it.",
		diagnose.AccessDependsOnHost: "The rules allow it from some hosts only. Name one with --host.",
		diagnose.AccessDefaultUnknown: "The resource has no rule, so allow.everyone.if.no.acl.found decides, " +
			"and that could not be read. Give it with --open-by-default.",
		diagnose.AccessMaybeSuperUser: "The rules do not allow it, so only a super user may, and super.users " +
			"could not be read. Give it with --super-users.",
		diagnose.AccessMaybeOtherKind: fmt.Sprintf("The authorizer is not known to be Kafka's own. If it decides "+
			"alike, add --standard-authorizer. By the rules alone the answer is: %s.", r.ByRules),
	}[r.Reason]
}
