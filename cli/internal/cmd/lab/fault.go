package lab

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
)

type faultOptions struct {
	url     string
	request labhttp.FaultRequest
}

func faultCommand() *app.Command {
	o := new(faultOptions)
	var details strings.Builder
	details.WriteString("A duration of 0 ends a delay. The faults are:\n\n")
	for _, f := range labhttp.Faults() {
		fmt.Fprintf(&details, "  %-35s  %s\n", f.Usage(), f.Summary)
	}
	details.WriteString("\n" + labhttp.InjectHelp)
	return &app.Command{
		Name: "lab-fault", Category: app.Lab, Operands: "FAULT [ARGUMENT…]", Offline: true,
		Summary: "Break or mend a running lab",
		Details: details.String(),
		Examples: []string{
			"kroute lab-fault stop-broker 2",
			"kroute lab-fault move-coordinator billing 3",
			"kroute lab-fault inject api=Produce topic=orders code=NOT_ENOUGH_REPLICAS count=3",
		},
		Flags: []cli.Flag{urlFlag(&o.url)},
		Parse: o.parse,
		Plan:  o.plan,
	}
}

func (o *faultOptions) parse(in app.Input) error {
	o.request = labhttp.FaultRequest{Fault: in.Operands[0], Args: in.Operands[1:]}
	if err := o.request.Check(); err != nil {
		return app.Usagef("%w", err)
	}
	if in.Lab || in.Given("scenario") {
		return app.Usagef("a throw-away lab would end with this command; start one with kroute lab")
	}
	return refuseCluster(in)
}

func (o *faultOptions) plan(ctx context.Context, _ *app.Session) (*app.Write, error) {
	lab, err := findLab(ctx, o.url)
	if err != nil {
		return nil, err
	}
	rows := []labhttp.FaultRequest{o.request}
	result := "would apply"
	return &app.Write{
		Then: func(ctx context.Context) error {
			result = "applied"
			err := lab.Apply(ctx, o.request)
			if err != nil {
				rows = nil
			}
			return err
		},
		Report: func() render.Report {
			headers := []string{"FAULT", "ARGUMENTS", "RESULT"}
			return render.TableReport(rows, headers, func(r labhttp.FaultRequest) []render.Cell {
				return []render.Cell{render.Text(r.Fault), render.Text(strings.Join(r.Args, " ")), render.Text(result)}
			})
		},
	}, nil
}
