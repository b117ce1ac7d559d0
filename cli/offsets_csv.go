package cli

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kadm"
)

// offsetColumns says where each field of an offsets file is. Apache's tool
// writes topic,partition,offset, with the group in front if there are several.
type offsetColumns struct {
	group, topic, partition, offset int // group is -1 if there is none
	width                           int
}

// An offsetRow is a line of an offsets file.
type offsetRow struct {
	group, topic string
	partition    int32
}

func (s *session) readOffsetsFile(path, group string) (kadm.Offsets, error) {
	data, err := s.readInput(path)
	if err != nil {
		return nil, err
	}
	offsets, skipped, err := parseOffsetsFile(path, data, group)
	if len(skipped) > 0 {
		s.notef("Skipped %s of other groups, such as %q on line %d.", counted(len(skipped), "row"), skipped[0].group, skipped[0].line)
	}
	return offsets, err
}

type skippedRow struct {
	group string
	line  int
}

// parseOffsetsFile returns the offsets of group and the rows of other groups, if
// every row of the file is good.
func parseOffsetsFile(path string, data []byte, group string) (offsets kadm.Offsets, skipped []skippedRow, err error) {
	if !bytes.ContainsRune(data, '\n') { // spreadsheets on a Mac can end lines with CR alone
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separatorOf(data), -1, true
	reader.TrimLeadingSpace = reader.Comma != '\t'
	var columns offsetColumns
	lines := map[offsetRow]int{}
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, nil, inputErrorf(path, bad.StartLine, "%w", bad.Err)
		}
		filled := withoutPadding(fields)
		if len(filled) == 0 || columns.width == 0 && isTitle(filled) {
			continue
		}
		if columns.width == 0 {
			var header bool
			if columns, header = columnsOf(filled); header {
				continue
			}
		}
		fields = fields[:max(len(filled), min(len(fields), columns.width))]
		line, _ := reader.FieldPos(0)
		row, at, err := columns.read(fields, group)
		if err != nil {
			return nil, nil, inputErrorf(path, line, "%w", err)
		}
		if first, again := lines[row]; again {
			return nil, nil, inputErrorf(path, line, "%s/%d is already on line %d", row.topic, row.partition, first)
		}
		if lines[row] = line; row.group == group {
			offsets.AddOffset(row.topic, row.partition, at, -1)
		} else {
			skipped = append(skipped, skippedRow{row.group, line})
		}
	}
	if len(offsets) == 0 {
		return nil, nil, usageErrorf("%s has no offsets for the group %q", path, group)
	}
	return offsets, skipped, nil
}

// withoutPadding drops the empty cells that a spreadsheet puts at the end of a row.
func withoutPadding(fields []string) []string {
	for len(fields) > 0 && strings.TrimSpace(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

var rowLike = regexp.MustCompile(`^\s*[\w.-]+([\s,;|]+\d+)?\s*$|[\s,;|]\d+[\s,;|]+\d+\s*$`)

// isTitle reports whether a row above the table is a caption. A cell that could
// be a topic's name, or a row typed with spaces, is not: skipping it could lose
// a partition.
func isTitle(fields []string) bool {
	return len(fields) == 1 && !rowLike.MatchString(fields[0])
}

// separatorOf returns the last separator of the last line that has one. A title
// or a group's name can hold another, and both come first.
func separatorOf(data []byte) rune {
	for rest := data; len(rest) > 0; {
		start := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
		line := rest[start:]
		rest = rest[:start]
		line = bytes.TrimSpace(line)
		if i := bytes.LastIndexAny(line, ",;"); i >= 0 {
			return rune(line[i])
		}
		if bytes.ContainsRune(line, '\t') {
			return '\t'
		}
	}
	return ','
}

// columnsOf reads the layout from the first row, which may be a header.
func columnsOf(fields []string) (c offsetColumns, header bool) {
	named := func(names ...string) int {
		return slices.IndexFunc(fields, func(f string) bool {
			return slices.Contains(names, strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(f))))
		})
	}
	c = offsetColumns{named("group", "groupid"), named("topic"), named("partition"), named("offset", "newoffset"), len(fields)}
	// A column of an unknown name might be the group's, so a header may have none.
	understood := 3 + min(c.group+1, 1)
	switch {
	case min(c.topic, c.partition, c.offset) >= 0 && len(fields) == understood:
		return c, true
	case len(fields) >= 4, len(fields) == 3 && strings.ContainsFunc(fields[1], unicode.IsLetter): // or one that lacks its offset
		return offsetColumns{0, 1, 2, 3, 4}, false
	}
	return offsetColumns{-1, 0, 1, 2, 3}, false
}

func (c offsetColumns) read(fields []string, group string) (row offsetRow, at int64, err error) {
	if len(fields) != c.width {
		layout := "topic,partition,offset"
		if c.group >= 0 {
			layout = "group," + layout
		}
		return row, 0, fmt.Errorf("expected %d fields (%s), found %d", c.width, layout, len(fields))
	}
	row = offsetRow{group: group, topic: strings.TrimSpace(fields[c.topic])}
	if c.group >= 0 && fields[c.group] != group {
		if row.group = strings.TrimSpace(fields[c.group]); row.group == "" {
			return row, 0, errors.New("the group is missing")
		}
	}
	if row.topic == "" {
		return row, 0, errors.New("the topic is missing")
	}
	partition, err := wholeField("partition", fields[c.partition], 31)
	if err != nil {
		return row, 0, err
	}
	row.partition = int32(partition)
	at, err = wholeField("offset", fields[c.offset], 63)
	return row, at, err
}

func wholeField(name, field string, bits int) (int64, error) {
	if field = strings.TrimSpace(field); field == "" {
		return 0, fmt.Errorf("the %s is missing", name)
	}
	n, err := strconv.ParseUint(field, 10, bits)
	if err != nil {
		return 0, fmt.Errorf("the %s, %.40q, is not a whole number from 0 in plain digits", name, field)
	}
	return int64(n), nil
}
