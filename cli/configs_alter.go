package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/clientconfig"

	"github.com/kroute/kroute/resolver/human"
)

func alterConfigsCommand() *command {
	return &command{
		name: "alter-configs", category: categoryConfigs, effect: writes,
		summary: "Change some configs, and leave the rest as they are",
		details: "It shows each old and new value, and waits until the brokers show the change. A deleted config falls back to the value that it inherits. " +
			"A password or key must come from --add-config-file, as an argument is visible to other users. " +
			"--dry-run has the cluster check the values, unless --read-only is given too.",
		examples: []string{
			"kroute alter-configs --topic orders --set retention.ms=86400000 --delete segment.ms",
			"kroute alter-configs --broker-logger 1 --set kafka.server.ReplicaManager=DEBUG",
		},
		flags: configResourceFlags(
			listFlag("set", "set a config, as `KEY=VALUE`"),
			listFlag("delete", "remove the resource's own value of `KEY`"),
			listFlag("append", "add to a list, as `KEY=VALUE`"),
			listFlag("subtract", "take from a list, as `KEY=VALUE`"),
			stringFlag("add-config-file", "set every config in a properties `FILE`"),
		),
		run: runAlterConfigs,
	}
}

// A configChange is one key of one resource. A value is null where there is
// none, or it is not known.
type configChange struct {
	configSubject
	Key    string       `json:"key"`
	Old    *configValue `json:"old"`
	New    *configValue `json:"new"`
	Status itemStatus   `json:"status"`
}

func configChangeReport(changes []configChange) report {
	return statusReport(changes, []string{"TYPE", "NAME", "KEY", "OLD", "NEW", "SOURCE"}, func(c configChange) (itemStatus, []cell) {
		source := unknown()
		if c.New != nil {
			source = text(c.New.Source)
		}
		return c.Status, []cell{text(c.Type), text(c.Name), text(c.Key), c.Old.cell(), c.New.cell(), source}
	})
}

func runAlterConfigs(_ context.Context, s *session) error {
	scopes, err := s.configScopes()
	if err == nil && len(scopes) != 1 {
		err = usageErrorf("name resources of one kind, with --topic, --broker, --broker-defaults, --broker-logger, --group or --client-metrics")
	}
	if err != nil {
		return err
	}
	edits, err := s.configEdits()
	if err != nil {
		return err
	}
	ctx, kind := s.work(), scopes[0].kind
	reading, cancel := partOfDeadline(ctx, 0.5) // A silent broker must leave time to change the others.
	defer cancel()
	resources, planErr := s.readConfigs(reading, scopes, false)
	changes, err := planConfigs(resources, edits, s.flags.IsSet("add-config-file"))
	if err != nil {
		return s.nothingChanged(err)
	}
	for _, c := range changes {
		if c.Type == "broker" && c.Old == nil && c.New != nil && !strings.HasPrefix(c.Key, "listener.name.") && !strings.Contains(c.Key, ".throttled.") {
			s.notef("Broker %s does not list a config named %s. Kafka takes any name, so check the spelling.", c.Name, c.Key)
		}
	}
	scope := configScope{kind, mapEach(resources, func(r *configResource) string { return r.Name })}
	if s.validates() {
		validated, err := s.admin.ValidateAlterConfigs(ctx, kind, edits, scope.names...)
		planErr = errors.Join(planErr, err)
		markConfigs(changes, validated, itemPlanned)
	}
	return s.apply(configChangeReport(changes), planErr, "", func(ctx context.Context) error {
		altered, err := s.admin.AlterConfigs(ctx, kind, edits, scope.names...)
		markConfigs(changes, altered, "changed")
		if !errors.Is(err, admin.ErrNotVisible) {
			s.rereadConfigs(ctx, scope, changes)
		}
		return s.print(configChangeReport(changes), errors.Join(planErr, err))
	})
}

func markConfigs(changes []configChange, results kadm.AlterConfigsResponses, done itemStatus) {
	errs := make(map[string]error)
	for _, r := range results {
		errs[r.Name] = r.Err
	}
	for i, c := range changes {
		if err := errs[c.Name]; err != nil || c.Status == itemPlanned {
			changes[i].Status = statusAfter(err, done)
		}
	}
}

// rereadConfigs replaces the planned values with the cluster's own, where it can.
func (s *session) rereadConfigs(ctx context.Context, scope configScope, changes []configChange) {
	resources, _ := s.readConfigs(ctx, []configScope{scope}, false)
	now := make(map[string]kadm.ResourceConfig)
	for _, r := range resources {
		now[r.Name] = r.ResourceConfig
	}
	for i, c := range changes {
		if r, read := now[c.Name]; read && c.Status.ok() {
			changes[i].New = configValueIn(r, c.Key)
		}
	}
}

func configValueIn(r kadm.ResourceConfig, key string) *configValue {
	if config, found := admin.FindConfig(r, key); found {
		return new(valueOfConfig(config))
	}
	return nil
}

