package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/steps"
)

func configOperation(client *admin.Client) operation[*ConfigChange] {
	client = client.With(admin.AllowInternalTopics()) // The plan has that as a risk.
	return operation[*ConfigChange]{
		validate: func(ctx context.Context, changes []*ConfigChange) error {
			return alterConfigs(ctx, client.With(admin.ValidateOnly()), changes)
		},
		lookAgain: func(ctx context.Context, changes []*ConfigChange) error {
			return lookAgainAtConfigs(ctx, client, changes)
		},
		write: func(ctx context.Context, changes []*ConfigChange) error {
			err := alterConfigs(ctx, client, changes)
			if !errors.Is(err, admin.ErrNotVisible) {
				showAsWritten(ctx, client, changes, err)
			}
			return err
		},
		remember: func(undo *undoRecords, changes []*ConfigChange) {
			for _, c := range changes {
				undo.Configs = append(undo.Configs, configRecord{
					Kind: int8(c.Kind), Name: c.Name, TopicID: admin.TopicIDText(c.topicID), Key: c.Key,
					Before: c.before, After: c.after,
				})
			}
		},
	}
}

// alterConfigs makes one call for each kind of resource, side by side.
func alterConfigs(ctx context.Context, client *admin.Client, changes []*ConfigChange) error {
	byKind := map[kadm.ConfigResourceType]admin.ConfigEdits{}
	for _, c := range changes {
		if byKind[c.Kind] == nil {
			byKind[c.Kind] = admin.ConfigEdits{}
		}
		byKind[c.Kind][c.Name] = append(byKind[c.Kind][c.Name], c.edit)
	}
	var calls []func(context.Context) error
	for kind, edits := range byKind {
		calls = append(calls, func(ctx context.Context) error {
			_, err := client.AlterConfigsEach(ctx, kind, edits)
			return err
		})
	}
	return steps.Parallel(ctx, calls...)
}

// rereadConfigs reads the resources of some changes as they are now.
func rereadConfigs(
	ctx context.Context, client *admin.Client, changes []*ConfigChange,
) (map[resolver.Item]kadm.ResourceConfig, error) {
	names := map[kadm.ConfigResourceType][]string{}
	var keys []string
	for _, c := range changes {
		names[c.Kind] = append(names[c.Kind], c.Name)
		keys = append(keys, c.Key)
	}
	keys = append(keys, expiryKeys()...)
	return readResources(ctx, client, names, keys)
}

// showAsWritten replaces the planned values with the cluster's own, where it can.
// Only then is it known how Kafka spells a value, and what is inherited.
func showAsWritten(ctx context.Context, client *admin.Client, changes []*ConfigChange, writeErr error) {
	failed := map[resolver.Item]bool{}
	for _, failure := range resolver.Failures(writeErr) {
		failed[failure.Item] = true
	}
	var written []*ConfigChange
	for _, c := range changes {
		if !failed[c.Item] && !failed[resolver.WholeRequest()] {
			written = append(written, c)
		}
	}
	ctx, cancel := steps.Share(ctx, 0.25)
	defer cancel()
	resources, _ := rereadConfigs(ctx, client, written) // The planned values are as good as true.
	for _, c := range written {
		if resource, read := resources[c.Item]; read {
			c.New = nil
			if config, listed := admin.FindConfig(resource, c.Key); listed {
				c.New = new(admin.HideSecret(config))
			}
		}
	}
}

// lookAgainAtConfigs fails all changes to a resource if one is stale, since keys
// such as cleanup.policy and retention.ms are meant together.
func lookAgainAtConfigs(ctx context.Context, client *admin.Client, changes []*ConfigChange) error {
	var identified []*ConfigChange
	for _, c := range changes {
		if c.topicID != (kadm.TopicID{}) {
			identified = append(identified, c)
		}
	}
	var topics kadm.TopicDetails
	var resources map[resolver.Item]kadm.ResourceConfig
	err := steps.Parallel(ctx,
		func(ctx context.Context) (err error) {
			resources, err = rereadConfigs(ctx, client, changes)
			return err
		},
		func(ctx context.Context) error {
			topics = topicsOf(ctx, client, identified)
			return nil
		})

	failed := resolver.Failures(err)
	for _, c := range changes {
		resource, read := resources[c.Item]
		if !read {
			continue
		}
		stale := cmp.Or(c.checkStillAsPlanned(resource), c.checkSameExpiry(resource))
		if c.topicID != (kadm.TopicID{}) {
			stale = cmp.Or(checkSameTopic(topics[c.Name], c.topicID), stale)
		}
		if stale != nil {
			failed = append(failed, c.Item.Failed(stale))
		}
	}
	return resolver.Partial(failed)
}

