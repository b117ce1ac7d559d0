package oncall

import (
	"context"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/routing"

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
		})
	}
	headers := []string{"KEY", "NAME", "CLASS", "FANOUT", "MUTATES", "RESEND-SAFE", "INTERNAL"}
	return s.Print(render.TableReport(rows, headers, apiRow.cells), nil)
}