// planConfigs refuses a key that a topic or group does not have: Kafka would
// accept its deletion without a word. Brokers may have keys of plug-ins,
// and with mayBeSecret the value of a key that a broker does not list is hidden.
func planConfigs(resources []configResource, edits []kadm.AlterConfig, mayBeSecret bool) (changes []configChange, err error) {
	for _, r := range resources {
		own := admin.OwnSource(r.kind, r.Name)
		for _, edit := range edits {
			old, found := admin.FindConfig(r.ResourceConfig, edit.Name)
			if !found && edit.Op == kadm.DeleteConfig && (r.kind == kadm.ConfigResourceTopic || r.kind == kadm.ConfigResourceGroupConfig) {
				keys := mapEach(r.Configs, func(c *kadm.Config) string { return c.Key })
				return nil, &resolver.ItemError{
					Item: resolver.ConfigItem(r.kind, r.Name), Broker: resolver.NoBroker,
					Err: refusalf(kerr.InvalidConfig, "it has no config named %s%s", edit.Name, human.DidYouMean(edit.Name, keys)),
				}
			}
			change := configChange{configSubject: configSubjectOf(r.kind, r.Name), Key: edit.Name, Old: configValueIn(r.ResourceConfig, edit.Name), Status: itemPlanned}
			next := kadm.Config{Key: edit.Name, Value: editedValue(old, edit), Source: own, Sensitive: old.Sensitive}
			if !found && r.kind == kadm.ConfigResourceBroker {
				next.Sensitive = mayBeSecret
			}
			switch {
			case edit.Op != kadm.DeleteConfig:
				change.New = new(valueOfConfig(next))
				// A logger always shows a level of its own, even one that it inherits.
				if old.Source == own && !old.Sensitive && old.MaybeValue() == *next.Value && r.kind != kadm.ConfigResourceBrokerLogger {
					change.Status = itemUnchanged
				}
			case old.Source != own:
				change.New, change.Status = change.Old, itemUnchanged
			default:
				if at := slices.IndexFunc(old.Synonyms, func(s kadm.ConfigSynonym) bool { return s.Source != own }); at >= 0 && sameUnit(edit.Name, old.Synonyms[at].Key) {
					next.Value, next.Source = old.Synonyms[at].Value, old.Synonyms[at].Source
					change.New = new(valueOfConfig(next))
				}
			}
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// sameUnit is false of pairs such as retention.ms and log.retention.hours.
func sameUnit(key, synonym string) bool {
	return strings.HasSuffix(key, ".ms") == strings.HasSuffix(synonym, ".ms")
}

func editedValue(old kadm.Config, edit kadm.AlterConfig) *string {
	if edit.Op != kadm.AppendConfig && edit.Op != kadm.SubtractConfig {
		return edit.Value
	}
	split := func(list string) []string {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	}
	values := split(old.MaybeValue())
	for _, value := range split(*edit.Value) {
		if edit.Op == kadm.SubtractConfig {
			values = slices.DeleteFunc(values, func(v string) bool { return v == value })
		} else if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return new(strings.Join(values, ","))
}

// configEdits gathers the changes of all flags, sorted by key.
func (s *session) configEdits() ([]kadm.AlterConfig, error) {
	edits, err := s.configFile()
	if err != nil {
		return nil, err
	}
	for _, flag := range []struct {
		name string
		op   kadm.IncrementalOp
	}{{"set", kadm.SetConfig}, {"append", kadm.AppendConfig}, {"subtract", kadm.SubtractConfig}} {
		pairs, err := s.keyValues(flag.name)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			if isSecretConfig(key) {
				return nil, usageErrorf("%s is a secret, and other users can see arguments; put it in a file for --add-config-file", key)
			}
			edits = append(edits, kadm.AlterConfig{Op: flag.op, Name: key, Value: new(pairs[key])})
		}
	}
	for _, keys := range s.flags.StringSlice("delete") {
		for key := range strings.SplitSeq(keys, ",") {
			if key = strings.TrimSpace(key); key == "" || strings.Contains(key, "=") {
				return nil, usageErrorf("--delete needs a KEY, with no value")
			}
			edits = append(edits, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
		}
	}
	slices.SortFunc(edits, func(a, b kadm.AlterConfig) int { return cmp.Compare(a.Name, b.Name) })
	for i := 1; i < len(edits); i++ {
		if edits[i].Name == edits[i-1].Name {
			return nil, usageErrorf("%s is changed twice", edits[i].Name)
		}
	}
	if len(edits) == 0 {
		return nil, usageErrorf("nothing to change: give --set, --delete, --append, --subtract or --add-config-file")
	}
	return edits, nil
}

func (s *session) configFile() (edits []kadm.AlterConfig, err error) {
	path := s.flags.String("add-config-file")
	if path == "" {
		return nil, nil
	}
	data, err := s.readInput(path)
	if err != nil {
		return nil, err
	}
	entries, err := clientconfig.ParseProperties(path, data)
	if err != nil {
		return nil, usageErrorf("%w", err)
	}
	lines := make(map[string]int)
	for _, e := range entries {
		// A line that is no KEY=VALUE may be part of a secret, so it is not shown.
		if e.Value == "" {
			return nil, inputErrorf(path, e.Line, "not a config with a value; write KEY=VALUE")
		}
		if first, twice := lines[e.Key]; twice {
			return nil, inputErrorf(path, e.Line, "%s is given twice, first on line %d", e.Key, first)
		}
		lines[e.Key], edits = e.Line, append(edits, kadm.AlterConfig{Op: kadm.SetConfig, Name: e.Key, Value: &e.Value})
	}
	if len(edits) == 0 {
		return nil, inputErrorf(path, 1, "the file holds no config")
	}
	return edits, nil
}
