package oncall

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/routing"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/human"
)

func routesCommand() *app.Command {
	return &app.Command{
		Name: "routes", Category: app.Routing, Offline: true,
		Summary:  "Print the routing table: which kind of broker serves each API",
		Examples: []string{"kroute routes"},
		Run:      runRoutes,
	}
}

// ParseAPI reads an API's name, in any case and with or without dashes, or its number.
func ParseAPI(word string) (kmsg.Key, error) {
	plain := strings.NewReplacer("-", "", "_", "").Replace(word)
	for _, key := range app.APIKeys() {
		named := strings.EqualFold(plain, routing.Name(key)) || strings.EqualFold(plain, key.Name())
		if named || word == strconv.Itoa(int(key)) {
			return key, nil
		}
	}
	return 0, app.Usagef("unknown API %q (kroute routes lists them)%s",
		word, human.DidYouMean(plain, app.APINames()))
}

// An apiRow is one row of the routing table.
type apiRow struct {
	Key        int16  `json:"key"`
	Name       string `json:"name"`
	Class      string `json:"class"`
	Fanout     string `json:"fanout"`
	Mutates    bool   `json:"mutates"`
	ResendSafe bool   `json:"resend_safe"`
	Internal   bool   `json:"internal"`
	Listener   string `json:"listener"`
}

// routesFormat is the version of what routes prints as JSON. It changes when a key
// goes or changes its meaning, and not when one is added.
const routesFormat = 1

type routesSummary struct {
	Format int `json:"format"`
	// ErrorActions leaves out each code that is the answer for every API.
	ErrorActions []errorAction `json:"error_actions"`
}

// An errorAction is what a router does about one code in the replies of some APIs.
type errorAction struct {
	Code   int16   `json:"code"`
	Name   string  `json:"name"`
	Action string  `json:"action"`
	Keys   []int16 `json:"keys"`
	// Ambiguous is true if a write may have been applied all the same.
	Ambiguous bool `json:"ambiguous"`
}

func errorActions() []errorAction {
	var actions []errorAction
	// kerr gives UnknownServerError for a code beyond those that it knows.
	for code := int16(1); kerr.TypedErrorForCode(code).Code == code; code++ {
		keys := map[routing.Action][]int16{}
		for _, key := range app.APIKeys() {
			if action := routing.OnError(key, code); action != routing.Final {
				keys[action] = append(keys[action], key.Int16())
			}
		}
		for _, action := range slices.Sorted(maps.Keys(keys)) {
			actions = append(actions, errorAction{
				Code: code, Name: resolver.Code(kerr.ErrorForCode(code)), Action: action.String(),
				Keys: keys[action], Ambiguous: routing.Ambiguous(code),
			})
		}
	}
	return actions
}

func (r apiRow) cells() []render.Cell {
	return []render.Cell{
		render.Number(r.Key), render.Text(r.Name), render.Text(r.Class), render.Text(r.Fanout),
		render.YesNo(r.Mutates), render.YesNo(r.ResendSafe), render.YesNo(r.Internal),
	}
}

func runRoutes(_ context.Context, s *app.Session) error {
	var rows []apiRow
	for _, key := range app.APIKeys() {
		r := routing.Of(key)
		rows = append(rows, apiRow{
			Key: key.Int16(), Name: routing.Name(key), Class: r.String(), Fanout: r.Spread.String(),
			Mutates: r.Mutates, ResendSafe: r.ResendSafe, Internal: r.Internal,
			Listener: routing.ListenersOf(key).String(),
		})
	}
	headers := []string{"KEY", "NAME", "CLASS", "FANOUT", "MUTATES", "RESEND-SAFE", "INTERNAL"}
	report := render.TableReport(rows, headers, apiRow.cells)
	report.Summary = routesSummary{Format: routesFormat, ErrorActions: errorActions()}
	return s.Print(report, nil)
}
