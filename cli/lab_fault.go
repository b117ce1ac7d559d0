package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab/labhttp"
)

func labAddressFlag() cli.Flag {
	return &cli.StringFlag{Name: "http", Value: fmt.Sprint("http://127.0.0.1:", labHTTPPort), Usage: "the `URL` that kroute lab printed"}
}

func labFaultCommand() *command {
	var details strings.Builder
	details.WriteString("A duration of 0 ends a delay. The faults are:\n\n")
	for _, f := range labhttp.Faults() {
		fmt.Fprintf(&details, "  %-35s  %s\n", f.Usage(), f.Summary)
	}
	return &command{
		name: "lab-fault", category: categoryLab, operands: "FAULT [ARGUMENT…]", offline: true, effect: writes,
		summary:  "Break or mend a running lab",
		details:  details.String(),
		examples: []string{"kroute lab-fault stop-broker 2", "kroute lab-fault move-coordinator billing 3"},
		flags:    []cli.Flag{labAddressFlag()},
		run:      runLabFault,
	}
}

func runLabFault(ctx context.Context, s *session) error {
	request := labhttp.FaultRequest{Fault: s.args[0], Args: s.args[1:]}
	if err := request.Check(); err != nil {
		return usageErrorf("%w", err)
	}
	if s.flags.Bool("lab") || s.flags.IsSet("scenario") {
		return usageErrorf("a throw-away lab would end with this command; start one with kroute lab")
	}
	lab, _, err := s.findLab(ctx, s.flags.String("http"))
	if err != nil {
		return err
	}
	outcome := func(word string) report {
		return tableReport([]labhttp.FaultRequest{request}, []string{"FAULT", "ARGUMENTS", "RESULT"}, func(r labhttp.FaultRequest) []cell {
			return []cell{text(r.Fault), text(strings.Join(r.Args, " ")), text(word)}
		})
	}
	return s.apply(outcome("would apply"), nil, "", func(ctx context.Context) error {
		if err := lab.Apply(ctx, request); err != nil {
			return err
		}
		return s.print(outcome("applied"), nil)
	})
}

// findLab makes sure, with a read, that a lab is what answers at url.
func (s *session) findLab(ctx context.Context, url string) (*labhttp.Client, labhttp.State, error) {
	if err := s.refuseCluster(); err != nil {
		return nil, labhttp.State{}, err
	}
	lab, err := labhttp.NewClient(url)
	if err != nil {
		return nil, labhttp.State{}, usageErrorf("--http: %w", err)
	}
	state, err := lab.State(ctx)
	if err != nil {
		return nil, state, fmt.Errorf("%w; start one with kroute lab, or name it with --http", err)
	}
	return lab, state, nil
}
