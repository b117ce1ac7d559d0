package formats

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
)

func TestOffsetsFileAsPeopleSaveIt(t *testing.T) {
	var want kadm.Offsets
	want.AddOffset("orders", 0, 10, -1)
	want.AddOffset("orders", 1, 0, -1)
	for name, file := range map[string]string{
		"clean":             "orders,0,10\norders,1,0\n",
		"CRLF, no last":     "orders,0,10\r\norders,1,0",
		"CR":                "orders,0,10\rorders,1,0\r",
		"blank rows":        "\norders,0,10\n  \n,,\norders,1,0\n\n",
		"spaces":            " orders , 0 , 10 \norders,\t1, 0\n",
		"quoted":            `"orders","0","10"` + "\n" + `"orders", "1", "0"`,
		"semicolons":        "orders;0;10\norders;1;0\n",
		"tabs":              "orders\t0\t10\norders\t1\t0\n",
		"header":            "TOPIC,Partition,NEW-OFFSET\norders,0,10\norders,1,0\n",
		"header, reversed":  "offset;partition;topic\n10;0;orders\n0;1;orders\n",
		"several groups":    "\"a;b,c\",orders,0,7\nbilling,orders,0,10\nbilling,orders,1,0\n",
		"title":             "Offsets, as of 1 March;;\n\ntopic;partition;offset\norders;0;10\norders;1;0\n",
		"remarks":           "topic,partition,offset,Remarks\norders,0,10,replay\norders,1,0,see a;b\n",
		"remarks, short":    "topic;partition;offset;Note;By\norders;0;10\norders;1;0;a, b\n",
		"group at the end":  "topic,partition,offset,Consumer Group\norders,0,10,billing\norders,1,0,billing\nt,0,1,x",
		"Excel's separator": "sep=;\norders;0;10\norders;1;0\n",
		"padded":            "orders,0,10,,\norders,1,0,\n",
		"leading zeros":     "orders,00,010\norders,1,0\n",
	} {
		got, err := ParseOffsets([]byte(file), "billing")
		if diff := cmp.Diff(want, got.Offsets); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadOffsetsFileNamesTheLine(t *testing.T) {
	for file, want := range map[string]string{
		"orders,0,10\norders,1,\n":              "line 2: the offset is missing",
		"orders,0,10\n\norders,1\n":             "line 3: expected 3 fields",
		"orders,0,\norders,1,5\n":               "line 1: the offset is missing",
		"orders\norders,1,5\n":                  "line 1: expected 3 fields",
		"orders 0\norders,1,5\n":                "line 1: expected 3 fields",
		"orders 0 10\norders,1,5\n":             "line 1: expected 3 fields",
		"orders;0;10\norders,1,5\n":             "line 1: expected 3 fields",
		"billing,orders,0,\n":                   "line 1: the offset is missing",
		"orders,,5\n":                           "line 1: the partition is missing",
		",0,5\n":                                "line 1: the topic is missing",
		"orders,0,-1\n":                         `line 1: the offset, "-1", is not`,
		"orders,0,1.2E+11\n":                    `line 1: the offset, "1.2E+11", is not`,
		"orders,0,ten\norders,1,5\n":            `line 1: the offset, "ten", is not`,
		"orders,4294967296,1\n":                 "line 1: the partition",
		"orders,0,1\norders,0,1\n":              "line 2: orders/0 is already on line 1",
		"billing,orders,0,1\naudit,orders,0,\n": "line 2: the offset is missing",
		"\"orders,0,1\n":                        "line 1: extraneous or missing",
		"audit,orders,0,1\n":                    `no offsets for the group "billing"`,
		"":                                      "no offsets",
		"team,topic,partition,offset\na,t,0,1":  `line 1: the column "team" stands where the group would`,
		"orders;0;15;\norders,1,15\n":           "line 1: expected 3 fields",
		"orders;O;15 ok\norders,1,15\n":         "line 1: expected 3 fields",
		"orders 0 15 again\norders,1,15\n":      "line 1: expected 3 fields",
		"topic,partition,offset,New Offset\n":   "line 1: two columns could hold the offset",
		"topic,partition,offset\nt,0,1,000\n":   "line 2: expected 3 fields",
	} {
		got, err := ParseOffsets([]byte(file), "billing")
		if got.Offsets != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want an error with %q", file, got, err, want)
		}
	}
}

func FuzzOffsetsFile(f *testing.F) {
	f.Add("orders,0,10\r\norders,1,0")
	f.Add("Group;Topic;Partition;Offset\n\"g\";t;1;2\n")
	f.Fuzz(func(t *testing.T, file string) {
		parsed, err := ParseOffsets([]byte(file), "g")
		offsets := parsed.Offsets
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

func TestAnEndlessRowIsRefusedInLittleMemory(t *testing.T) {
	for _, piece := range []string{",", "\"\n\","} {
		data := bytes.Repeat([]byte(piece), 8<<20/len(piece))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ParseOffsets(data, "g")
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 2*uint64(len(data)) {
			t.Errorf("%d bytes of %q took %d", len(data), piece, used)
		}
		if err == nil || !strings.Contains(err.Error(), "line 1: a row is over the limit") {
			t.Errorf("%q gave %v", piece, err)
		}
	}
}

// FuzzOffsetsOfAnyGroup checks that a group's row is found, and not another's, whatever the group is
// called and however a spreadsheet saves the file.
func FuzzOffsetsOfAnyGroup(f *testing.F) {
	f.Add("billing", uint8(0), uint16(3), uint32(10))
	f.Add(",0,0", uint8(2), uint16(0), uint32(0))
	f.Add(`a;1;2,"b"`, uint8(7), uint16(0), uint32(0))
	f.Fuzz(func(t *testing.T, group string, style uint8, partition uint16, offset uint32) {
		if strings.TrimSpace(group) == "" || strings.ContainsFunc(group, unicode.IsControl) || len(group) > 1000 {
			return // No export holds such a group.
		}
		rows := [][]string{
			{"group", "topic", "partition", "offset"},
			{group + "2", "t", fmt.Sprint(partition), "7"},
			{group, "t", fmt.Sprint(partition), fmt.Sprint(offset)},
		}
		var file bytes.Buffer
		writer := csv.NewWriter(&file)
		writer.Comma, writer.UseCRLF = rune(",;\t"[style%3]), style&4 != 0
		writeErr := writer.WriteAll(rows[style>>3&1:])

		var want kadm.Offsets
		want.AddOffset("t", int32(partition), int64(offset), -1)
		got, err := ParseOffsets(file.Bytes(), group)
		if diff := cmp.Diff(want, got.Offsets); diff != "" || got.Skipped != 1 || err != nil || writeErr != nil {
			t.Errorf("%v and %v, with %d skipped, from\n%s%s", writeErr, err, got.Skipped, &file, diff)
		}
	})
}
