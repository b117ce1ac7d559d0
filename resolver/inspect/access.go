package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

const (
	authorizerKey    = "authorizer.class.name"
	superUsersKey    = "super.users"
	openByDefaultKey = "allow.everyone.if.no.acl.found"
)

// ErrUndecided marks a check that lacks a fact which could decide it.
var ErrUndecided = errors.New("cannot tell")

// CheckAccess says whether a principal may do something, and what decides. known holds the settings that the
// caller vouches for. The others are read from every live broker, as far as brokers show them.
//
// The result is nil if the rules could not be read. Otherwise there is an error, which matches [ErrUndecided],
// only if the answer is [diagnose.CannotTell].
func CheckAccess(
	ctx context.Context, client *admin.Client, request diagnose.AccessRequest, known diagnose.AccessSettings,
) (*diagnose.AccessCheck, error) {
	if request.Principal == "" || request.Type <= kmsg.ACLResourceTypeAny || request.Operation <= kmsg.ACLOperationAll {
		return nil, resolver.Invalidf("name a principal, a resource and one operation, such as read")
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	facts := diagnose.AccessFacts{AccessSettings: known}
	var settingsErr error
	err := steps.Parallel(ctx, func(ctx context.Context) (err error) {
		facts.Rules, err = client.DescribeACLs(ctx, request.Filter())
		facts.NoAuthorizer = errors.Is(err, kerr.SecurityDisabled)
		if slices.ContainsFunc(facts.Rules, func(rule admin.ACL) bool { return strings.Contains(rule.Host, "/") }) {
			features, err := client.DescribeFeatures(ctx)
			facts.HostRanges = diagnose.MatchesHostRanges(features)
			return err
		}
		return resolver.Ignore(err, kerr.SecurityDisabled)
	}, func(ctx context.Context) error {
		settings := []diagnose.Verdict{known.Standard, known.SuperUser, known.OpenByDefault}
		if slices.Contains(settings, diagnose.CannotTell) {
			var read diagnose.AccessSettings
			read, settingsErr = readAccessSettings(ctx, client, request.Principal)
			facts.Standard = cmp.Or(known.Standard, read.Standard)
			facts.SuperUser = cmp.Or(known.SuperUser, read.SuperUser)
			facts.OpenByDefault = cmp.Or(known.OpenByDefault, read.OpenByDefault)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	check := diagnose.CheckAccess(facts, request)
	if check.Allowed == diagnose.CannotTell {
		return &check, resolver.Join(settingsErr, resolver.Refusef(ErrUndecided, "cannot tell: %s", check.Reason))
	}
	return &check, nil
}

// readAccessSettings knows a setting only if all live brokers agree on it.
func readAccessSettings(ctx context.Context, client *admin.Client, principal string) (diagnose.AccessSettings, error) {
	live, err := fresh(client).ListBrokers(ctx)
	if err != nil {
		return diagnose.AccessSettings{}, err
	}
	// All keys are asked for, so that one that is absent is known not to be set.
	brokers, err := client.DescribeBrokerConfigs(ctx, live.NodeIDs()...)
	if err != nil {
		return diagnose.AccessSettings{}, err
	}
	return diagnose.AccessSettings{
		Standard: agreed(brokers, authorizerKey, func(class string) bool {
			return class == "org.apache.kafka.metadata.authorizer.StandardAuthorizer" ||
				class == "kafka.security.authorizer.AclAuthorizer"
		}),
		SuperUser: agreed(brokers, superUsersKey, func(users string) bool { return IsSuperUser(users, principal) }),
		OpenByDefault: agreed(brokers, openByDefaultKey, func(open string) bool {
			return strings.EqualFold(strings.TrimSpace(open), "true")
		}),
	}, nil
}

// IsSuperUser reports whether a value of super.users names the principal.
func IsSuperUser(superUsers, principal string) bool {
	names := func(user string) bool { return strings.TrimSpace(user) == principal }
	return slices.ContainsFunc(strings.Split(superUsers, ";"), names)
}

// agreed judges a setting on every broker. Kafka lists an authorizer's settings only if they are set, and
// then hides their values.
func agreed(brokers kadm.ResourceConfigs, key string, holds func(value string) bool) diagnose.Verdict {
	var verdict diagnose.Verdict
	for i, broker := range brokers {
		config, listed := admin.FindConfig(broker, key)
		own := diagnose.No
		if listed && holds(config.MaybeValue()) {
			own = diagnose.Yes
		}
		if config.Sensitive || i > 0 && own != verdict {
			return diagnose.CannotTell
		}
		verdict = own
	}
	return verdict
}
