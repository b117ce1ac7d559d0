package formats

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// The limits of an offsets file. The CSV reader needs some 40 bytes for each
// comma of a row, so it is the row's length that bounds its memory.
const (
	maxOffsetRows     = 1_000_000
	maxOffsetRowBytes = 64 << 10
)

// OffsetsFile is what an offsets file holds for one group.
type OffsetsFile struct {
	Offsets kadm.Offsets
	// Skipped counts the rows of other groups.
	Skipped           int
	FirstSkippedGroup string
	FirstSkippedLine  int
}

// ParseOffsets reads the CSV of kafka-consumer-groups, as people and spreadsheets
// save it. Every row must be good, also those of other groups.
func ParseOffsets(data []byte, group string) (OffsetsFile, error) {
	parser := offsetsParser{group: group, lines: map[offsetRow]int{}}
	if err := eachCSVRow(data, parser.add); err != nil {
		return OffsetsFile{}, err
	}
	if len(parser.file.Offsets) == 0 {
		return OffsetsFile{}, fmt.Errorf("it has no offsets for the group %q", group)
	}
	return parser.file, nil
}

// eachCSVRow calls visit for each row that is not blank.
func eachCSVRow(data []byte, visit func(line int, fields []string) error) error {
	// Spreadsheets on a Mac can end lines with CR alone.
	if !bytes.ContainsRune(data, '\n') && bytes.ContainsRune(data, '\r') {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	source := &io.LimitedReader{R: bytes.NewReader(data)}
	reader := csv.NewReader(source)
	reader.Comma = separatorOf(data)
	reader.FieldsPerRecord = -1
	reader.ReuseRecord = true
	reader.TrimLeadingSpace = reader.Comma != '\t'
	for {
		start := reader.InputOffset()
		source.N = maxOffsetRowBytes
		fields, err := reader.Read()
		bad, isBad := errors.AsType[*csv.ParseError](err)
		switch {
		case source.N == 0:
			line := 1 + bytes.Count(data[:start], []byte("\n"))
			return &Error{Line: line, Cause: fmt.Sprintf("a row is over the limit of %d KiB", maxOffsetRowBytes>>10)}
		case isBad:
			return &Error{Line: bad.StartLine, Cause: bad.Err.Error()}
		case err != nil: // Nothing but the end of the data is left.
			return nil
		case len(withoutPadding(fields)) == 0:
			continue
		}
		line, _ := reader.FieldPos(0)
		if err := visit(line, fields); err != nil {
			return &Error{Line: line, Cause: err.Error()}
		}
	}
}

// separatorOf returns the separator of the last line that has one. It looks just
// before a number first, since a name or a remark can hold another separator.
func separatorOf(data []byte) rune {
	for rest := data; len(rest) > 0; {
		start := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
		line := bytes.TrimSpace(rest[start:min(len(rest), start+maxOffsetRowBytes)])
		rest = rest[:start]
		for _, between := range []*regexp.Regexp{betweenLastNumbers, betweenTwoNumbers} {
			if match := between.FindSubmatch(line); match != nil {
				return rune(match[1][0])
			}
		}
		if i := bytes.LastIndexAny(line, ",;"); i >= 0 {
			return rune(line[i])
		}
		if bytes.ContainsRune(line, '\t') {
			return '\t'
		}
	}
	return ','
}

var (
	betweenTwoNumbers  = regexp.MustCompile(`[,;\t][\s"]*\d+[ "]*([,;\t])[\s"]*\d`)
	betweenLastNumbers = regexp.MustCompile(betweenTwoNumbers.String() + `\d*"?$`)
)

// withoutPadding drops the empty cells that a spreadsheet puts at the end of a row.
func withoutPadding(fields []string) []string {
	for len(fields) > 0 && strings.TrimSpace(fields[len(fields)-1]) == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

type offsetsParser struct {
	group   string
	columns *offsetColumns // nil above the table
	lines   map[offsetRow]int
	file    OffsetsFile
}

func (p *offsetsParser) add(line int, fields []string) (err error) {
	if p.columns == nil {
		filled := withoutPadding(fields)
		// Excel's first line can name the separator, which is found without it.
		if isTitle(filled) || len(filled) == 1 && filled[0] == "sep=" {
			return nil
		}
		if p.columns, err = headerColumns(filled); p.columns != nil || err != nil {
			return err
		}
		p.columns = apacheColumns(filled)
	}

	row, offset, err := p.columns.read(fields, p.group)
	if err != nil {
		return err
	}
	if first, again := p.lines[row]; again {
		return fmt.Errorf("%s/%d is already on line %d", row.topic, row.partition, first)
	}
	if len(p.lines) == maxOffsetRows {
		return fmt.Errorf("the file is over the limit of %d rows", maxOffsetRows)
	}
	p.lines[row] = line
	if row.group == p.group {
		p.file.Offsets.AddOffset(row.topic, row.partition, offset, -1)
		return nil
	}
	if p.file.Skipped == 0 {
		p.file.FirstSkippedGroup = row.group
		p.file.FirstSkippedLine = line
	}
	p.file.Skipped++
	return nil
}

// couldBeData matches a lone word, a number as the second or third word, two
// numbers in a row, and two separators.
var couldBeData = regexp.MustCompile(
	`^\s*\S+\s*$|^\s*([^\s,;|]+[\s,;|]+){1,2}-?\d+([\s,;|]|$)|[\s,;|]\d+[\s,;|]+\d+([\s,;|]|$)|[,;|\t].*[,;|\t]`)

// isTitle reports whether a row above the table is a caption. A row that could be
// mistyped data is not, since skipping it could lose a partition.
func isTitle(fields []string) bool { return len(fields) == 1 && !couldBeData.MatchString(fields[0]) }
