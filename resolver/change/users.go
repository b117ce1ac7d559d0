package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// The rounds of hashing that Kafka takes, and those that a password gets by default.
const (
	MinIterations     = 4096
	MaxIterations     = 16384
	DefaultIterations = 8192
)

// Password is a user's new SCRAM password.
type Password struct {
	User     string
	Password string
	// Mechanism, if set, is the only one to change. Otherwise every mechanism that
	// the user has is changed, so that the old password works for none of them. A
	// new user then gets SCRAM-SHA-512.
	Mechanism kadm.ScramMechanism
	// Iterations is DefaultIterations if it is 0.
	Iterations int32
}

// PasswordChange is one mechanism of one user. It does not hold the password.
type PasswordChange struct {
	Entry
	User      string
	Mechanism kadm.ScramMechanism
	// Old and New are rounds of hashing, and 0 where there is no password.
	Old, New int32
}

// Summary implements [Change].
func (c *PasswordChange) Summary() Summary {
	text := func(iterations int32) string {
		if iterations == 0 {
			return ""
		}
		return fmt.Sprint(iterations, " iterations")
	}
	return Summary{What: fmt.Sprintf("user %s: %s", c.User, c.Mechanism), Old: text(c.Old), New: text(c.New)}
}

// SetPassword plans to give a user a password.
func SetPassword(ctx context.Context, client *admin.Client, want Password) (*Plan[*PasswordChange], error) {
	iterations := cmp.Or(want.Iterations, DefaultIterations)
	if iterations < MinIterations || iterations > MaxIterations {
		return nil, resolver.Invalidf("the iterations must be from %d to %d", MinIterations, MaxIterations)
	}
	had, err := credentialsOf(ctx, client, want.User)
	if err != nil {
		return nil, err
	}
	if err := checkUserName(want.User); err != nil && len(had) == 0 {
		return nil, err
	}
	changes := passwordChanges(want.User, want.Mechanism, had, iterations)
	if len(changes) == 0 {
		changes = append(changes, &PasswordChange{
			Entry: planned(resolver.NamedItem(resolver.KindUser, want.User)),
			User:  want.User, Mechanism: cmp.Or(want.Mechanism, kadm.ScramSha512), New: iterations,
		})
	}
	return newPlan(ctx, client, passwordOperation(client, had, want.Password), changes)
}

// checkUserName refuses a principal where Kafka takes a bare name.
func checkUserName(user string) error {
	if name, isPrincipal := strings.CutPrefix(user, "User:"); isPrincipal {
		return resolver.Invalidf("only a rule takes a principal such as %s; write %s", user, name)
	}
	return nil
}

// DeletePassword plans to remove a user's password for one mechanism, or for all
// if mechanism is 0.
func DeletePassword(
	ctx context.Context, client *admin.Client, user string, mechanism kadm.ScramMechanism,
) (*Plan[*PasswordChange], error) {
	had, err := credentialsOf(ctx, client, user)
	if err != nil {
		return nil, err
	}
	changes := passwordChanges(user, mechanism, had, 0)
	if len(changes) == 0 {
		missing := resolver.Refusef(kerr.ResourceNotFound, "the user has no such password")
		return nil, resolver.NamedItem(resolver.KindUser, user).Failed(missing)
	}
	return newPlan(ctx, client, passwordOperation(client, had, ""), changes)
}

func credentialsOf(ctx context.Context, client *admin.Client, user string) ([]kadm.CredInfo, error) {
	users, err := client.DescribeUserSCRAMs(ctx, user)
	return users[user].CredInfos, resolver.Ignore(err, kerr.ResourceNotFound)
}

// passwordChanges returns a change for each password that the user has, or only
// for the one of a given mechanism.
func passwordChanges(user string, only kadm.ScramMechanism, had []kadm.CredInfo, iterations int32) []*PasswordChange {
	var changes []*PasswordChange
	for _, credential := range had {
		if only != 0 && credential.Mechanism != only {
			continue
		}
		c := &PasswordChange{
			Entry: planned(resolver.NamedItem(resolver.KindUser, user)),
			User:  user, Mechanism: credential.Mechanism, Old: credential.Iterations, New: iterations,
		}
		c.riskf(LocksOut, "clients that have the present password could no longer log in")
		changes = append(changes, c)
	}
	return changes
}

func passwordOperation(client *admin.Client, had []kadm.CredInfo, password string) operation[*PasswordChange] {
	return operation[*PasswordChange]{
		validate: needsOnCluster[*PasswordChange](client, kadm.OpAlter),
		noUndo:   "Kafka never tells a password, and an undo file holds no secret",
		// Kafka shows only mechanisms and iterations, so another password with the same ones goes unseen.
		lookAgain: func(ctx context.Context, changes []*PasswordChange) error {
			now, err := credentialsOf(ctx, client, changes[0].User)
			if err != nil || slices.Equal(now, had) {
				return err
			}
			for _, c := range changes {
				c.stalef("someone has set or removed a password of this user")
			}
			return nil
		},
		// Kafka takes one change to a user in a request.
		write: func(ctx context.Context, changes []*PasswordChange) error {
			var errs []error
			for _, c := range changes {
				err := c.write(ctx, client, password)
				c.finish(resolver.Ignore(err, admin.ErrNotVisible))
				errs = append(errs, err)
			}
			return resolver.Join(errs...)
		},
	}
}

func (c *PasswordChange) write(ctx context.Context, client *admin.Client, password string) (err error) {
	if c.New == 0 {
		_, err = client.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: c.User, Mechanism: c.Mechanism}}, nil)
		return err
	}
	upsert := kadm.UpsertSCRAM{User: c.User, Mechanism: c.Mechanism, Iterations: c.New, Password: password}
	_, err = client.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{upsert})
	return err
}
