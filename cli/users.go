package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

func userCommands() []*command {
	return []*command{{
		name: "list-users", category: categoryAccess, operands: "[USER…]",
		summary:  "List the users that have a SCRAM password",
		examples: []string{"kroute list-users"},
		run:      runListUsers,
	}, {
		name: "alter-users", category: categoryAccess, operands: "USER", effect: destroys,
		summary: "Set or remove a user's SCRAM password",
		details: `The password comes from a file, the environment or a prompt, never from an argument. Only its salted
			hash is sent. Replacing or removing a password asks first.`,
		examples: []string{"kroute alter-users alice --password-file alice.txt", "kroute alter-users alice --delete"},
		flags: []cli.Flag{
			stringFlag("mechanism", "the `MECHANISM`: SCRAM-SHA-256 or SCRAM-SHA-512; by default the second, or with --delete both"),
			intFlag("iterations", 8192, "`N` rounds of hashing, from 4096 to 16384"),
			stringFlag("password-file", "read the password from the one line of this `FILE`, or of stdin for -"),
			stringFlag("password-env", "read the password from the environment variable of this `NAME`"),
			boolFlag("delete", "remove the password"),
		},
		run: runAlterUser,
	}}
}

func runListUsers(ctx context.Context, s *session) error {
	type result struct {
		User       string `json:"user"`
		Mechanism  string `json:"mechanism"`
		Iterations int32  `json:"iterations"`
	}
	users, err := s.admin.DescribeUserSCRAMs(ctx, s.args...)
	var results []result
	for _, name := range slices.Sorted(maps.Keys(users)) {
		for _, credential := range users[name].CredInfos {
			results = append(results, result{name, credential.Mechanism.String(), credential.Iterations})
		}
	}
	return s.print(tableReport(results, []string{"USER", "MECHANISM", "ITERATIONS"}, func(r result) []cell {
		return []cell{text(r.User), text(r.Mechanism), number(r.Iterations)}
	}), err)
}

// A credentialChange gives iterations before and after; nil is no password.
type credentialChange struct {
	User      string     `json:"user"`
	Mechanism string     `json:"mechanism"`
	Old       *int32     `json:"old_iterations"`
	New       *int32     `json:"new_iterations"`
	Status    itemStatus `json:"status"`
}

func credentialReport(changes []credentialChange) report {
	return statusReport(changes, []string{"USER", "MECHANISM", "OLD-ITERATIONS", "NEW-ITERATIONS"}, func(c credentialChange) (itemStatus, []cell) {
		return c.Status, []cell{text(c.User), text(c.Mechanism), optional(c.Old), optional(c.New)}
	})
}

func runAlterUser(ctx context.Context, s *session) error {
	var mechanism kadm.ScramMechanism
	switch strings.ToUpper(s.flags.String("mechanism")) {
	case "SCRAM-SHA-256":
		mechanism = kadm.ScramSha256
	case "SCRAM-SHA-512", "":
		mechanism = kadm.ScramSha512
	default:
		return usageErrorf("--mechanism is SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	if s.flags.Bool("delete") {
		return deletePasswords(ctx, s, s.args[0], mechanism)
	}
	return setPassword(s, s.args[0], mechanism)
}

func setPassword(s *session, user string, mechanism kadm.ScramMechanism) error {
	iterations := s.flags.Int64("iterations")
	if iterations < 4096 || iterations > 16384 {
		return usageErrorf("--iterations must be from 4096 to 16384")
	}
	password, err := readPassword(s, user)
	if err != nil {
		return err
	}
	users, err := s.admin.DescribeUserSCRAMs(s.work(), user)
	if err != nil && !errors.Is(err, kerr.ResourceNotFound) {
		return err
	}
	change := credentialChange{User: user, Mechanism: mechanism.String(), New: new(int32(iterations)), Status: itemPlanned}
	question, done := "", itemStatus("created")
	for _, credential := range users[user].CredInfos {
		if credential.Mechanism == mechanism {
			change.Old, question, done = &credential.Iterations, "Replace the password of "+user+"?", "changed"
		}
	}
	return s.apply(credentialReport([]credentialChange{change}), nil, question, func(ctx context.Context) error {
		upsert := kadm.UpsertSCRAM{User: user, Mechanism: mechanism, Iterations: *change.New, Password: password}
		_, err := s.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{upsert})
		change.Status = soleStatus(err, done)
		return s.print(credentialReport([]credentialChange{change}), err)
	})
}

func deletePasswords(ctx context.Context, s *session, user string, mechanism kadm.ScramMechanism) error {
	if slices.ContainsFunc([]string{"iterations", "password-file", "password-env"}, s.flags.IsSet) {
		return usageErrorf("--delete takes no password and no --iterations")
	}
	users, err := s.admin.DescribeUserSCRAMs(ctx, user)
	if err != nil {
		return err
	}
	var changes []credentialChange
	var deletes []kadm.DeleteSCRAM
	for _, credential := range users[user].CredInfos {
		if credential.Mechanism == mechanism || !s.flags.IsSet("mechanism") {
			changes = append(changes, credentialChange{User: user, Mechanism: credential.Mechanism.String(), Old: &credential.Iterations, Status: itemPlanned})
			deletes = append(deletes, kadm.DeleteSCRAM{User: user, Mechanism: credential.Mechanism})
		}
	}
	if len(deletes) == 0 {
		return fmt.Errorf("%s has no %s password: %w", user, mechanism, kerr.ResourceNotFound)
	}
	return s.apply(credentialReport(changes), nil, "Remove the password of "+user+"?", func(ctx context.Context) error {
		errs := make([]error, len(deletes))
		for i := range deletes { // Kafka takes one change to a user in a request
			_, errs[i] = s.admin.AlterUserSCRAMs(ctx, deletes[i:i+1], nil)
			changes[i].Status = soleStatus(errs[i], "deleted")
		}
		return s.print(credentialReport(changes), errors.Join(errs...))
	})
}

func readPassword(s *session, user string) (string, error) {
	switch file, variable := s.flags.String("password-file"), s.flags.String("password-env"); {
	case file != "" && variable != "":
		return "", usageErrorf("give --password-file or --password-env, not both")
	case variable != "":
		if os.Getenv(variable) == "" {
			// The name is left out in case the password itself was given by mistake.
			return "", usageErrorf("the variable that --password-env names is not set")
		}
		return os.Getenv(variable), nil
	case file != "":
		data, err := s.readInput(file)
		if err != nil {
			return "", err
		}
		lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' || r == 0 })
		if lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" }); len(lines) != 1 || !utf8.Valid(data) {
			return "", usageErrorf("%s must hold the password on one line of UTF-8, and nothing else", file)
		}
		return lines[0], nil
	case s.dryRun():
		return "", nil
	}
	first, err := promptPassword(s, "Password for "+user)
	if err != nil {
		return "", err
	}
	again, err := promptPassword(s, "Again")
	if err == nil && (len(first) == 0 || !bytes.Equal(first, again)) {
		err = usageErrorf("the passwords are empty or differ: nothing was changed")
	}
	return string(first), err
}

func promptPassword(s *session, prompt string) ([]byte, error) {
	fd, ok := terminal(s.In)
	if !ok {
		return nil, usageErrorf("there is no terminal to ask for the password; give --password-file or --password-env")
	}
	// On Ctrl-C the read is abandoned with the echo off.
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(fd, state) }()
	fmt.Fprintf(s.Err, "%s: ", escape(prompt))
	defer fmt.Fprintln(s.Err)
	return s.waitForUser(func() ([]byte, error) { return term.ReadPassword(fd) })
}
