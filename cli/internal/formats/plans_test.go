package formats

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReassignmentsAsPeopleSaveThem(t *testing.T) {
	want := []Reassignment{
		{Topic: "t", Partition: 0, Replicas: []int32{1, 2}},
		{Topic: "t", Partition: 1, Replicas: []int32{2, 0}, LogDirs: []string{"/data/b", "any"}},
	}
	clean := string(FormatReassignments(want))
	for name, text := range map[string]string{
		"ours":        clean,
		"crlf":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n\n" + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"other case":  strings.NewReplacer(`"topic"`, `"Topic"`, `"partitions"`, `"PARTITIONS"`).Replace(clean),
		"apache": `{"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["any","any"]},` +
			`{"log_dirs":["/data/b","any"],"replicas":[2,0],"partition":1,"topic":"t","note":{"a":[1]}}]}`,
	} {
		got, err := ParseReassignments([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestDeletionsAndElections(t *testing.T) {
	text := []byte(`{"partitions":[{"topic":"t","partition":0,"offset":9007199254740993},` +
		`{"topic":"t","partition":1,"offset":-1}]}`)
	deletions, err := ParseDeletions(text)
	want := []Deletion{{Partition{"t", 0}, 9007199254740993}, {Partition{"t", 1}, -1}}
	if diff := cmp.Diff(want, deletions); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	elections, err := ParseElections(text)
	if diff := cmp.Diff([]Partition{{"t", 0}, {"t", 1}}, elections); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadFilesNameLineAndCause(t *testing.T) {
	deletions := func(text []byte) error { _, err := ParseDeletions(text); return err }
	plan := func(text []byte) error { _, err := ParseReassignments(text); return err }
	// second puts an entry on line 3, after a good one.
	second := func(fields string) string {
		return "{\"partitions\":[\n" + `{"topic":"t","partition":0,"offset":1,"replicas":[1]},` +
			"\n{" + fields + "}\n]}"
	}
	const p1 = `"topic":"t","partition":1`
	for _, c := range []struct {
		parse      func([]byte) error
		text, want string
	}{
		{deletions, " \n", "line 1: the file is empty"},
		{deletions, "Proposed plan\n{}", "line 1: not valid JSON"},
		{deletions, "{\"partitions\":[\n{},\n]}", "line 3: not valid JSON"},
		{deletions, "{\"partitions\":[\n", "not valid JSON"},
		{deletions, "{}\n{}", "line 2: not valid JSON"},
		{deletions, `[]`, "line 1: the file must hold an object"},
		{plan, `{"results":[]}`, `"partitions" is missing`},
		{deletions, `{"partitions":[]}`, `"partitions" is empty`},
		{deletions, `{"partitions":null}`, `"partitions" must be a list`},
		{deletions, `{"partitions":[3]}`, "must be an object"},
		{deletions, "{\n\"version\":2}", "line 2: version 2 is not supported"},
		{deletions, second(p1), `line 3: an entry has no "offset"`},
		{deletions, second(p1 + `,"offset":null`), `line 3: an entry has no "offset"`},
		{deletions, second(`"topic":"t","offset":1`), `line 3: an entry has no "partition"`},
		{deletions, second(`"partition":1,"offset":1`), `line 3: an entry has no "topic"`},
		{deletions, second(`"topic":"","partition":1,"offset":1`), `line 3: "topic" must be a name`},
		{deletions, second(p1 + `,"offset":""`), `line 3: "offset" must be a whole number`},
		{deletions, second(p1 + `,"offset":1.5`), `line 3: "offset" must be a whole number`},
		{deletions, second(p1 + `,"offset":-2`), `line 3: "offset" must be -1 or more`},
		{deletions, second(p1 + ",\"offset\":1,\n\"Offset\":2"), `line 4: "offset" is given twice`},
		{deletions, second(`"topic":"t","partition":4294967296,"offset":1`), `line 3: "partition" is out of range`},
		{deletions, second(`"topic":"t","partition":0,"offset":1`), "line 3: t/0 is listed twice, first on line 2"},
		{plan, second(p1), `line 3: an entry has no "replicas"`},
		{plan, second(p1 + `,"replicas":[]`), "line 3: \"replicas\" of t/1 must list at least one"},
		{plan, second(p1 + `,"replicas":[1,null]`), "line 3: a broker id must be a whole number"},
		{plan, second(p1 + `,"replicas":[1,1]`), "lists broker 1 twice"},
		{plan, second(p1 + `,"replicas":[1],"log_dirs":["any","any"]`), `has 1 replicas but 2 "log_dirs"`},
		{plan, second(p1 + `,"replicas":[1],"log_dirs":["data"]`), "or an absolute path"},
	} {
		if err := c.parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot %v, want %s", c.text, err, c.want)
		}
	}
}

// Whatever is accepted survives being written and read again, and whatever is
// refused has a line.
func FuzzReassignments(f *testing.F) {
	f.Add([]byte(`{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["any","/d"]}]}`))
	f.Add([]byte(`{"partitions":[{"topic":"t"},1e999]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		plan, err := ParseReassignments(text)
		if err != nil {
			if fault := new(*Error); !errors.As(err, fault) {
				t.Fatalf("error without a line: %v", err)
			}
			return
		}
		again, err := ParseReassignments(FormatReassignments(plan))
		if diff := cmp.Diff(plan, again); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
	})
}
