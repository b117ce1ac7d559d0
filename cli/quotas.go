package cli

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/urfave/cli/v2"
)

func quotaCommands() []*command {
	return []*command{{
		name: "describe-quotas", category: categoryAccess,
		summary:  "Show the quotas of users, client ids and IP addresses",
		examples: []string{"kroute describe-quotas", "kroute describe-quotas --user alice"},
		flags:    quotaEntityFlags(),
		run:      runDescribeQuotas,
	}, {
		name: "alter-quotas", category: categoryAccess, effect: writes,
		summary: "Set or remove quotas",
		details: `Users and client ids have producer_byte_rate, consumer_byte_rate, request_percentage and
			controller_mutation_rate. IP addresses have connection_creation_rate.`,
		examples: []string{"kroute alter-quotas --user alice --set producer_byte_rate=1048576", "kroute alter-quotas --client-defaults --delete consumer_byte_rate"},
		flags:    append(quotaEntityFlags(), listFlag("set", "a quota to set, as `KEY=NUMBER`"), listFlag("delete", "the `KEY` of a quota to remove")),
		run:      runAlterQuotas,
	}}
}

func quotaEntityFlags() []cli.Flag {
	return []cli.Flag{
		stringFlag("user", "a `USER`"), boolFlag("user-defaults", "the default for users"),
		stringFlag("client", "a client `ID`"), boolFlag("client-defaults", "the default for client ids"),
		stringFlag("ip", "an `IP` address"), boolFlag("ip-defaults", "the default for IP addresses"),
	}
}

func quotaEntity(s *session) (kadm.ClientQuotaEntity, error) {
	var entity kadm.ClientQuotaEntity
	for _, part := range []struct{ flag, kind string }{{"user", "user"}, {"client", "client-id"}, {"ip", "ip"}} {
		named, byDefault := s.flags.IsSet(part.flag), s.flags.Bool(part.flag+"-defaults")
		switch {
		case named && byDefault:
			return nil, usageErrorf("give --%[1]s or --%[1]s-defaults, not both", part.flag)
		case (named || byDefault) && part.flag == "ip" && len(entity) > 0:
			return nil, usageErrorf("an IP address cannot be combined with a user or a client id")
		case named:
			entity = append(entity, kadm.ClientQuotaEntityComponent{Type: part.kind, Name: new(s.flags.String(part.flag))})
		case byDefault:
			entity = append(entity, kadm.ClientQuotaEntityComponent{Type: part.kind})
		}
	}
	return entity, nil
}

// A quotaSubject maps each part of an entity to its name, or to nil for the default.
type quotaSubject map[string]*string

func subjectOf(entity kadm.ClientQuotaEntity) quotaSubject {
	subject := quotaSubject{}
	for _, part := range entity {
		subject[part.Type] = part.Name
	}
	return subject
}

func (q quotaSubject) cells() (cells []cell) {
	for _, kind := range []string{"user", "client-id", "ip"} {
		switch name, ok := q[kind]; {
		case !ok:
			cells = append(cells, unknown())
		case name == nil:
			cells = append(cells, text("<default>"))
		default:
			cells = append(cells, text(*name))
		}
	}
	return cells
}

func quotaCell(value *float64) cell {
	if value == nil {
		return unknown()
	}
	return measuref("%s", strconv.FormatFloat(*value, 'f', -1, 64))
}

func findQuotas(ctx context.Context, s *session, entity kadm.ClientQuotaEntity, strict bool) (kadm.DescribedClientQuotas, error) {
	var filter []kadm.DescribeClientQuotaComponent
	for _, part := range entity {
		match := kmsg.QuotasMatchTypeExact
		if part.Name == nil {
			match = kmsg.QuotasMatchTypeDefault
		}
		filter = append(filter, kadm.DescribeClientQuotaComponent{Type: part.Type, MatchName: part.Name, MatchType: match})
	}
	return s.admin.DescribeClientQuotas(ctx, strict, filter)
}

