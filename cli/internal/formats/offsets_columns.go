package formats

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// offsetColumns says where each field of an offsets file is.
type offsetColumns struct {
	group, topic, partition, offset int // group is -1 if there is none
	width                           int
}

// An offsetRow is what a row of an offsets file is about.
type offsetRow struct {
	group, topic string
	partition    int32
}

// columnRole says what a header cell names, or returns "" for a column to ignore.
func columnRole(cell string) string {
	name := strings.NewReplacer("-", "", "_", "", " ", "", ".", "").Replace(strings.ToLower(strings.TrimSpace(cell)))
	switch {
	case name == "topic", name == "partition", name == "offset":
		return name
	case name == "newoffset":
		return "offset"
	case name == "consumer", strings.Contains(name, "group"):
		return "group"
	}
	return ""
}

// headerColumns reads the layout from a header, and returns nil for any other row.
func headerColumns(cells []string) (*offsetColumns, error) {
	roles := make([]string, len(cells))
	for i, cell := range cells {
		roles[i] = columnRole(cell)
	}
	c := &offsetColumns{
		group: slices.Index(roles, "group"), topic: slices.Index(roles, "topic"),
		partition: slices.Index(roles, "partition"), offset: slices.Index(roles, "offset"), width: len(cells),
	}
	if min(c.topic, c.partition, c.offset) < 0 {
		return nil, nil
	}
	for i, role := range roles {
		if role != "" && slices.Index(roles, role) < i {
			return nil, fmt.Errorf("two columns could hold the %s; rename or remove one", role)
		}
	}
	// Taking several groups' rows for one group's would move its offsets to theirs.
	if c.group < 0 && c.topic == 1 && roles[0] == "" && strings.TrimSpace(cells[0]) != "" {
		return nil, fmt.Errorf(`the column %.40q stands where the group would; call it "group", or move it to the end`,
			cells[0])
	}
	return c, nil
}

// apacheColumns gives the layout of a file with no header, from its first row.
// That is topic,partition,offset, with the group in front if there are several.
func apacheColumns(fields []string) *offsetColumns {
	lacksOnlyOffset := len(fields) == 3 && strings.ContainsFunc(fields[1], unicode.IsLetter)
	if len(fields) >= 4 || lacksOnlyOffset {
		return &offsetColumns{group: 0, topic: 1, partition: 2, offset: 3, width: 4}
	}
	return &offsetColumns{group: -1, topic: 0, partition: 1, offset: 2, width: 3}
}

// read takes a row's fields. Without a group column, the row is for group.
func (c *offsetColumns) read(fields []string, group string) (row offsetRow, offset int64, err error) {
	needed := 1 + max(c.group, c.topic, c.partition, c.offset)
	if filled := len(withoutPadding(fields)); len(fields) < needed || filled > c.width {
		layout := "topic,partition,offset"
		if c.group >= 0 {
			layout = "group," + layout
		}
		return row, 0, fmt.Errorf("expected %d fields (%s), found %d", c.width, layout, filled)
	}

	row = offsetRow{group: group, topic: strings.TrimSpace(fields[c.topic])}
	if c.group >= 0 && fields[c.group] != group {
		row.group = strings.TrimSpace(fields[c.group])
		if row.group == "" {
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
	offset, err = wholeField("offset", fields[c.offset], 63)
	return row, offset, err
}

func wholeField(name, field string, bits int) (int64, error) {
	field = strings.TrimSpace(field)
	if field == "" {
		return 0, fmt.Errorf("the %s is missing", name)
	}
	n, err := strconv.ParseUint(field, 10, bits)
	if err != nil {
		return 0, fmt.Errorf("the %s, %.40q, is not a whole number from 0 in plain digits", name, field)
	}
	return int64(n), nil
}
