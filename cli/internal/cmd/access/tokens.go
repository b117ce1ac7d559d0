package access

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// A tokenRow holds no secret. Its times are Unix milliseconds. What is not known of
// a token that is yet to be made is null.
type tokenRow struct {
	ID        *string  `json:"token_id"`
	Owner     *string  `json:"owner"`
	Requester *string  `json:"requester"`
	Renewers  []string `json:"renewers"`
	Issued    *int64   `json:"issue_timestamp"`
	Expires   *int64   `json:"expiry_timestamp"`
	Ends      *int64   `json:"max_timestamp"`
}

func tokenRowOf(t *kadm.DelegationToken) tokenRow {
	principal := func(p *kadm.Principal) string {
		if p.Name == "" {
			return ""
		}
		return p.Type + ":" + p.Name
	}
	millis := func(at time.Time) *int64 { return render.Known(at.UnixMilli()) } // The zero time is negative.
	return tokenRow{
		ID: render.NonEmpty(t.TokenID), Owner: render.NonEmpty(principal(&t.Owner)),
		Requester: render.NonEmpty(principal(&t.TokenRequesterPrincipal)),
		Renewers:  render.MapEach(t.Renewers, principal),
		Issued:    millis(t.IssueTimestamp), Expires: millis(t.ExpiryTimestamp), Ends: millis(t.MaxTimestamp),
	}
}

func tokenHeaders(more ...string) []string {
	return append([]string{"TOKEN-ID", "OWNER", "RENEWERS", "EXPIRES", "RENEWABLE-UNTIL"}, more...)
}

func (r tokenRow) cells() []render.Cell {
	return []render.Cell{
		render.OptionalText(r.ID), render.OptionalText(r.Owner), render.Text(strings.Join(r.Renewers, ",")),
		render.Instant(r.Expires), render.Instant(r.Ends),
	}
}

// principalsFlag collects principals such as User:alice.
func principalsFlag(to *[]kadm.Principal, name, usage string) cli.Flag {
	return app.Each(name, usage, func(value string) error {
		kind, who, _ := strings.Cut(value, ":")
		if kind == "" || who == "" {
			return app.Usagef("--%s needs a principal such as User:alice, not %q", name, value)
		}
		*to = append(*to, kadm.Principal{Type: kind, Name: who})
		return nil
	})
}

func periodFlag(to *time.Duration, name, usage string) cli.Flag {
	return app.Period(to, name, usage, "12h or 7d")
}

func listTokensCommand() *app.Command {
	var owners []kadm.Principal
	return &app.Command{
		Name: "list-tokens", Category: app.Access,
		Summary:  "List the delegation tokens that the user may see, without their secrets",
		Examples: []string{"kroute list-tokens --owner User:alice"},
		Flags:    []cli.Flag{principalsFlag(&owners, "owner", "only tokens that this `PRINCIPAL` owns or may renew")},
		Run: func(ctx context.Context, s *app.Session) error {
			tokens, err := s.Client.DescribeDelegationTokens(ctx, owners...)
			return s.Print(render.TableReport(render.MapEach(tokens, tokenRowOf), tokenHeaders(), tokenRow.cells), err)
		},
	}
}

type createTokenOptions struct {
	want   kadm.CreateDelegationToken
	owners []kadm.Principal
}

func createTokenCommand() *app.Command {
	o := &createTokenOptions{}
	return &app.Command{
		Name: "create-token", Category: app.Access,
		Summary: "Make a delegation token, and print its secret",
		Details: `A client logs in by SCRAM, with the token's id as the user and its HMAC as the password. No other
			command prints the HMAC. Kafka makes tokens only for a user who has logged in, and not with a token.`,
		Examples: []string{"kroute create-token --renewer User:scheduler --max-life-time 3d -o json"},
		Flags: []cli.Flag{
			principalsFlag(&o.owners, "owner", "make it for this `PRINCIPAL`, and not for the user"),
			principalsFlag(&o.want.Renewers, "renewer", "a `PRINCIPAL` who may renew and expire it, as its owner may"),
			periodFlag(&o.want.MaxLifetime, "max-life-time",
				"it cannot be renewed beyond this `DURATION`; by default the cluster's limit"),
		},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *createTokenOptions) parse(app.Input) error {
	if len(o.owners) > 1 {
		return app.Usagef("a token has one --owner")
	}
	if len(o.owners) == 1 {
		o.want.Owner = &o.owners[0]
	}
	return nil
}

type createdTokenRow struct {
	tokenRow
	// HMAC is in base64, which is how a client gives it as its password.
	HMAC *string `json:"hmac"`
	render.Outcome
}

func (o *createTokenOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := change.CreateToken(ctx, s.Client, o.want)
	if plan == nil {
		return nil, err
	}
	return &app.Write{Plan: plan, Action: "Make a token", Report: func() render.Report {
		c := plan.Changes[0]
		secret := render.NonEmpty(base64.StdEncoding.EncodeToString(c.Token.HMAC))
		rows := []createdTokenRow{{tokenRowOf(&c.Token), secret, render.OutcomeOf(c, "created")}}
		return render.StatusReport(rows, tokenHeaders("HMAC"), func(r createdTokenRow) []render.Cell {
			return append(r.cells(), render.OptionalText(r.HMAC))
		})
	}}, err
}

// expiryOptions serve the two commands that move a token's expiry.
type expiryOptions struct {
	period time.Duration
	// action is the question's verb, and done the result's.
	action, done string
	planner      func(context.Context, *admin.Client, string, time.Duration) (*change.Plan[*change.TokenChange], error)
}

func renewTokenCommand() *app.Command {
	o := &expiryOptions{action: "Renew", done: "renewed", planner: change.RenewToken}
	return &app.Command{
		Name: "renew-token", Category: app.Access, Operands: "TOKEN-ID", Asks: true,
		Summary:  "Put off the expiry of a delegation token",
		Details:  `Only its owner and its renewers may. It asks first if the token would then expire sooner.`,
		Examples: []string{"kroute renew-token 4yU5Yp3yQf2b0cKXhXa8Zw --period 12h"},
		Flags: []cli.Flag{
			periodFlag(&o.period, "period", "it expires after this `DURATION`; by default the cluster's period"),
		},
		Plan: o.plan,
	}
}

func expireTokenCommand() *app.Command {
	o := &expiryOptions{action: "Expire", done: "expired", planner: change.ExpireToken}
	return &app.Command{
		Name: "expire-token", Category: app.Access, Operands: "TOKEN-ID", Asks: true,
		Summary:  "End a delegation token",
		Details:  `Only its owner and its renewers may. Connections that are already logged in stay open.`,
		Examples: []string{"kroute expire-token 4yU5Yp3yQf2b0cKXhXa8Zw"},
		Flags:    []cli.Flag{periodFlag(&o.period, "period", "it expires after this `DURATION`; by default at once")},
		Plan:     o.plan,
	}
}

type changedTokenRow struct {
	tokenRow
	OldExpiry int64 `json:"old_expiry_timestamp"`
	render.Outcome
}

func (o *expiryOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	plan, err := o.planner(ctx, s.Client, s.Operands[0], o.period)
	if plan == nil {
		return nil, err
	}
	return &app.Write{Plan: plan, Action: o.action + " this token", Report: func() render.Report {
		c := plan.Changes[0]
		rows := []changedTokenRow{{tokenRowOf(&c.Token), c.OldExpiry.UnixMilli(), render.OutcomeOf(c, o.done)}}
		return render.StatusReport(rows, tokenHeaders(), changedTokenRow.cells)
	}}, err
}
