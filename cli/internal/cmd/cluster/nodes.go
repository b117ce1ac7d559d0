package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// nodeOptions serve the three commands that change one node's place in the cluster.
type nodeOptions struct{ admin.Voter }

func unregisterBrokerCommand() *app.Command {
	o := new(nodeOptions)
	return &app.Command{
		Name: "unregister-broker", Category: app.Cluster, Operands: "ID", Asks: true,
		Summary: "Make a KRaft cluster forget a broker that has gone for good",
		Details: `It is the last step of decommissioning: cordon the broker, drain it with plan-balance, and stop it.
			A broker that is alive or still holds replicas is refused.`,
		Examples: []string{"kroute unregister-broker 4"},
		Parse:    o.parse,
		Plan: func(ctx context.Context, s *app.Session) (*app.Write, error) {
			plan, err := change.UnregisterBroker(ctx, s.Client, o.ID)
			return nodeWrite(plan, "Unregister broker", "unregistered"), err
		},
	}
}

func addVoterCommand() *app.Command {
	o := new(nodeOptions)
	return &app.Command{
		Name: "add-voter", Category: app.Cluster, Operands: "ID", Asks: true,
		Summary: "Make a running controller a voter of a dynamic KRaft quorum",
		Details: `The controller must have caught up as an observer, which describe-cluster shows. A change that would
			leave the quorum with no live majority is refused.`,
		Examples: []string{"kroute add-voter 1004 --listener CONTROLLER://controller-4:9093"},
		Flags: []cli.Flag{
			app.Each("listener", "where the other controllers reach it, as `NAME://HOST:PORT`", o.addListener),
			o.directoryFlag(),
		},
		Parse: o.parse,
		Plan: func(ctx context.Context, s *app.Session) (*app.Write, error) {
			if len(o.Listeners) == 0 {
				return nil, app.Usagef("missing --listener NAME://HOST:PORT")
			}
			plan, err := change.AddVoter(ctx, s.Client, o.Voter)
			return nodeWrite(plan, "Add voter", "added"), err
		},
	}
}

func removeVoterCommand() *app.Command {
	o := new(nodeOptions)
	return &app.Command{
		Name: "remove-voter", Category: app.Cluster, Operands: "ID", Asks: true,
		Summary:  "Take a controller out of a dynamic KRaft quorum",
		Details:  "Do this before the controller is stopped. It is refused if the other voters have no live majority.",
		Examples: []string{"kroute remove-voter 1003"},
		Flags:    []cli.Flag{o.directoryFlag()},
		Parse:    o.parse,
		Plan: func(ctx context.Context, s *app.Session) (*app.Write, error) {
			plan, err := change.RemoveVoter(ctx, s.Client, o.ID, o.DirectoryID)
			return nodeWrite(plan, "Remove voter", "removed"), err
		},
	}
}

func (o *nodeOptions) parse(in app.Input) error {
	ids, err := app.ParseIDs(in.Operands[0], ",")
	if err != nil || len(ids) != 1 {
		return app.Usagef("ID is the number of one node, not %q", in.Operands[0])
	}
	o.ID = ids[0]
	return nil
}

func (o *nodeOptions) directoryFlag() cli.Flag {
	const usage = "the node's directory `ID`, as describe-cluster shows it; by default the one that it has now"
	return app.Parsed("directory-id", usage, func(text string) error {
		id, err := base64.RawURLEncoding.DecodeString(text)
		if err != nil || len(id) != len(o.DirectoryID) {
			return app.Usagef("--directory-id takes 22 characters, as describe-cluster shows them, not %q", text)
		}
		o.DirectoryID = [16]byte(id)
		return nil
	})
}

func (o *nodeOptions) addListener(text string) error {
	name, address, _ := strings.Cut(text, "://")
	host, portText, _ := net.SplitHostPort(address) // Without a port the next line fails.
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || name == "" || host == "" || port == 0 {
		return app.Usagef("--listener takes NAME://HOST:PORT, not %q", text)
	}
	o.Listeners = append(o.Listeners, admin.Listener{Name: strings.ToUpper(name), Host: host, Port: uint16(port)})
	return nil
}

// directoryText gives a directory id as Kafka spells it, or nil for none.
func directoryText(id [16]byte) *string { return render.NonEmpty(admin.TopicIDText(id)) }

type nodeRow struct {
	ID          int32   `json:"id"`
	DirectoryID *string `json:"directory_id"`
	Old         *string `json:"old"`
	New         *string `json:"new"`
	render.Outcome
}

// nodeWrite returns nil if there is no plan.
func nodeWrite(plan *change.Plan[*change.NodeChange], action, done string) *app.Write {
	if plan == nil {
		return nil
	}
	c := plan.Changes[0]
	return &app.Write{Plan: plan, Ask: true, Action: fmt.Sprint(action, " ", c.ID), Report: func() render.Report {
		rows := []nodeRow{{
			ID: c.ID, DirectoryID: directoryText(c.DirectoryID),
			Old: render.NonEmpty(c.Old), New: render.NonEmpty(c.New),
			Outcome: render.OutcomeOf(c, done),
		}}
		return render.StatusReport(rows, []string{"NODE", "DIRECTORY", "OLD", "NEW"}, func(r nodeRow) []render.Cell {
			return []render.Cell{
				render.Number(r.ID), render.OptionalText(r.DirectoryID),
				render.OptionalText(r.Old), render.OptionalText(r.New),
			}
		})
	}}
}
