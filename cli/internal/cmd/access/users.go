package access

import (
	"bytes"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/formats"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/change"
)

func listUsersCommand() *app.Command {
	return &app.Command{
		Name: "list-users", Category: app.Access, Operands: "[USER…]",
		Summary:  "List the users that have a SCRAM password",
		Examples: []string{"kroute list-users"},
		Run:      listUsers,
	}
}

type userRow struct {
	User       string `json:"user"`
	Mechanism  string `json:"mechanism"`
	Iterations int32  `json:"iterations"`
}

func listUsers(ctx context.Context, s *app.Session) error {
	users, err := s.Client.DescribeUserSCRAMs(ctx, s.Operands...)
	var rows []userRow
	for _, name := range slices.Sorted(maps.Keys(users)) {
		for _, credential := range users[name].CredInfos {
			rows = append(rows, userRow{name, credential.Mechanism.String(), credential.Iterations})
		}
	}
	return s.Print(render.TableReport(rows, []string{"USER", "MECHANISM", "ITERATIONS"}, func(r userRow) []render.Cell {
		return []render.Cell{render.Text(r.User), render.Text(r.Mechanism), render.Number(r.Iterations)}
	}), err)
}

type alterUsersOptions struct {
	want           change.Password
	file, variable string
	remove         bool
}

func alterUsersCommand() *app.Command {
	o := &alterUsersOptions{want: change.Password{Iterations: change.DefaultIterations}}
	return &app.Command{
		Name: "alter-users", Category: app.Access, Operands: "USER", Asks: true,
		Summary: "Set or remove a user's SCRAM password",
		Details: `The password comes from a file, the environment or a prompt, never from an argument. Only its salted
			hash is sent. Replacing or removing a password asks first.`,
		Examples: []string{"kroute alter-users alice --password-file alice.txt", "kroute alter-users alice --delete"},
		Flags: []cli.Flag{
			app.Parsed("mechanism", "only this `MECHANISM`: SCRAM-SHA-256 or SCRAM-SHA-512; "+
				"by default all that the user has, or for a new user the second", o.setMechanism),
			app.Int(&o.want.Iterations, "iterations", change.MinIterations, change.MaxIterations,
				"`N` rounds of hashing, from 4096 to 16384"),
			app.String(&o.file, "password-file",
				"read the password from the one line of this `FILE`, or of stdin for -"),
			app.String(&o.variable, "password-env", "read the password from the environment variable of this `NAME`"),
			app.Bool(&o.remove, "delete", "remove the password"),
		},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *alterUsersOptions) setMechanism(name string) error {
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		if strings.EqualFold(name, mechanism.String()) {
			o.want.Mechanism = mechanism
			return nil
		}
	}
	return app.Usagef("--mechanism is SCRAM-SHA-256 or SCRAM-SHA-512")
}

func (o *alterUsersOptions) parse(in app.Input) (err error) {
	o.want.User = in.Operands[0]
	switch {
	case o.remove && (in.Given("iterations") || o.file != "" || o.variable != ""):
		return app.Usagef("--delete takes no password and no --iterations")
	case o.file != "" && o.variable != "":
		return app.Usagef("give --password-file or --password-env, not both")
	case o.file != "":
		o.want.Password, err = app.ParseFile(in, o.file, formats.ParsePassword)
	case o.variable != "":
		o.want.Password = os.Getenv(o.variable)
		if o.want.Password == "" {
			// The name is left out in case the password itself was given by mistake.
			return app.Usagef("the variable that --password-env names is not set")
		}
	case !o.remove && !in.DryRun:
		o.want.Password, err = askPassword(in, o.want.User)
	}
	return err
}

func askPassword(in app.Input, user string) (string, error) {
	first, err := in.AskSecret("Password for " + user)
	if err != nil {
		return "", app.Hint(err, app.ErrNoTerminal, "give --password-file or --password-env")
	}
	again, err := in.AskSecret("Again")
	if err == nil && (len(first) == 0 || !bytes.Equal(first, again)) {
		err = app.Usagef("the passwords are empty or differ: nothing was changed")
	}
	return string(first), err
}

func (o *alterUsersOptions) plan(ctx context.Context, s *app.Session) (*app.Write, error) {
	var plan *change.Plan[*change.PasswordChange]
	var err error
	verb := "Replace"
	if o.remove {
		verb = "Remove"
		plan, err = change.DeletePassword(ctx, s.Client, o.want.User, o.want.Mechanism)
	} else {
		plan, err = change.SetPassword(ctx, s.Client, o.want)
	}
	if plan == nil {
		return nil, err
	}
	return &app.Write{
		Plan: plan, Action: verb + " the password of " + o.want.User,
		Report: func() render.Report { return passwordChangesReport(plan.Changes) },
	}, err
}

// A passwordChangeRow has null iterations where there is no password.
type passwordChangeRow struct {
	User      string `json:"user"`
	Mechanism string `json:"mechanism"`
	Old       *int32 `json:"old_iterations"`
	New       *int32 `json:"new_iterations"`
	render.Outcome
}

func passwordChangesReport(changes []*change.PasswordChange) render.Report {
	var rows []passwordChangeRow
	for _, c := range changes {
		row := passwordChangeRow{User: c.User, Mechanism: c.Mechanism.String(), Old: &c.Old, New: &c.New}
		done := "changed"
		if c.Old == 0 {
			row.Old = nil
			done = "created"
		} else if c.New == 0 {
			row.New = nil
			done = "deleted"
		}
		row.Outcome = render.OutcomeOf(c, done)
		rows = append(rows, row)
	}
	headers := []string{"USER", "MECHANISM", "OLD-ITERATIONS", "NEW-ITERATIONS"}
	return render.StatusReport(rows, headers, func(r passwordChangeRow) []render.Cell {
		return []render.Cell{
			render.Text(r.User), render.Text(r.Mechanism), render.Optional(r.Old), render.Optional(r.New),
		}
	})
}
