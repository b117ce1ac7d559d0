package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/human"
)

// Version is the version of the format that this package reads and writes.
const Version = 1

// The limits on input. Nesting needs none, since the format has six levels and anything deeper is a wrong type.
const (
	// MaxBytes is the size of one file.
	MaxBytes = 8 << 20
	// MaxValues counts the keys and values of all files, with each use of an alias.
	MaxValues = 2_000_000
)

// File is the text of a spec, with the name that errors give it.
type File struct {
	Name string
	Text []byte
}

// Parse joins files into one spec. No topic, resource or entity may be in it
// twice. Its error matches [resolver.ErrInvalidArgument].
func Parse(files ...File) (change.Spec, error) {
	p := &parser{places: map[string]string{}}
	for _, file := range files {
		root, err := decode(file)
		if err != nil {
			return change.Spec{}, err
		}
		p.file = file.Name
		p.readSpec(root)
		if p.err != nil {
			return change.Spec{}, p.err
		}
	}
	return p.spec, nil
}

func decode(file File) (*yaml.Node, error) {
	if len(file.Text) > MaxBytes {
		return nil, resolver.Invalidf("%s is over the limit of %s for a spec; split it",
			file.Name, human.Size(MaxBytes))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(file.Text))
	var root *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, resolver.Invalidf("%s:1: the file is empty; a spec begins with version: %d", file.Name, Version)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, resolver.Invalidf("%s: %w", file.Name, err)
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, resolver.Invalidf("%s:%d: a second document begins; give each a file of its own",
				file.Name, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

type parser struct {
	reader
	spec change.Spec
	// places has the file and line of each topic, resource and entity.
	places map[string]string
}

func (p *parser) once(at *yaml.Node, what string) {
	if first, twice := p.places[what]; twice {
		p.failf(at, "%s is given twice, first at %s", what, first)
	}
	p.places[what] = p.place(at)
}

func (p *parser) readSpec(root *yaml.Node) {
	// The version comes first, since a later one explains any unknown key.
	for _, field := range p.pairs(root, "a spec") {
		if field.key != "version" {
			continue
		}
		if version := p.count(field.target, "version", 32); version > Version {
			p.failf(field.at, "it is a spec of version %d, and this kroute reads up to version %d", version, Version)
		}
	}
	fields := p.fields(root, "a spec", 1, "version", "topics", "acls", "quotas")
	for _, node := range p.list(fields["topics"], "topics") {
		p.readTopic(node)
	}
	for _, node := range p.list(fields["acls"], "acls") {
		p.readAccess(node)
	}
	for _, node := range p.list(fields["quotas"], "quotas") {
		p.readQuota(node)
	}
}

func (p *parser) readTopic(node *yaml.Node) {
	fields := p.fields(node, "a topic", 1, "name", "partitions", "replication_factor", "configs")
	topic := change.TopicSpec{
		Name:              p.text(fields["name"], "name"),
		Partitions:        int32(p.count(fields["partitions"], "partitions", 32)),
		ReplicationFactor: int16(p.count(fields["replication_factor"], "replication_factor", 16)),
		Configs:           map[string]string{},
	}
	p.once(node, fmt.Sprintf("the topic %q", topic.Name))
	for _, config := range p.pairs(fields["configs"], "configs") {
		value := p.text(config.target, config.key)
		_, unitErr := change.ExpandUnit(config.key, value)
		if err := cmp.Or(change.CheckSpecKey(config.key), unitErr); err != nil {
			p.failf(config.at, "%v", err)
		}
		topic.Configs[config.key] = value
	}
	p.spec.Topics = append(p.spec.Topics, topic)
}

// between lists the constants from first to last.
func between[T ~int8](first, last T) (constants []T) {
	for constant := first; constant <= last; constant++ {
		constants = append(constants, constant)
	}
	return constants
}

func (p *parser) readAccess(node *yaml.Node) {
	fields := p.fields(node, "an entry of acls", 3, "resource", "name", "rules", "pattern")
	types := between(kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeUser)
	patterns := between(kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed)
	resource := change.AccessResource{
		Type:    choose(&p.reader, fields["resource"], "resource", types),
		Name:    p.text(fields["name"], "name"),
		Pattern: cmp.Or(choose(&p.reader, fields["pattern"], "pattern", patterns), kmsg.ACLResourcePatternTypeLiteral),
	}
	p.once(node, fmt.Sprintf("the %s %s resource %q", word(resource.Pattern), word(resource.Type), resource.Name))

	access := change.AccessSpec{Resource: resource}
	given := map[admin.ACL]bool{}
	for _, entry := range p.list(fields["rules"], "rules") {
		for _, rule := range p.readRules(entry, resource) {
			if given[rule] {
				p.failf(entry, "%s for %s is given twice", word(admin.Operation(rule.Operation)), rule.Principal)
			}
			given[rule] = true
			access.Rules = append(access.Rules, rule)
		}
	}
	p.spec.Access = append(p.spec.Access, access)
}

// readRules returns a rule for each operation of one entry.
func (p *parser) readRules(node *yaml.Node, resource change.AccessResource) []admin.ACL {
	fields := p.fields(node, "a rule", 1, "operations", "allow", "deny", "host")
	rule := admin.ACL{Type: resource.Type, Name: resource.Name, Pattern: resource.Pattern, Host: "*"}
	switch {
	case (fields["allow"] == nil) == (fields["deny"] == nil):
		p.failf(node, "a rule has either allow or deny, with a principal such as User:alice")
	case fields["allow"] != nil:
		rule.Permission = kmsg.ACLPermissionTypeAllow
	default:
		rule.Permission = kmsg.ACLPermissionTypeDeny
	}
	rule.Principal = p.text(fields[word(rule.Permission)], word(rule.Permission))
	if fields["host"] != nil {
		rule.Host = p.text(fields["host"], "host")
	}

	var rules []admin.ACL
	operations := between(admin.Operation(kmsg.ACLOperationAll), admin.Operation(admin.OpTwoPhaseCommit))
	for _, operation := range p.list(fields["operations"], "operations") {
		rule.Operation = kmsg.ACLOperation(choose(&p.reader, operation, "operation", operations))
		rules = append(rules, rule)
	}
	if len(rules) == 0 {
		p.failf(node, "a rule needs an operation")
	}
	return rules
}

// An entityKey is how a spec names one part of a quota's entity.
type entityKey struct{ key, kind string }

func entityKeys() []entityKey {
	return []entityKey{{"user", "user"}, {"client", "client-id"}, {"ip", "ip"}}
}

const defaultsSuffix = "_defaults"

func (p *parser) readQuota(node *yaml.Node) {
	fields := p.fields(node, "an entry of quotas", 1,
		"limits", "user", "user_defaults", "client", "client_defaults", "ip", "ip_defaults")
	quota := change.QuotaSpec{Limits: map[string]float64{}}
	for _, part := range entityKeys() {
		named := fields[part.key]
		defaults := fields[part.key+defaultsSuffix]
		switch {
		case named != nil && defaults != nil:
			p.failf(node, "give %s or %[1]s%s, not both", part.key, defaultsSuffix)
		case named != nil:
			name := p.text(named, part.key)
			quota.Entity = append(quota.Entity, kadm.ClientQuotaEntityComponent{Type: part.kind, Name: &name})
		case defaults != nil && !strings.EqualFold(p.text(defaults, part.key+defaultsSuffix), "true"):
			p.failf(defaults, "%s%s must be true, or be left out", part.key, defaultsSuffix)
		case defaults != nil:
			quota.Entity = append(quota.Entity, kadm.ClientQuotaEntityComponent{Type: part.kind})
		}
	}
	if n := len(quota.Entity); n == 0 || n > 1 && quota.Entity[n-1].Type == "ip" {
		p.failf(node, "a quota is for a user, a client or both, or else for an ip")
		return
	}
	p.once(node, "the quota of "+admin.QuotaItem(quota.Entity).String())

	for _, limit := range p.pairs(fields["limits"], "limits") {
		value, valueErr := change.ParseQuota(limit.key, p.text(limit.target, limit.key))
		if err := cmp.Or(change.CheckQuotaKey(quota.Entity, limit.key), valueErr); err != nil {
			p.failf(limit.at, "%v", err)
		}
		quota.Limits[limit.key] = value
	}
	p.spec.Quotas = append(p.spec.Quotas, quota)
}
