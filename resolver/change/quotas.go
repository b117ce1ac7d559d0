package change

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// QuotaChange is one quota of one entity. A value is nil where there is none.
type QuotaChange struct {
	Entry
	Entity   kadm.ClientQuotaEntity
	Key      string
	Old, New *float64
}

// Summary implements [Change].
func (c *QuotaChange) Summary() Summary {
	return Summary{What: c.Item.String() + ": " + c.Key, Old: quotaText(c.Old), New: quotaText(c.New)}
}

func quotaText(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

// ParseQuota reads a quota's value, which is above zero. A rate in bytes can have a unit, as in "10MB".
func ParseQuota(key, text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil && strings.HasSuffix(key, "_byte_rate") {
		rate, err := human.ParseRate(text)
		if err != nil {
			return 0, resolver.Invalidf("%s=%s: %w", key, text, err)
		}
		value = float64(rate)
	}
	if !isQuotaValue(value) {
		return 0, resolver.Invalidf("%s must be a number above zero, not %q", key, text)
	}
	return value, nil
}

func isQuotaValue(value float64) bool { return value > 0 && !math.IsInf(value, 0) }

// CheckQuotaKey refuses a key that looks like a mistyped one of an entity's. Any other is left to the cluster.
func CheckQuotaKey(entity kadm.ClientQuotaEntity, key string) error {
	known := quotaKeys(entity)
	if hint := human.DidYouMean(key, known); hint != "" && !slices.Contains(known, key) {
		return resolver.Invalidf("%s can have no quota named %s%s", admin.QuotaItem(entity), key, hint)
	}
	return nil
}

// Quotas plans to set and remove quotas.
func Quotas(
	ctx context.Context, client *admin.Client, want ...kadm.AlterClientQuotaEntry,
) (*Plan[*QuotaChange], error) {
	changes, err := wantedQuotas(want)
	if err != nil {
		return nil, err
	}
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	if err := compareQuotas(ctx, client, changes); err != nil {
		return nil, err
	}
	for _, c := range changes {
		if c.Old != nil {
			continue
		}
		if err := CheckQuotaKey(c.Entity, c.Key); err != nil {
			return nil, err
		}
		// Kafka takes the removal of any key without a word.
		if c.Status == Unchanged && !slices.Contains(quotaKeys(c.Entity), c.Key) {
			return nil, resolver.Invalidf("%s can have no quota named %s", c.Item, c.Key)
		}
		if c.Status != Planned {
			continue
		}
		for _, part := range c.Entity {
			if err := checkQuotaName(part); err != nil {
				return nil, err
			}
		}
	}
	return newPlan(ctx, client, quotaOperation(client), changes)
}

// checkQuotaName refuses a name that Kafka would store, and that no client has.
func checkQuotaName(part kadm.ClientQuotaEntityComponent) error {
	switch {
	case part.Name == nil:
		return nil
	case *part.Name == "*" || *part.Name == "<default>":
		return resolver.Invalidf("Kafka takes %s for the name of one %s; a quota for all is set on the defaults",
			*part.Name, part.Type)
	case part.Type == "user":
		return checkUserName(*part.Name)
	}
	return nil
}

func quotaKeys(entity kadm.ClientQuotaEntity) []string {
	if entity[0].Type == "ip" {
		return []string{"connection_creation_rate"}
	}
	return []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate"}
}

// wantedQuotas returns a change for each operation, sorted.
func wantedQuotas(want []kadm.AlterClientQuotaEntry) ([]*QuotaChange, error) {
	var changes []*QuotaChange
	for _, entry := range want {
		if len(entry.Entity) == 0 {
			return nil, resolver.Invalidf("a quota needs a user, a client id or an IP address")
		}
		for _, op := range entry.Ops {
			c := &QuotaChange{Entry: planned(admin.QuotaItem(entry.Entity)), Entity: entry.Entity, Key: op.Key}
			if !op.Remove {
				if !isQuotaValue(op.Value) {
					return nil, resolver.Invalidf("%s must be a number above zero, not %v", op.Key, op.Value)
				}
				c.New = &op.Value
			}
			changes = append(changes, c)
		}
	}
	order := func(a, b *QuotaChange) int { return cmp.Or(a.Item.Compare(b.Item), cmp.Compare(a.Key, b.Key)) }
	slices.SortFunc(changes, order)
	for i := 1; i < len(changes); i++ {
		if order(changes[i-1], changes[i]) == 0 {
			return nil, resolver.Invalidf("%s is given twice", changes[i].Key)
		}
	}
	return changes, nil
}

// compareQuotas fills in each change's old value.
func compareQuotas(ctx context.Context, client *admin.Client, changes []*QuotaChange) error {
	now, err := readQuotas(ctx, client, changes)
	if err != nil {
		return err
	}
	for i, c := range changes {
		c.Old = now[i]
		if equalValues(c.Old, c.New) {
			c.Status = Unchanged
		}
	}
	return nil
}

// equalValues reports whether two optional values are both absent, or the same.
func equalValues[T comparable](a, b *T) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b
}

