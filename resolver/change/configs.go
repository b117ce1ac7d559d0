package change

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// ConfigRequest is the same edits to each of some resources.
type ConfigRequest struct {
	Kind kadm.ConfigResourceType
	// Names has a broker's id as text, and "" for the defaults of all brokers.
	Names []string
	// Edits may give durations and sizes with a unit; see [ExpandUnit]. A deletion
	// may list several keys with commas, unless the resource has a key of that very name.
	Edits []kadm.AlterConfig
	// AllowUnknownKeys sets a plug-in's key although it looks like a mistyped one of Kafka's.
	AllowUnknownKeys bool
}

// ConfigChange is one key of one resource. It shows no secret.
type ConfigChange struct {
	Entry
	Kind kadm.ConfigResourceType
	Name string
	Key  string
	// Old and New are the value in force, with its source. Each is nil where there is
	// none, or it is not known.
	Old, New *kadm.Config
	// UnknownKey is set for a key that no broker lists. Only a plug-in can act on it.
	UnknownKey bool

	edit    kadm.AlterConfig
	topicID kadm.TopicID
	// mostReplicas is the most that any partition of the topic has, or 0 if that is not known.
	mostReplicas int
	// before and after are the resource's own values, or nil where it inherits.
	before, after *string
	// expiry holds the configs on which the message of the change's risk rests.
	expiry []kadm.Config
}

// Summary implements [Change].
func (c *ConfigChange) Summary() Summary {
	text := func(config *kadm.Config) string {
		if config != nil && config.Source != c.ownSource() && configText(config) != "" {
			return configText(config) + " (inherited)"
		}
		return configText(config)
	}
	return Summary{What: c.Item.String() + ": " + c.Key, Old: text(c.Old), New: text(c.New)}
}

func configText(config *kadm.Config) string {
	switch {
	case config == nil:
		return ""
	case config.Sensitive:
		return "(hidden)"
	}
	return config.MaybeValue()
}

// Configs plans to change some configs, and leaves the others as they are. A
// resource that cannot be read has no changes, and is named in the error.
//
// The risks come from the value in force before and after, inherited or not. One
// that cannot be read is taken to be the worst.
func Configs(ctx context.Context, client *admin.Client, want ...ConfigRequest) (*Plan[*ConfigChange], error) {
	want, err := expandUnits(want)
	if err != nil {
		return nil, err
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	facts, readErr := readConfigFacts(ctx, client, want)

	var changes []*ConfigChange
	for _, request := range want {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(request.Names))) {
			some, err := facts.changesTo(ctx, resolver.ConfigItem(request.Kind, name), request)
			if err != nil {
				return nil, err
			}
			changes = append(changes, some...)
		}
	}
	if len(changes) == 0 && readErr != nil {
		return nil, readErr
	}
	slices.SortFunc(changes, compareConfigChanges)
	for i := 1; i < len(changes); i++ {
		if compareConfigChanges(changes[i-1], changes[i]) == 0 {
			return nil, resolver.Invalidf("%s is changed twice", changes[i].Key)
		}
	}
	facts.addRisks(ctx, withStatus(changes, Planned))
	plan, err := newPlan(ctx, client, configOperation(client), changes)
	return plan, resolver.Join(readErr, err)
}

// compareConfigChanges puts brokers in the order of their numbers.
func compareConfigChanges(a, b *ConfigChange) int {
	byNumber := 0
	if a.Kind == kadm.ConfigResourceBroker || a.Kind == kadm.ConfigResourceBrokerLogger {
		byNumber = len(a.Name) - len(b.Name)
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), byNumber, cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
}

// changesTo returns the changes that a request makes to one resource.
func (f *configFacts) changesTo(
	ctx context.Context, item resolver.Item, request ConfigRequest,
) ([]*ConfigChange, error) {
	resource, read := f.resources[item]
	if !read {
		return nil, nil
	}
	edits, err := splitDeletions(resource, request.Edits)
	if err != nil {
		return nil, err
	}
	changes := make([]*ConfigChange, len(edits))
	for i, edit := range edits {
		c := &ConfigChange{Entry: planned(item), Kind: item.Resource, Name: item.Name, Key: edit.Name, edit: edit}
		if err := f.checkKey(ctx, c, request.AllowUnknownKeys); err != nil {
			return nil, item.Failed(err)
		}
		f.compare(c)
		if err := checkGuardedValue(c); err != nil {
			return nil, item.Failed(err)
		}
		changes[i] = c
	}
	return changes, nil
}

