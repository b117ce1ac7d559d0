package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

func TestOffsetsFileAsPeopleSaveIt(t *testing.T) {
	var want kadm.Offsets
	want.AddOffset("orders", 0, 10, -1)
	want.AddOffset("orders", 1, 0, -1)
	for name, file := range map[string]string{
		"clean":            "orders,0,10\norders,1,0\n",
		"CRLF, no last":    "orders,0,10\r\norders,1,0",
		"CR":               "orders,0,10\rorders,1,0\r",
		"blank rows":       "\norders,0,10\n  \n,,\norders,1,0\n\n",
		"spaces":           " orders , 0 , 10 \norders,\t1, 0\n",
		"quoted":           `"orders","0","10"` + "\n" + `"orders", "1", "0"`,
		"semicolons":       "orders;0;10\norders;1;0\n",
		"tabs":             "orders\t0\t10\norders\t1\t0\n",
		"header":           "TOPIC,Partition,NEW-OFFSET\norders,0,10\norders,1,0\n",
		"header, reversed": "offset;partition;topic\n10;0;orders\n0;1;orders\n",
		"several groups":   "\"a;b,c\",orders,0,7\nbilling,orders,0,10\nbilling,orders,1,0\n",
		"title":            "Offsets, as of 1 March;;\n\ntopic;partition;offset\norders;0;10\norders;1;0\n",
		"padded":           "orders,0,10,,\norders,1,0,\n",
		"leading zeros":    "orders,00,010\norders,1,0\n",
	} {
		got, _, err := parseOffsetsFile("f.csv", []byte(file), "billing")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadOffsetsFileNamesTheLine(t *testing.T) {
	for file, want := range map[string]string{
		"orders,0,10\norders,1,\n":              "f.csv:2: the offset is missing",
		"orders,0,10\n\norders,1\n":             "f.csv:3: expected 3 fields",
		"orders,0,\norders,1,5\n":               "f.csv:1: the offset is missing",
		"orders\norders,1,5\n":                  "f.csv:1: expected 3 fields",
		"orders 0\norders,1,5\n":                "f.csv:1: expected 3 fields",
		"orders 0 10\norders,1,5\n":             "f.csv:1: expected 3 fields",
		"orders;0;10\norders,1,5\n":             "f.csv:1: expected 3 fields",
		"billing,orders,0,\n":                   "f.csv:1: the offset is missing",
		"orders,,5\n":                           "f.csv:1: the partition is missing",
		",0,5\n":                                "f.csv:1: the topic is missing",
		"orders,0,-1\n":                         `f.csv:1: the offset, "-1", is not`,
		"orders,0,1.2E+11\n":                    `f.csv:1: the offset, "1.2E+11", is not`,
		"orders,0,ten\norders,1,5\n":            `f.csv:1: the offset, "ten", is not`,
		"orders,4294967296,1\n":                 "f.csv:1: the partition",
		"orders,0,1\norders,0,1\n":              "f.csv:2: orders/0 is already on line 1",
		"billing,orders,0,1\naudit,orders,0,\n": "f.csv:2: the offset is missing",
		"\"orders,0,1\n":                        "f.csv:1: extraneous or missing",
		"audit,orders,0,1\n":                    `no offsets for the group "billing"`,
		"":                                      "no offsets",
		"team,topic,partition,offset\na,t,0,1":  "f.csv:1: the partition",
	} {
		got, _, err := parseOffsetsFile("f.csv", []byte(file), "billing")
		if got != nil || !isError[*usageError](err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want a usage error with %q", file, got, err, want)
		}
	}
}

func FuzzOffsetsFile(f *testing.F) {
	f.Add("orders,0,10\r\norders,1,0")
	f.Add("Group;Topic;Partition;Offset\n\"g\";t;1;2\n")
	f.Fuzz(func(t *testing.T, file string) {
		offsets, _, err := parseOffsetsFile("f.csv", []byte(file), "g")
		if (err == nil) == (len(offsets) == 0) {
			t.Fatalf("got %v and %v", offsets, err)
		}
		offsets.Each(func(o kadm.Offset) {
			if o.At < 0 || o.Partition < 0 || o.Topic == "" || !strings.Contains(file, fmt.Sprint(o.At)) {
				t.Errorf("made up %+v", o)
			}
		})
	})
}

func TestUndoFileKeepsEverything(t *testing.T) {
	plan := &admin.ResetPlan{ClusterID: "c1", Group: "a\n\"b", Changes: []admin.OffsetChange{
		{Old: kadm.Offset{Topic: "t", Partition: 0, At: 1<<62 + 1, LeaderEpoch: 4, Metadata: "<\x00é>"}},
		{Old: kadm.Offset{Topic: "t", Partition: 1, At: -1, LeaderEpoch: -1}},
		{Old: kadm.Offset{Topic: "t", Partition: 2, At: 0, LeaderEpoch: 0}},
	}}
	data, err := formatUndoFile(plan, time.Unix(0, 0))
	if err != nil {
		t.Fatal(err)
	}
	got, file, err := parseUndoFile("u.json", data, plan.Group)
	if diff := cmp.Diff(plan.Before(), got); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
	if file.fits(plan) != nil || file.fits(&admin.ResetPlan{ClusterID: "c2"}) == nil || file.fits(&admin.ResetPlan{ClusterID: "c1", Type: admin.ShareGroup}) == nil {
		t.Error("the file should fit its own cluster and kind of group, and no other")
	}
}

func TestBadUndoFile(t *testing.T) {
	with := func(offsets string) string { return `{"version":1,"group":"g","offsets":[` + offsets + `]}` }
	const good = `{"topic":"t","partition":0,"offset":1}`
	for file, want := range map[string]string{
		with(`{"topic":"t","partition":0}`):               `t/0 needs an "offset"`,
		with(`{"topic":"t","partition":0,"offset":-1}`):   `t/0 needs an "offset"`,
		with(`{"topic":"t","offset":1}`):                  `entry 1 of "offsets"`,
		with(good + "," + good):                           "t/0 is listed twice",
		with(""):                                          "not an undo file",
		strings.Replace(with(good), `"g"`, `"other"`, 1):  `is for the group "other"`,
		`{"version":2,"offsets":{"in":"another layout"}}`: "of version 2",
		"{\n\"version\": 1,,":                             "u.json:2: not valid JSON",
	} {
		got, _, err := parseUndoFile("u.json", []byte(file), "g")
		if got != nil || !isError[*usageError](err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, %v; want a usage error with %q", file, got, err, want)
		}
	}
}

func FuzzUndoFile(f *testing.F) {
	f.Add(`{"version":1,"group":"g","offsets":[{"topic":"t","partition":0,"offset":null}]}`)
	f.Fuzz(func(t *testing.T, file string) {
		offsets, _, _ := parseUndoFile("u.json", []byte(file), "g")
		offsets.Each(func(o kadm.Offset) {
			if o.At < 0 && !strings.Contains(file, "null") {
				t.Errorf("%s/%d would be deleted without being asked", o.Topic, o.Partition)
			}
		})
	})
}

func TestResetTimes(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.FixedZone("east", 3600))
	for _, tc := range []struct{ flag, value, want string }{
		{"to-datetime", "2026-03-01T09:00:00.250", "2026-03-01T09:00:00.25Z"},
		{"to-datetime", "2026-03-01T09:00:00.000+01:00", "2026-03-01T08:00:00Z"},
		{"to-datetime", "2026-03-01T09:00:00-0230", "2026-03-01T11:30:00Z"},
		{"to-datetime", "2026-03-01 09:00z", "2026-03-01T09:00:00Z"},
		{"to-datetime", "2026-03-01", "2026-03-01T00:00:00Z"},
		{"to-datetime", "01/03/2026", ""},
		{"to-datetime", "1969-12-31T23:59:59.999", ""},
		{"by-duration", "P1DT2H30M0.5S", "2026-03-01T08:29:59.5Z"},
		{"by-duration", "p1d", "2026-03-01T11:00:00Z"},
		{"by-duration", "90m", "2026-03-02T09:30:00Z"},
		{"by-duration", "P1M", ""},
		{"by-duration", "PT", ""},
		{"by-duration", "-1h", ""},
	} {
		target, err := parseResetTarget(tc.flag, tc.value, now)
		if got := target.instant.Format(time.RFC3339Nano); (err != nil) != (tc.want == "") || err == nil && got != tc.want {
			t.Errorf("--%s %s gave %s, %v; want %q", tc.flag, tc.value, got, err, tc.want)
		}
	}
}