func (c *ConfigChange) checkStillAsPlanned(resource kadm.ResourceConfig) error {
	config, _ := admin.FindConfig(resource, c.Key)
	now := admin.HideSecret(config)
	wasOwn := c.Old != nil && c.Old.Source == c.ownSource()
	isOwn := now.Source == c.ownSource()
	stale := isOwn != wasOwn || isOwn && !equalValues(now.Value, c.before)

	// What is inherited can differ from broker to broker, so it matters only if it brings a risk.
	if guard, guarded := guardOf(c.Kind, c.Key); guarded && len(c.Risks) == 0 && !c.isBrokerDefault() {
		s := c.shiftOn(layersOf(resource, c.Key))
		stale = stale || s.from != nil && s.to != nil && c.doesHarm(guard, s)
	}
	if !stale {
		return nil
	}
	return fmt.Errorf("%w: %s", admin.ErrStalePlan, c.nowText(&now))
}

// checkSameExpiry fails a risk whose message rested on a key that has changed
// since, such as a short retention that was harmless while the topic was compacted.
func (c *ConfigChange) checkSameExpiry(resource kadm.ResourceConfig) error {
	for _, then := range c.expiry {
		now, _ := admin.FindConfig(resource, then.Key)
		// Brokers can hand down different values, so only the topic's own are compared.
		isOwn := now.Source == c.ownSource() || then.Source == c.ownSource()
		if isOwn && now.MaybeValue() != then.MaybeValue() {
			return fmt.Errorf("%w: %s is now %s", admin.ErrStalePlan, then.Key, now.MaybeValue())
		}
	}
	return nil
}

// nowText says what a key's value is now.
func (c *ConfigChange) nowText(now *kadm.Config) string {
	if now == nil || now.Source != c.ownSource() {
		return c.Key + " is now inherited"
	}
	return c.Key + " is now " + configText(now)
}

type configRecords []configRecord

// A configRecord has a resource's own values, and null where it inherits.
type configRecord struct {
	// Kind is Kafka's number for the type of resource.
	Kind    int8    `json:"resource_type"`
	Name    string  `json:"name"`
	TopicID string  `json:"topic_id,omitempty"`
	Key     string  `json:"key"`
	Before  *string `json:"before"`
	After   *string `json:"after"`
}

func (records configRecords) plan(ctx context.Context, client *admin.Client) ([]Change, error) {
	want := make([]ConfigRequest, len(records))
	byKey := make(map[resourceKey]configRecord, len(records))
	for i, record := range records {
		kind := kadm.ConfigResourceType(record.Kind)
		edit := kadm.AlterConfig{Op: kadm.SetConfig, Name: record.Key, Value: record.Before}
		if record.Before == nil {
			edit.Op = kadm.DeleteConfig
		}
		want[i] = ConfigRequest{
			Kind: kind, Names: []string{record.Name}, Edits: []kadm.AlterConfig{edit}, AllowUnknownKeys: true,
		}
		byKey[resourceKey{resolver.ConfigItem(kind, record.Name), record.Key}] = record
	}
	plan, err := Configs(ctx, client, want...)
	if plan == nil {
		return nil, err
	}
	for _, c := range plan.Changes {
		record := byKey[resourceKey{c.Item, c.Key}]
		asLeft := equalValues(c.before, record.After) ||
			c.before != nil && record.After != nil && admin.SameConfigValue(*c.before, *record.After)
		switch id := admin.TopicIDText(c.topicID); {
		case record.TopicID != "" && id == "":
			c.changedAgainf("the topic's id cannot be read, so it may have been made again")
		case record.TopicID != "" && id != record.TopicID:
			c.changedAgainf("the topic was deleted and made again, and now has the id %s", id)
		case c.Status == Planned && !asLeft:
			c.changedAgainf("%s", c.nowText(c.Old))
		}
	}
	holdBackResources(plan.Changes)
	return changesOf(plan, failuresOf(plan.having(Failed), err))
}

// holdBackResources keeps an undo from reverting only some keys of a resource. An
// old retention.ms beside a newer cleanup.policy is a state that nobody has chosen.
func holdBackResources(changes []*ConfigChange) {
	failed := map[resolver.Item]bool{}
	for _, c := range withStatus(changes, Failed) {
		failed[c.Item] = true
	}
	for _, c := range changes {
		if failed[c.Item] && c.Status != Unchanged {
			c.abandon()
			c.Risks = nil
		}
	}
}
