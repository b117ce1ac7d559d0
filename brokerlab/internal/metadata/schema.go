package metadata

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Schema is the set of configs of one kind of resource. It never changes.
type Schema struct {
	noun   string
	source kmsg.ConfigSource
	sorted []*Def
	byName map[string]*Def
}

func newSchema(noun string, source kmsg.ConfigSource, groups ...[]Def) *Schema {
	s := &Schema{noun: noun, source: source, byName: map[string]*Def{}}
	for _, d := range slices.Concat(groups...) {
		s.byName[d.Name] = &d
		s.sorted = append(s.sorted, &d)
	}
	slices.SortFunc(s.sorted, func(a, b *Def) int { return strings.Compare(a.Name, b.Name) })
	return s
}

// SchemaOf returns the schema of topics, brokers or groups, and nil for any
// other kind of resource.
func SchemaOf(kind kmsg.ConfigResourceType) *Schema {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return topicSchema
	case kmsg.ConfigResourceTypeBroker:
		return brokerSchema
	case kmsg.ConfigResourceTypeGroupConfig:
		return groupSchema
	}
	return nil
}

// Def returns the definition of a config, or nil.
func (s *Schema) Def(name string) *Def { return s.byName[name] }

// Defs returns all definitions, sorted by name.
func (s *Schema) Defs() []*Def { return s.sorted }

// Check refuses an unknown name or a bad value with INVALID_CONFIG.
func (s *Schema) Check(settings Settings) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		d := s.Def(name)
		if d == nil {
			return Refuse(kerr.InvalidConfig, "unknown %s config %q", s.noun, name)
		}
		if err := d.Check(settings[name]); err != nil {
			return Refuse(kerr.InvalidConfig, "%v", err)
		}
	}
	return nil
}

// CheckStatic refuses settings that a broker could not start with.
func CheckStatic(settings Settings) error { return brokerSchema.Check(settings) }

// Def defines one config.
type Def struct {
	Name string
	Type kmsg.ConfigType
	// ReadOnly marks a broker config that only a restart can change.
	ReadOnly bool
	// HiddenUntilSet marks a config that is described only once it has a value.
	HiddenUntilSet bool

	fallback string
	null     bool // there is no default
	// inherits names the broker config that decides when this one is not set.
	inherits string
	low      int64
	high     int64
	choices  []string
	rule     func(value string) error
}

// Default returns the built-in value.
func (d *Def) Default() string { return d.fallback }

// Sensitive reports whether the value must never be shown.
func (d *Def) Sensitive() bool { return d.Type == kmsg.ConfigTypePassword }

// Check says what is wrong with a value.
func (d *Def) Check(value string) error {
	if len(value) > math.MaxInt16 { // all that a string of the older protocol versions holds
		return fmt.Errorf("the value of %s is longer than %d bytes", d.Name, math.MaxInt16)
	}
	if err := d.check(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("invalid value %q for %s: %w", value, d.Name, err)
	}
	return nil
}

func (d *Def) check(value string) error {
	items := []string{value}
	switch d.Type {
	case kmsg.ConfigTypeShort, kmsg.ConfigTypeInt, kmsg.ConfigTypeLong:
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < d.low || n > d.high {
			return fmt.Errorf("want a whole number from %d to %d", d.low, d.high)
		}
	case kmsg.ConfigTypeDouble:
		x, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(x) || x < float64(d.low) || x > float64(d.high) {
			return fmt.Errorf("want a number from %d to %d", d.low, d.high)
		}
	case kmsg.ConfigTypeBoolean:
		if !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
			return errors.New("want true or false")
		}
	case kmsg.ConfigTypeList:
		items = split(value, ",")
	}
	for _, item := range items {
		if d.choices != nil && !slices.Contains(d.choices, item) {
			return fmt.Errorf("want one of %s", strings.Join(d.choices, ", "))
		}
	}
	if d.rule != nil {
		return d.rule(value)
	}
	return nil
}

// canonical spells a valid value as Kafka reports it.
func (d *Def) canonical(value string) string {
	value = strings.TrimSpace(value)
	switch d.Type {
	case kmsg.ConfigTypeShort, kmsg.ConfigTypeInt, kmsg.ConfigTypeLong:
		if strings.HasPrefix(value, "+") || len(value) > 1 && value[0] == '0' {
			n, _ := strconv.ParseInt(value, 10, 64)
			return strconv.FormatInt(n, 10)
		}
	case kmsg.ConfigTypeDouble:
		x, _ := strconv.ParseFloat(value, 64)
		if x == math.Trunc(x) {
			return strconv.FormatFloat(x, 'f', 1, 64)
		}
		return strconv.FormatFloat(x, 'f', -1, 64)
	case kmsg.ConfigTypeBoolean:
		return strings.ToLower(value)
	case kmsg.ConfigTypeList:
		if strings.Contains(value, " ") {
			return strings.Join(split(value, ","), ",")
		}
	}
	return value
}

// Append returns list with those items of more that it lacks.
func Append(list, more string) string {
	return exclude(slices.Concat(split(list, ","), split(more, ",")), nil)
}

// Subtract returns list without the items of less.
func Subtract(list, less string) string {
	return exclude(split(list, ","), split(less, ","))
}

// exclude joins the items that are not unwanted, each once.
func exclude(items, unwanted []string) string {
	skip := map[string]bool{}
	for _, item := range unwanted {
		skip[item] = true
	}
	var kept []string
	for _, item := range items {
		if !skip[item] {
			kept, skip[item] = append(kept, item), true
		}
	}
	return strings.Join(kept, ",")
}

// The constructors below keep the tables to one line for each config.

func whole(name string, kind kmsg.ConfigType, fallback, low, high int64) Def {
	return Def{Name: name, Type: kind, fallback: strconv.FormatInt(fallback, 10), low: low, high: high}
}

func short(name string, fallback, low int64) Def {
	return whole(name, kmsg.ConfigTypeShort, fallback, low, math.MaxInt16)
}

func integer(name string, fallback, low int64) Def {
	return whole(name, kmsg.ConfigTypeInt, fallback, low, math.MaxInt32)
}

func long(name string, fallback, low int64) Def {
	return whole(name, kmsg.ConfigTypeLong, fallback, low, math.MaxInt64)
}

func ratio(name, fallback string) Def {
	return Def{Name: name, Type: kmsg.ConfigTypeDouble, fallback: fallback, high: 1}
}

func boolean(name string, fallback bool) Def {
	return Def{Name: name, Type: kmsg.ConfigTypeBoolean, fallback: strconv.FormatBool(fallback)}
}

func text(name, fallback string, choices ...string) Def {
	return Def{Name: name, Type: kmsg.ConfigTypeString, fallback: fallback, choices: choices}
}

func list(name, fallback string, choices ...string) Def {
	return Def{Name: name, Type: kmsg.ConfigTypeList, fallback: fallback, choices: choices}
}

func password(name string) Def { return Def{Name: name, Type: kmsg.ConfigTypePassword, null: true} }

func (d Def) upTo(high int64) Def                 { d.high = high; return d }
func (d Def) unset() Def                          { d.null = true; return d }
func (d Def) from(brokerConfig string) Def        { d.inherits = brokerConfig; return d }
func (d Def) obeying(rule func(string) error) Def { d.rule = rule; return d }

func throttle(name string) Def {
	d := long(name, unlimited, 0).unset()
	d.HiddenUntilSet = true
	return d
}

func readOnly(defs ...Def) []Def {
	for i := range defs {
		defs[i].ReadOnly = true
	}
	return defs
}
