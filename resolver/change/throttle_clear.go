package change

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

// ClearThrottles plans to remove every throttle config that no move in progress needs,
// whoever set it and even if it was meant to stand. A rate that the store has recorded
// goes back to the one before. The rates that are defaults for all brokers stay.
func ClearThrottles(ctx context.Context, client *admin.Client, store Store) (*Plan[*ConfigChange], error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	release, readErr := planClear(ctx, client, store)
	if readErr != nil && len(release.Edits) == 0 {
		return nil, readErr
	}
	var requests []ConfigRequest
	for _, e := range release.Edits {
		requests = append(requests, ConfigRequest{
			Kind: e.Item.Resource, Names: []string{e.Item.Name}, Edits: []kadm.AlterConfig{e.Replacement()},
			AllowUnknownKeys: true,
		})
	}
	configs, err := Configs(ctx, client, requests...)
	if configs == nil {
		return nil, err
	}
	plan, planErr := newPlan(ctx, client, clearOperation(client, store), configs.Changes)
	return plan, failuresOf(nil, readErr, err, planErr)
}

func planClear(ctx context.Context, client *admin.Client, store Store) (admin.ThrottleRelease, error) {
	record, err := store.openThrottleRecord(ctx, client)
	if err != nil {
		return admin.ThrottleRelease{}, err
	}
	defer record.unlock()
	return client.PlanThrottleClear(ctx, record.Throttle)
}

// clearOperation is that of configs, with two additions. It looks again for moves that
// have begun, and it keeps the record true to what was cleared.
func clearOperation(client *admin.Client, store Store) operation[*ConfigChange] {
	configs := configOperation(client)
	op := configs
	op.lookAgain = func(ctx context.Context, changes []*ConfigChange) error {
		release, err := planClear(ctx, client, store)
		if err != nil && len(release.Edits) == 0 {
			return err
		}
		unneeded := map[resourceKey]*string{}
		for _, e := range release.Edits {
			unneeded[resourceKey{e.Item, e.Key}] = e.Replacement().Value
		}
		for _, c := range changes {
			value, found := unneeded[resourceKey{c.Item, c.Key}]
			if !found || !equalValues(c.edit.Value, value) {
				c.stalef("a move needs %s, or it has changed", c.Key)
			}
		}
		return configs.lookAgain(ctx, changes)
	}
	op.write = func(ctx context.Context, changes []*ConfigChange) error {
		record, err := store.openThrottleRecord(ctx, client)
		if err != nil {
			return err
		}
		defer record.unlock()
		if err := configs.write(ctx, changes); err != nil {
			return err
		}
		for _, c := range changes {
			c.finish(nil)
		}
		// Left in the record, a standing rate would come back after it too had been cleared.
		release, _ := client.PlanThrottleRelease(ctx, record.Throttle, nil) // What is unread stays in Rest.
		if len(release.Edits) > 0 {
			return nil
		}
		return record.save(release.Rest)
	}
	return op
}
