package spec_test

import (
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
	"github.com/kroute/kroute/resolver/spec"
)

func parse(text string) (change.Spec, error) {
	return spec.Parse(spec.File{Name: "a", Text: []byte(text)})
}

func ExampleParse() {
	parsed, err := spec.Parse(spec.File{Name: "topics.yaml", Text: []byte(`
version: 1
topics:
  - {name: 007, partitions: 012, configs: {retention.ms: 7d, preallocate: on, segment.ms: 1000}}
`)})
	if err != nil {
		log.Fatal(err)
	}
	text, err := spec.Format(parsed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(text))
	// Output:
	// version: 1
	// topics:
	//   - name: "007"
	//     partitions: 12
	//     configs:
	//       preallocate: "on"
	//       retention.ms: "7d"
	//       segment.ms: 1000
}

func TestAnyNameSurvivesAFile(t *testing.T) {
	for _, name := range []string{
		"on", "007", "1e3", "null", "~", "true", "0x10", "1.50", "2026-01-02", "", " a ", "a: b", "a #b", "*",
		"-", "[x]", "User:CN=a,O=b", "a:", "\x1b[31m\n\u009b", "é", `"'\`, strings.Repeat("long name ", 30),
	} {
		resource := change.AccessResource{
			Type: kmsg.ACLResourceTypeTransactionalId, Name: name, Pattern: kmsg.ACLResourcePatternTypePrefixed,
		}
		want := change.Spec{
			Topics: []change.TopicSpec{{Name: name, Configs: map[string]string{"k": name}}},
			Access: []change.AccessSpec{{Resource: resource, Rules: []admin.ACL{{
				Type: resource.Type, Name: name, Pattern: resource.Pattern, Principal: name, Host: name,
				Operation: kmsg.ACLOperationDescribeConfigs, Permission: kmsg.ACLPermissionTypeDeny,
			}}}},
			Quotas: []change.QuotaSpec{{
				Entity: kadm.ClientQuotaEntity{{Type: "user"}, {Type: "client-id", Name: &name}},
				Limits: map[string]float64{"request_percentage": 12.5, "producer_byte_rate": 1e12},
			}},
		}
		text, err := spec.Format(want)
		if err != nil || strings.ContainsAny(string(text), "\x1b\u009b") {
			t.Fatalf("%q is written as %q, %v", name, text, err)
		}
		// This is how an editor on Windows saves it.
		got, err := parse("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v, from\n%s%s", err, text, diff)
		}
	}
}

func TestAnUnquotedNameStaysAsTyped(t *testing.T) {
	for _, name := range []string{"on", "no", "007", "1e3", "null", "0x10", "1.50", "2026-01-02"} {
		got, err := parse("version: 1\ntopics:\n- name: " + name)
		if err != nil || got.Topics[0].Name != name {
			t.Errorf("%s is read as %+v, %v", name, got, err)
		}
	}
}

func TestABadSpecIsRefusedWithItsLine(t *testing.T) {
	const topic, access = "version: 1\ntopics:\n- name: t\n  ", "version: 1\nacls:\n- resource: topic\n  name: t\n  "
	const quota = "version: 1\nquotas:\n- "
	for text, want := range map[string]string{
		"# nothing\n":                   "a:1: the file is empty",
		"topics: []":                    "a:1: a spec lacks version",
		"users: []\nversion: 2":         "a:2: it is a spec of version 2",
		"version: 1\ntopic: []":         `a:2: a spec has no key named "topic"; did you mean topics?`,
		"version: 1\ntopics: t":         "a:2: topics must be a list",
		"version: 1\n---\nversion: 1":   "a:2: a second document",
		"version: 1\ntopics:\n\t- a: b": "line 3",

		topic + "partitions: many":                     "a:4: partitions must be a whole number",
		topic + "replication_factor: 0":                "a:4: replication_factor must be a whole number",
		topic + "name: u":                              "a:4: name is given twice, first on line 3",
		topic + "\n- name: t":                          `a:5: the topic "t" is given twice, first at a:3`,
		topic + "configs:":                             "a:4: configs must be keys with values",
		topic + "configs: {retention.ms: }":            "a:4: retention.ms has no value",
		topic + "configs: {retention.ms: 5GiB}":        "a:4: retention.ms=5GiB: write a duration",
		topic + "configs: {cleanup.policy: [a]}":       "a:4: cleanup.policy must be one value",
		topic + "configs: {a.password: x}":             "a:4: a.password is a secret",
		topic + "configs: {a: !env X}":                 "a:4: a has the tag !env",
		topic + "configs: {<<: {a: b}}":                "a:4: a spec does not merge",
		topic + "configs: &c {a: *c}":                  "a:4: a must be one value",
		topic + "configs: " + strings.Repeat("[", 1e6): "exceeded max depth",

		access + "pattern: literal":                           "a:3: an entry of acls lacks rules",
		access + "rules: [{operations: [read]}]":              "a:5: a rule has either allow or deny",
		access + "rules: [{allow: a, operations: []}]":        "a:5: a rule needs an operation",
		access + "rules: [{allow: a, operations: [reed]}]":    `named "reed"; did you mean read?`,
		access + "rules: [{deny: a, operations: [all, ALL]}]": "a:5: all for a is given twice",

		quota + "{limits: {}}":                                 "a:3: a quota is for a user",
		quota + "{user: , limits: {}}":                         "a:3: user has no value",
		quota + "{user_defaults: false, limits: {}}":           "a:3: user_defaults must be true",
		quota + "{user: a, limits: {x: 1MB}}":                  "a:3: x must be a number above zero",
		quota + "{user: a, limits: {producer_bytes_rate: 1}}":  `a:3: user "a" can have no quota named`,
		quota + "{user: a, limits: {producer_byte_rate: 1Mb}}": "a:3: producer_byte_rate=1Mb: that reads as bits",
		strings.Repeat("#", spec.MaxBytes) + "\nversion: 1":    "over the limit of 8.0 MiB",
	} {
		if _, err := parse(text); !errors.Is(err, resolver.ErrInvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestFilesMayNotRepeatEachOther(t *testing.T) {
	text := []byte("version: 1\nquotas:\n- {user: a, limits: {}}")
	_, err := spec.Parse(spec.File{Name: "a", Text: text}, spec.File{Name: "b", Text: text})
	if err == nil || !strings.HasPrefix(err.Error(), "b:3: ") || !strings.HasSuffix(err.Error(), "first at a:3") {
		t.Error(err)
	}
}

func TestAliasesAreFollowedUpToALimit(t *testing.T) {
	shared := func(topics int) (change.Spec, error) {
		var text strings.Builder
		text.WriteString("version: 1\ntopics:\n- name: first\n  configs: &all\n")
		for i := range 1000 {
			fmt.Fprintf(&text, "    k%d: v\n", i)
		}
		for i := range topics {
			fmt.Fprintf(&text, "- {name: t%d, configs: *all}\n", i)
		}
		return parse(text.String())
	}
	if got, err := shared(2); err != nil || len(got.Topics[2].Configs) != 1000 {
		t.Errorf("two uses: %v", err)
	}
	if _, err := shared(1001); err == nil || !strings.Contains(err.Error(), "limit of 2,000,000 values") {
		t.Errorf("a thousand uses: %v", err)
	}
}
