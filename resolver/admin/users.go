package admin

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeUserSCRAMs lists the SCRAM mechanisms of the named users, or of all.
// A named user with no password has the error kerr.ResourceNotFound.
func (c *Client) DescribeUserSCRAMs(ctx context.Context, users ...string) (kadm.DescribedUserSCRAMs, error) {
	return c.describeUsers(ctx, nameItems(resolver.KindUser, users))
}

func (c *Client) describeUsers(
	ctx context.Context, items []resolver.Item, opts ...resolver.Option,
) (kadm.DescribedUserSCRAMs, error) {
	// An empty list means all, as null does. Kafka 4.4 never answers null from a user whom it refuses.
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}}
	for _, item := range items {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: item.Name})
	}
	users := kadm.DescribedUserSCRAMs{}
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.DescribeUserSCRAMCredentialsResponse) {
		if !out.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, result := range resp.Results {
			out.record(userItem(result.User), result.ErrorCode, result.ErrorMessage)
			var credentials []kadm.CredInfo
			for _, info := range result.CredentialInfos {
				credentials = append(credentials, kadm.CredInfo{
					Mechanism: kadm.ScramMechanism(info.Mechanism), Iterations: info.Iterations,
				})
			}
			slices.SortFunc(credentials, func(a, b kadm.CredInfo) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
			users[result.User] = kadm.DescribedUserSCRAM{User: result.User, CredInfos: credentials}
		}
	}, opts...)
	for _, f := range out.failures() {
		if f.Item.Kind == resolver.KindUser {
			users[f.Item.Name] = kadm.DescribedUserSCRAM{User: f.Item.Name, Err: f.Err, ErrMessage: messageOf(f.Err)}
		}
	}
	return users, out.err()
}

func userItem(name string) resolver.Item { return resolver.NamedItem(resolver.KindUser, name) }

// AlterUserSCRAMs removes and sets passwords, and waits until the brokers list
// the new mechanisms and iterations. Kafka takes one change for each user in a
// call. Only a salted hash of a password is sent.
//
// No API shows which password is stored. So if the reply to a change of password
// is lost, its outcome stays unknown; making the same change again is safe.
func (c *Client) AlterUserSCRAMs(
	ctx context.Context, del []kadm.DeleteSCRAM, upsert []kadm.UpsertSCRAM,
) (kadm.AlteredUserSCRAMs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req, wanted, err := scramRequest(del, upsert)
	if len(wanted) == 0 {
		return nil, err
	}
	items := sortedItems(wanted)
	out := exchange(ctx, c, req, items, func(out *outcomes, resp *kmsg.AlterUserSCRAMCredentialsResponse) {
		for _, result := range resp.Results {
			out.record(userItem(result.User), result.ErrorCode, result.ErrorMessage)
		}
	})
	c.confirm(ctx, out, c.userReadBack(wanted))
	results := kadm.AlteredUserSCRAMs{}
	for _, item := range items {
		err := out.errOf(item)
		results[item.Name] = kadm.AlteredUserSCRAM{User: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return results, out.err()
}

// wantedCredentials holds the credential that each user is to have. One that is
// to be deleted has no iterations.
type wantedCredentials map[resolver.Item]kadm.CredInfo

func (w wantedCredentials) add(user string, credential kadm.CredInfo) error {
	if _, repeated := w[userItem(user)]; repeated {
		return resolver.Invalidf("nothing was sent: the user %q is given twice", user)
	}
	w[userItem(user)] = credential
	return nil
}

func scramRequest(
	del []kadm.DeleteSCRAM, upsert []kadm.UpsertSCRAM,
) (*kmsg.AlterUserSCRAMCredentialsRequest, wantedCredentials, error) {
	req := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	wanted := wantedCredentials{}
	for _, d := range del {
		if err := wanted.add(d.User, kadm.CredInfo{Mechanism: d.Mechanism}); err != nil {
			return nil, nil, err
		}
		req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{
			Name: d.User, Mechanism: int8(d.Mechanism),
		})
	}
	for _, u := range upsert {
		if err := wanted.add(u.User, kadm.CredInfo{Mechanism: u.Mechanism, Iterations: u.Iterations}); err != nil {
			return nil, nil, err
		}
		if err := saltPassword(&u); err != nil {
			return nil, nil, resolver.Invalidf("nothing was sent: the password of %q: %w", u.User, err)
		}
		req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: u.User, Mechanism: int8(u.Mechanism), Iterations: u.Iterations,
			Salt: u.Salt, SaltedPassword: u.SaltedPassword,
		})
	}
	return req, wanted, nil
}

// saltPassword fills in the salt and the salted password, unless u has them.
func saltPassword(u *kadm.UpsertSCRAM) (err error) {
	hash := sha256.New
	salted := len(u.Salt) > 0 && len(u.SaltedPassword) > 0
	switch {
	case u.Iterations < 4096 || u.Iterations > 16384:
		return errors.New("the iterations must be from 4096 to 16384")
	case salted && u.Password == "":
		return nil
	case u.Password == "" || len(u.Salt) > 0 || len(u.SaltedPassword) > 0:
		return errors.New("give either a password, or a salt and a salted password")
	case u.Mechanism == kadm.ScramSha512:
		hash = sha512.New
	case u.Mechanism != kadm.ScramSha256:
		return errors.New("the mechanism is unknown")
	}
	u.Salt = []byte(rand.Text())
	u.SaltedPassword, err = pbkdf2.Key(hash, u.Password, u.Salt, int(u.Iterations), hash().Size())
	return err
}

func (c *Client) userReadBack(wanted wantedCredentials) readBack {
	return readBack{atBroker: func(ctx context.Context, broker int32, items []resolver.Item) (visibilities, error) {
		users, _ := c.describeUsers(ctx, items, resolver.ToBroker(broker)) // Each user has its error.
		seen := make(visibilities, len(items))
		for _, item := range items {
			user := users[item.Name]
			if user.Err != nil && !errors.Is(user.Err, kerr.ResourceNotFound) {
				return nil, user.Err
			}
			seen[item] = credentialVisibility(user.CredInfos, wanted[item])
		}
		return seen, nil
	}}
}

func credentialVisibility(have []kadm.CredInfo, want kadm.CredInfo) visibility {
	if want.Iterations == 0 {
		sameMechanism := func(c kadm.CredInfo) bool { return c.Mechanism == want.Mechanism }
		return writtenIf(!slices.ContainsFunc(have, sameMechanism))
	}
	if slices.Contains(have, want) {
		return looksWritten // The old password may have looked the same.
	}
	return notWritten
}
