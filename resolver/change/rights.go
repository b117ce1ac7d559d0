package change

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Kafka cannot validate most writes, but it tells a user what they may do. These
// checks stand in for validation. A cluster that does not tell fails none of them.

// lacks reports whether the cluster has told a user's rights, and none of them is enough.
func lacks(allowed []kadm.ACLOperation, enough ...kadm.ACLOperation) bool {
	return len(allowed) > 0 && !slices.ContainsFunc(enough, func(op kadm.ACLOperation) bool {
		return slices.Contains(allowed, op)
	})
}

// needsOnCluster returns a validate step that asks for one of some rights on the cluster.
func needsOnCluster[C Change](client *admin.Client, enough ...kadm.ACLOperation) func(context.Context, []C) error {
	return func(ctx context.Context, _ []C) error {
		allowed, _ := client.ClusterOperations(ctx)
		if lacks(allowed, enough...) {
			return resolver.Refusef(kerr.ClusterAuthorizationFailed, "this user lacks %s on the cluster", enough[0])
		}
		return nil
	}
}

// needsOnGroups returns a validate step that asks for the right that each change needs on its group.
func needsOnGroups[C Change](
	client *admin.Client, needs func(C) (group string, right kadm.ACLOperation),
) func(context.Context, []C) error {
	return func(ctx context.Context, changes []C) error {
		names := make([]string, len(changes))
		for i, c := range changes {
			names[i], _ = needs(c)
		}
		allowed, _ := client.GroupOperations(ctx, names...)
		for _, c := range changes {
			if group, right := needs(c); lacks(allowed[group], right) {
				c.Common().fail(resolver.Refusef(kerr.GroupAuthorizationFailed,
					"this user lacks %s on the group %s", right, group))
			}
		}
		return nil
	}
}