func runDescribeQuotas(ctx context.Context, s *session) error {
	entity, err := quotaEntity(s)
	if err != nil {
		return err
	}
	type result struct {
		Entity quotaSubject `json:"entity"`
		Key    string       `json:"key"`
		Value  float64      `json:"value"`
	}
	quotas, err := findQuotas(ctx, s, entity, false)
	var results []result
	for _, quota := range quotas {
		for _, value := range quota.Values {
			results = append(results, result{subjectOf(quota.Entity), value.Key, value.Value})
		}
	}
	return s.print(tableReport(results, []string{"USER", "CLIENT-ID", "IP", "QUOTA", "VALUE"}, func(r result) []cell {
		return append(r.Entity.cells(), text(r.Key), quotaCell(&r.Value))
	}), err)
}

type quotaChange struct {
	Entity quotaSubject `json:"entity"`
	Key    string       `json:"key"`
	Old    *float64     `json:"old"`
	New    *float64     `json:"new"`
	Status itemStatus   `json:"status"`
}

func runAlterQuotas(ctx context.Context, s *session) error {
	entity, err := quotaEntity(s)
	ops, opsErr := quotaOps(s)
	if err := cmp.Or(err, opsErr); err != nil {
		return err
	}
	if len(entity) == 0 {
		return usageErrorf("say whose quota: --user, --client or --ip, or one of their -defaults")
	}
	current, err := findQuotas(ctx, s, entity, true)
	if err != nil {
		return err
	}
	var changes []quotaChange
	for _, op := range ops {
		change := quotaChange{Entity: subjectOf(entity), Key: op.Key}
		for _, quota := range current {
			if i := slices.IndexFunc(quota.Values, func(v kadm.ClientQuotaValue) bool { return v.Key == op.Key }); i >= 0 {
				change.Old = &quota.Values[i].Value
			}
		}
		if !op.Remove {
			change.New = &op.Value
		}
		changes = append(changes, change)
	}
	show := func(status itemStatus) report {
		for i := range changes {
			changes[i].Status = status
		}
		return statusReport(changes, []string{"USER", "CLIENT-ID", "IP", "QUOTA", "OLD", "NEW"}, func(c quotaChange) (itemStatus, []cell) {
			return c.Status, append(c.Entity.cells(), text(c.Key), quotaCell(c.Old), quotaCell(c.New))
		})
	}
	return s.apply(show(itemPlanned), nil, "", func(ctx context.Context) error {
		_, err := s.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: ops}})
		return s.print(show(soleStatus(err, "changed")), err)
	})
}

func quotaOps(s *session) ([]kadm.AlterClientQuotaOp, error) {
	var ops []kadm.AlterClientQuotaOp
	for _, pair := range s.flags.StringSlice("set") {
		key, number, _ := strings.Cut(pair, "=")
		value, err := strconv.ParseFloat(number, 64)
		if err != nil || key == "" || !(value > 0) || math.IsInf(value, 0) {
			return nil, usageErrorf("--set takes KEY=NUMBER, above zero and with no unit, not %q", pair)
		}
		ops = append(ops, kadm.AlterClientQuotaOp{Key: key, Value: value})
	}
	for _, key := range s.flags.StringSlice("delete") {
		ops = append(ops, kadm.AlterClientQuotaOp{Key: key, Remove: true})
	}
	slices.SortFunc(ops, func(a, b kadm.AlterClientQuotaOp) int { return cmp.Compare(a.Key, b.Key) })
	for i := 1; i < len(ops); i++ {
		if ops[i].Key == ops[i-1].Key {
			return nil, usageErrorf("%s is given twice", ops[i].Key)
		}
	}
	if len(ops) == 0 {
		return nil, usageErrorf("give --set KEY=NUMBER or --delete KEY")
	}
	return ops, nil
}
