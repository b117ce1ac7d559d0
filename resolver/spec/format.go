package spec

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// Format writes a spec in the order in which it stands, with keys sorted.
func Format(spec change.Spec) ([]byte, error) {
	root := mapping()
	put(root, "version", scalar(strconv.Itoa(Version)))
	putList(root, "topics", spec.Topics, topicNode)
	putList(root, "acls", spec.Access, accessNode)
	putList(root, "quotas", spec.Quotas, quotaNode)

	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

var (
	plainText = regexp.MustCompile(`^([A-Za-z_][\w.,:=/@-]*\w|0|-?[1-9]\d*|(0|[1-9]\d*)\.\d*[1-9])$`)
	keyword   = regexp.MustCompile(`^(?i:yes|no|on|off|null)$`)
)

// scalar quotes whatever another YAML tool would spell differently, such as on or 007.
func scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if !plainText.MatchString(text) || keyword.MatchString(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func put(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, scalar(key), value)
}

// putList leaves out a list that is empty.
func putList[T any](mapping *yaml.Node, key string, entries []T, nodeOf func(T) *yaml.Node) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, entry := range entries {
		list.Content = append(list.Content, nodeOf(entry))
	}
	if len(entries) > 0 {
		put(mapping, key, list)
	}
}

func topicNode(topic change.TopicSpec) *yaml.Node {
	node := mapping()
	put(node, "name", scalar(topic.Name))
	if topic.Partitions > 0 {
		put(node, "partitions", scalar(strconv.Itoa(int(topic.Partitions))))
	}
	if topic.ReplicationFactor > 0 {
		put(node, "replication_factor", scalar(strconv.Itoa(int(topic.ReplicationFactor))))
	}
	configs := mapping()
	for _, key := range slices.Sorted(maps.Keys(topic.Configs)) {
		put(configs, key, scalar(topic.Configs[key]))
	}
	if len(topic.Configs) > 0 {
		put(node, "configs", configs)
	}
	return node
}

func accessNode(access change.AccessSpec) *yaml.Node {
	node := mapping()
	put(node, "resource", scalar(word(access.Resource.Type)))
	put(node, "name", scalar(access.Resource.Name))
	if pattern := word(access.Resource.Pattern); pattern != "literal" {
		put(node, "pattern", scalar(pattern))
	}
	rules := &yaml.Node{Kind: yaml.SequenceNode}
	put(node, "rules", rules)

	// Rules that differ only in their operation share an entry.
	operations := map[admin.ACL]*yaml.Node{}
	for _, rule := range access.Rules {
		grant := admin.ACL{Permission: rule.Permission, Principal: rule.Principal, Host: rule.Host}
		if operations[grant] == nil {
			operations[grant] = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			entry := mapping()
			put(entry, word(rule.Permission), scalar(rule.Principal))
			if rule.Host != "*" {
				put(entry, "host", scalar(rule.Host))
			}
			put(entry, "operations", operations[grant])
			rules.Content = append(rules.Content, entry)
		}
		operations[grant].Content = append(operations[grant].Content, scalar(word(admin.Operation(rule.Operation))))
	}
	return node
}

func quotaNode(quota change.QuotaSpec) *yaml.Node {
	node := mapping()
	for _, key := range entityKeys() {
		for _, part := range quota.Entity {
			if part.Type == key.kind && part.Name == nil {
				put(node, key.key+defaultsSuffix, scalar("true"))
			} else if part.Type == key.kind {
				put(node, key.key, scalar(*part.Name))
			}
		}
	}
	limits := mapping()
	for _, key := range slices.Sorted(maps.Keys(quota.Limits)) {
		put(limits, key, scalar(strconv.FormatFloat(quota.Limits[key], 'f', -1, 64)))
	}
	put(node, "limits", limits)
	return node
}