// splitDeletions makes one edit of each key in a list to delete.
func splitDeletions(resource kadm.ResourceConfig, edits []kadm.AlterConfig) ([]kadm.AlterConfig, error) {
	var split []kadm.AlterConfig
	for _, edit := range edits {
		if _, listed := admin.FindConfig(resource, edit.Name); listed || edit.Op != kadm.DeleteConfig {
			split = append(split, edit)
			continue
		}
		for key := range strings.SplitSeq(edit.Name, ",") {
			key = strings.TrimSpace(key)
			if key == "" || strings.Contains(key, "=") {
				return nil, resolver.Invalidf("a config is deleted by its KEY alone, with no value")
			}
			split = append(split, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
		}
	}
	return split, nil
}

// compare fills in a change's values, and whether it changes anything.
func (f *configFacts) compare(c *ConfigChange) {
	old, listed := admin.FindConfig(f.resources[c.Item], c.Key)
	if listed {
		c.Old = new(admin.HideSecret(old))
	}
	if c.Kind == kadm.ConfigResourceTopic {
		c.topicID = f.topics[c.Name].ID
		for _, p := range f.topics[c.Name].Partitions {
			c.mostReplicas = max(c.mostReplicas, len(p.Replicas))
		}
	}
	isOwn := listed && old.Source == c.ownSource()
	if isOwn {
		c.before = c.Old.Value
	}

	if c.edit.Op == kadm.DeleteConfig {
		c.New = f.inheritedConfig(c, old)
		if !isOwn {
			c.New = c.Old
			c.Status = Unchanged
		}
	} else {
		value := c.editedValue(f.valueInForce(c), isOwn)
		// Kafka hides the value of a key that it does not know, since it could be a secret.
		hidden := old.Sensitive || c.UnknownKey
		c.New = new(admin.HideSecret(kadm.Config{Key: c.Key, Value: &value, Source: c.ownSource(), Sensitive: hidden}))
		c.after = c.New.Value
		if c.before != nil && c.changesNothing(*c.before, value) {
			c.Status = Unchanged
		}
	}

	switch {
	case c.Status != Planned:
	case c.Old != nil && c.Old.Sensitive || c.New != nil && c.New.Sensitive:
		c.NoUndo = "Kafka never tells the value of a sensitive or unknown config, and an undo file holds no secret"
	case c.Kind == kadm.ConfigResourceBrokerLogger && c.edit.Op == kadm.DeleteConfig:
		c.NoUndo = "Kafka does not tell whether a logger's level is its own"
	}
}

// editedValue returns the value that the edit leaves.
func (c *ConfigChange) editedValue(inForce string, isOwn bool) string {
	if c.edit.Op == kadm.SetConfig {
		return *c.edit.Value
	}
	values := splitList(inForce)
	inherits := !isOwn && len(values) > 0
	for _, value := range splitList(*c.edit.Value) {
		if c.edit.Op == kadm.SubtractConfig {
			values = slices.DeleteFunc(values, func(v string) bool { return v == value })
		} else if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	edited := strings.Join(values, ",")
	if inherits {
		// Kafka would edit its built-in default, and not the value that is in force.
		c.edit = kadm.AlterConfig{Op: kadm.SetConfig, Name: c.Key, Value: &edited}
	}
	return edited
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// changesNothing reports whether setting an own value to value would have no effect.
func (c *ConfigChange) changesNothing(own, value string) bool {
	switch {
	case c.Kind == kadm.ConfigResourceTopic:
		return admin.SameConfigValue(own, value)
	case c.Kind == kadm.ConfigResourceBrokerLogger:
		return false // A logger shows a level as its own even if it inherits it.
	case strings.HasSuffix(c.Key, "store.location"):
		return false // Setting the same path again is how a broker is made to reload its certificates.
	}
	return own == value
}