// readQuotas returns the value that each change's quota has now.
func readQuotas(ctx context.Context, client *admin.Client, changes []*QuotaChange) ([]*float64, error) {
	// A request can name one entity. For more, one listing of all is the fewest round trips.
	var filter []kadm.DescribeClientQuotaComponent
	if len(changes) > 0 && changes[0].Item == changes[len(changes)-1].Item {
		filter = admin.QuotaFilter(changes[0].Entity)
	}
	described, err := client.DescribeClientQuotas(ctx, filter != nil, filter)
	byEntity := map[resolver.Item]kadm.ClientQuotaValues{}
	for _, quota := range described {
		byEntity[admin.QuotaItem(quota.Entity)] = quota.Values
	}
	values := make([]*float64, len(changes))
	for i, c := range changes {
		for _, value := range byEntity[c.Item] {
			if value.Key == c.Key {
				values[i] = &value.Value
			}
		}
	}
	return values, err
}

func quotaOperation(client *admin.Client) operation[*QuotaChange] {
	writeWith := func(client *admin.Client) func(context.Context, []*QuotaChange) error {
		return func(ctx context.Context, changes []*QuotaChange) error {
			_, err := client.AlterClientQuotas(ctx, quotaEntries(changes))
			return err
		}
	}
	return operation[*QuotaChange]{
		validate: writeWith(client.With(admin.ValidateOnly())),
		write:    writeWith(client),
		lookAgain: func(ctx context.Context, changes []*QuotaChange) error {
			now, err := readQuotas(ctx, client, changes)
			if err != nil {
				return err
			}
			for i, c := range changes {
				if !equalValues(now[i], c.Old) {
					c.stalef("%s is now %s", c.Key, cmp.Or(quotaText(now[i]), "not set"))
				}
			}
			return nil
		},
		remember: func(undo *undoRecords, changes []*QuotaChange) {
			for _, c := range changes {
				record := quotaRecord{Entity: map[string]*string{}, Key: c.Key, Before: c.Old, After: c.New}
				for _, part := range c.Entity {
					record.Entity[part.Type] = part.Name
				}
				undo.Quotas = append(undo.Quotas, record)
			}
		},
	}
}

// quotaEntries joins the changes of each entity, which stand together.
func quotaEntries(changes []*QuotaChange) []kadm.AlterClientQuotaEntry {
	var entries []kadm.AlterClientQuotaEntry
	for _, ofEntity := range runsOf(changes, func(a, b *QuotaChange) bool { return a.Item == b.Item }) {
		entry := kadm.AlterClientQuotaEntry{Entity: ofEntity[0].Entity}
		for _, c := range ofEntity {
			op := kadm.AlterClientQuotaOp{Key: c.Key, Remove: c.New == nil}
			if c.New != nil {
				op.Value = *c.New
			}
			entry.Ops = append(entry.Ops, op)
		}
		entries = append(entries, entry)
	}
	return entries
}

type quotaRecords []quotaRecord

type quotaRecord struct {
	// Entity maps each part to its name, or to nil for the default.
	Entity map[string]*string `json:"entity"`
	Key    string             `json:"key"`
	Before *float64           `json:"before"`
	After  *float64           `json:"after"`
}

func (records quotaRecords) plan(ctx context.Context, client *admin.Client) ([]Change, error) {
	changes := make([]*QuotaChange, len(records))
	for i, record := range records {
		var entity kadm.ClientQuotaEntity
		for _, kind := range slices.Sorted(maps.Keys(record.Entity)) {
			entity = append(entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: record.Entity[kind]})
		}
		changes[i] = &QuotaChange{
			Entry: planned(admin.QuotaItem(entity)), Entity: entity, Key: record.Key, New: record.Before,
		}
	}
	if err := compareQuotas(ctx, client, changes); err != nil {
		return nil, err
	}
	for i, c := range changes {
		if c.Status == Planned && !equalValues(c.Old, records[i].After) {
			c.changedAgainf("%s is now %s", c.Key, cmp.Or(quotaText(c.Old), "not set"))
		}
	}
	return changesOf(newPlan(ctx, client, quotaOperation(client), changes))
}
