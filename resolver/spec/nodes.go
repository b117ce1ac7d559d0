package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/human"
)

// A reader walks YAML nodes. It keeps its first error, and reads everything after
// that as empty, so that its callers need not check each step.
type reader struct {
	file string
	err  error
	// values counts the nodes that were read, with each use of an alias.
	values int
}

func (r *reader) failf(at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = resolver.Invalidf("%s: %s", r.place(at), fmt.Sprintf(format, args...))
	}
}

func (r *reader) place(at *yaml.Node) string { return fmt.Sprintf("%s:%d", r.file, at.Line) }

// open follows an alias and checks the node's kind. It gives nil for a node that is absent or wrong.
func (r *reader) open(node *yaml.Node, kind yaml.Kind, what string) *yaml.Node {
	if node == nil || r.err != nil {
		return nil
	}
	target := node
	if node.Kind == yaml.AliasNode {
		target = node.Alias
	}
	r.values++
	shapes := map[yaml.Kind]string{
		yaml.ScalarNode: "one value", yaml.SequenceNode: "a list, or [] for none",
		yaml.MappingNode: "keys with values, or {} for none",
	}
	switch {
	case r.values > MaxValues:
		r.failf(node, "the spec is over the limit of %s, counting each use of an alias",
			human.Count(MaxValues, "value"))
	case target.Style&yaml.TaggedStyle != 0 && target.Tag != "!!str":
		r.failf(node, "%s has the tag %s, and a spec takes none", what, target.Tag)
	case target.Kind != kind:
		r.failf(node, "%s must be %s", what, shapes[kind])
	case kind == yaml.ScalarNode && target.Value == "" && target.Style == 0:
		r.failf(node, `%s has no value; write "" if it is meant to be empty`, what)
	default:
		return target
	}
	return nil
}

func (r *reader) text(node *yaml.Node, what string) string {
	if node = r.open(node, yaml.ScalarNode, what); node == nil {
		return ""
	}
	return node.Value
}

// count reads a whole number above zero that fits in so many bits. It gives 0 for an absent node.
func (r *reader) count(node *yaml.Node, what string, bits int) int64 {
	if node == nil {
		return 0
	}
	text := r.text(node, what)
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil || n < 1 {
		r.failf(node, "%s must be a whole number from 1 to %d, not %q", what, int64(1)<<(bits-1)-1, text)
	}
	return n
}

func (r *reader) list(node *yaml.Node, what string) []*yaml.Node {
	if node = r.open(node, yaml.SequenceNode, what); node == nil {
		return nil
	}
	return node.Content
}

// A pair is one key of a mapping.
type pair struct {
	key        string
	at, target *yaml.Node
}

func (r *reader) pairs(node *yaml.Node, what string) []pair {
	if node = r.open(node, yaml.MappingNode, what); node == nil {
		return nil
	}
	var pairs []pair
	lines := map[string]int{}
	for both := range slices.Chunk(node.Content, 2) {
		p := pair{key: r.text(both[0], "a key"), at: both[0], target: both[1]}
		if first, twice := lines[p.key]; twice {
			r.failf(p.at, "%s is given twice, first on line %d", p.key, first)
		} else if p.key == "<<" {
			r.failf(p.at, "a spec does not merge with <<; write the keys out, or use an alias for all of them")
		}
		lines[p.key] = p.at.Line
		pairs = append(pairs, p)
	}
	return pairs
}

// fields reads a mapping with fixed keys, of which the first few are required.
func (r *reader) fields(node *yaml.Node, what string, required int, keys ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, p := range r.pairs(node, what) {
		if !slices.Contains(keys, p.key) {
			r.failf(p.at, "%s has no key named %q%s", what, p.key, hint(p.key, keys))
		}
		fields[p.key] = p.target
	}
	for _, key := range keys[:required] {
		if fields[key] == nil {
			r.failf(node, "%s lacks %s", what, key)
		}
	}
	return fields
}

func hint(word string, words []string) string {
	if near := human.DidYouMean(word, words); near != "" {
		return near
	}
	return "; choose from " + strings.Join(words, ", ")
}

// word spells one of Kafka's constants as a spec does, such as "describe-configs".
func word(constant fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(constant.String()), "_", "-")
}

// choose reads one of some constants, in any letter case, with or without its hyphens.
func choose[T fmt.Stringer](r *reader, node *yaml.Node, what string, constants []T) (chosen T) {
	if node == nil {
		return chosen
	}
	plain := func(text string) string { return strings.ReplaceAll(strings.ReplaceAll(text, "-", ""), "_", "") }
	text := r.text(node, what)
	var words []string
	for _, constant := range constants {
		if strings.EqualFold(plain(constant.String()), plain(text)) {
			return constant
		}
		words = append(words, word(constant))
	}
	r.failf(node, "there is no %s named %q%s", what, text, hint(text, words))
	return chosen
}
