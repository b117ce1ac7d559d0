package admin_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver/admin"
)

// A portingRow is one row of a table of methods in docs/porting.md.
type portingRow struct {
	theirs           []string
	ours, difference string
}

func namesIn(cell string) (names []string) {
	for _, match := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(cell, -1) {
		names = append(names, match[1])
	}
	return names
}

func portingTable(t *testing.T, heading string) (rows []portingRow) {
	page, err := os.ReadFile("../../docs/porting.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); strings.HasPrefix(line, "| `") {
			rows = append(rows, portingRow{namesIn(cells[1]), strings.TrimSpace(cells[2]), strings.TrimSpace(cells[3])})
		}
	}
	if len(rows) == 0 {
		t.Fatalf("there is no table under %q", heading)
	}
	return rows
}

// signatureOf returns the type of a client's method without its receiver, or nil.
func signatureOf[C kadm.Client | admin.Client](name string) reflect.Type {
	method := reflect.ValueOf(new(C)).MethodByName(name)
	if !method.IsValid() {
		return nil
	}
	return method.Type()
}

// checkCounterparts checks a row that names calls of ours, or says why there is none.
func (row portingRow) checkCounterparts(t *testing.T) {
	ours := namesIn(row.ours)
	if len(ours) == 0 && (row.ours != "None" || row.difference == "") {
		t.Errorf("%s has no counterpart and no reason", row.theirs)
	}
	for _, name := range ours {
		if name != "Open" && signatureOf[admin.Client](name) == nil {
			t.Errorf("the counterpart %s does not exist", name)
		}
	}
}

func TestThePortingTableCoversKadm(t *testing.T) {
	var listed []string
	for _, row := range portingTable(t, "kadm's methods") {
		listed = append(listed, row.theirs...)
		sameName := strings.HasPrefix(row.ours, "The same")
		if !sameName {
			row.checkCounterparts(t)
		}
		for _, name := range row.theirs {
			theirs, ours := signatureOf[kadm.Client](name), signatureOf[admin.Client](name)
			if sameName != (ours != nil) || (row.ours == "The same") != (ours == theirs) {
				t.Errorf("%s is listed as %q, but kadm has %v and we have %v", name, row.ours, theirs, ours)
			}
			if row.ours == "The same name" && row.difference == "" {
				t.Errorf("%s has another signature, and the table does not say how", name)
			}
		}
	}
	var methods []string
	for method := range reflect.TypeFor[*kadm.Client]().Methods() {
		methods = append(methods, method.Name)
	}
	slices.Sort(listed)
	if diff := cmp.Diff(methods, listed); diff != "" {
		t.Errorf("the table differs from kadm's methods (-kadm +table):\n%s", diff)
	}
}

// The conformance suite holds the table's left column against Kafka's own jar.
func TestThePortingTableNamesRealCallsForJava(t *testing.T) {
	for _, row := range portingTable(t, "Admin's methods") {
		row.checkCounterparts(t)
	}
}
