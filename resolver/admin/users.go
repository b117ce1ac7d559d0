package admin

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// DescribeUserSCRAMs lists the SCRAM mechanisms of the named users, or of all.
// A named user with no password has the error kerr.ResourceNotFound.
func (c *Client) DescribeUserSCRAMs(ctx context.Context, users ...string) (kadm.DescribedUserSCRAMs, error) {
	described, l := c.describeUsers(ctx, nameItems(resolver.KindUser, users))
	return described, l.err()
}

func (c *Client) describeUsers(ctx context.Context, items []resolver.Item, opts ...resolver.Option) (kadm.DescribedUserSCRAMs, *outcomes) {
	// An empty list means all, as null does. Kafka 4.4 never answers null from a user whom it refuses.
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}}
	for _, item := range items {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: item.Name})
	}
	users := kadm.DescribedUserSCRAMs{}
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.DescribeUserSCRAMCredentialsResponse) {
		if !l.recordAll(resp.ErrorCode, resp.ErrorMessage) {
			return
		}
		for _, result := range resp.Results {
			l.record(resolver.NamedItem(resolver.KindUser, result.User), result.ErrorCode, result.ErrorMessage)
			user := kadm.DescribedUserSCRAM{User: result.User}
			for _, info := range result.CredentialInfos {
				user.CredInfos = append(user.CredInfos, kadm.CredInfo{Mechanism: kadm.ScramMechanism(info.Mechanism), Iterations: info.Iterations})
			}
			slices.SortFunc(user.CredInfos, func(a, b kadm.CredInfo) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
			users[result.User] = user
		}
	}, opts...)
	for _, failure := range l.failures() {
		if name := failure.Item.Name; name != "" {
			users[name] = kadm.DescribedUserSCRAM{User: name, Err: failure.Err, ErrMessage: messageOf(failure.Err)}
		}
	}
	return users, l
}

// AlterUserSCRAMs removes and sets passwords, and waits until the brokers list
// the new mechanisms and iterations. Kafka takes one change for each user in a
// call. Only a salted hash of a password is sent.
//
// No API shows which password is stored. So if the reply to a change of password
// is lost, its outcome stays unknown; making the same change again is safe.
func (c *Client) AlterUserSCRAMs(ctx context.Context, del []kadm.DeleteSCRAM, upsert []kadm.UpsertSCRAM) (kadm.AlteredUserSCRAMs, error) {
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	req, wanted, err := scramRequest(del, upsert)
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	items := slices.SortedFunc(maps.Keys(wanted), resolver.Item.Compare)
	l := exchange(ctx, c, req, items, func(l *outcomes, resp *kmsg.AlterUserSCRAMCredentialsResponse) {
		for _, result := range resp.Results {
			l.record(resolver.NamedItem(resolver.KindUser, result.User), result.ErrorCode, result.ErrorMessage)
		}
	})
	l.items = slices.DeleteFunc(slices.Clone(items), func(item resolver.Item) bool {
		return wanted[item].Iterations > 0 && isUnknown(l.errOf(item)) // not to be read back
	})
	c.settle(ctx, l, c.userProbe(wanted))
	results := kadm.AlteredUserSCRAMs{}
	for _, item := range items {
		err := l.errOf(item)
		results[item.Name] = kadm.AlteredUserSCRAM{User: item.Name, Err: err, ErrMessage: messageOf(err)}
	}
	return results, l.err()
}

// scramRequest also returns each user's credential afterwards, with no iterations for a delete.
func scramRequest(del []kadm.DeleteSCRAM, upsert []kadm.UpsertSCRAM) (*kmsg.AlterUserSCRAMCredentialsRequest, map[resolver.Item]kadm.CredInfo, error) {
	req := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	wanted := map[resolver.Item]kadm.CredInfo{}
	var failed []*resolver.ItemError
	add := func(user string, credential kadm.CredInfo, err error) {
		item := resolver.NamedItem(resolver.KindUser, user)
		if _, repeated := wanted[item]; repeated {
			err = errors.New("the user is given twice")
		}
		if wanted[item] = credential; err != nil {
			failed = append(failed, item.Failed(fmt.Errorf("%w, so nothing was sent: %w", err, kerr.InvalidRequest)))
		}
	}
	for _, d := range del {
		add(d.User, kadm.CredInfo{Mechanism: d.Mechanism}, nil)
		req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: d.User, Mechanism: int8(d.Mechanism)})
	}
	for _, u := range upsert {
		err := saltPassword(&u)
		add(u.User, kadm.CredInfo{Mechanism: u.Mechanism, Iterations: u.Iterations}, err)
		req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: u.User, Mechanism: int8(u.Mechanism), Iterations: u.Iterations, Salt: u.Salt, SaltedPassword: u.SaltedPassword,
		})
	}
	return req, wanted, resolver.Partial(failed)
}

func saltPassword(u *kadm.UpsertSCRAM) (err error) {
	hash := sha256.New
	switch salted := len(u.Salt) > 0 && len(u.SaltedPassword) > 0; {
	case u.Iterations < 4096 || u.Iterations > 16384:
		return errors.New("the iterations must be from 4096 to 16384")
	case salted && u.Password == "":
		return nil
	case u.Password == "" || len(u.Salt)+len(u.SaltedPassword) > 0:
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

func (c *Client) userProbe(wanted map[resolver.Item]kadm.CredInfo) probe {
	return func(ctx context.Context, broker int32, items []resolver.Item) (map[resolver.Item]bool, error) {
		users, _ := c.describeUsers(ctx, items, resolver.ToBroker(broker))
		shown := map[resolver.Item]bool{}
		for _, item := range items {
			user, current := users[item.Name], kadm.CredInfo{Mechanism: wanted[item].Mechanism}
			if user.Err != nil && !errors.Is(user.Err, kerr.ResourceNotFound) {
				return nil, user.Err
			}
			if i := slices.IndexFunc(user.CredInfos, func(c kadm.CredInfo) bool { return c.Mechanism == current.Mechanism }); i >= 0 {
				current = user.CredInfos[i]
			}
			shown[item] = current == wanted[item]
		}
		return shown, nil
	}
}
