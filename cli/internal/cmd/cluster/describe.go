package cluster

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
)

type describeOptions struct{ features bool }

func describeCommand() *app.Command {
	o := new(describeOptions)
	return &app.Command{
		Name: "describe-cluster", Category: app.Cluster,
		Summary: "Show the brokers, the active controller and the quorum",
		Details: `On KRaft the controller is the leader of the metadata quorum, not the random broker that Metadata
			names. A controller that is not a broker has a row of its own. LAG is the metadata records that a node has
			yet to fetch. Brokers that are down are listed, as fenced, from Kafka 4.0. With --bootstrap-controller it
			answers though no broker does, and shows the brokers only as observers of the quorum.`,
		Examples: []string{"kroute describe-cluster", "kroute describe-cluster --features"},
		Flags: []cli.Flag{
			app.Bool(&o.features, "features", "list the feature levels, such as metadata.version, instead"),
		},
		Run: o.run,
	}
}

// A clusterNode is a broker, a KRaft controller or both.
type clusterNode struct {
	Broker    int32    `json:"broker"`
	ClusterID string   `json:"cluster_id"`
	Host      *string  `json:"host"`
	Port      *int32   `json:"port"`
	Rack      *string  `json:"rack"`
	Roles     []string `json:"roles"`
	Fenced    *bool    `json:"fenced"`
	// Controller is true of the active controller, and null if that is not known.
	Controller  *bool  `json:"controller"`
	MetadataLag *int64 `json:"metadata_lag"`
	// LastFetch and DirectoryID are null for a node that is not in the quorum, and where Kafka does not say.
	LastFetch   *int64  `json:"last_fetch_timestamp"`
	DirectoryID *string `json:"directory_id"`
}

func (o *describeOptions) run(ctx context.Context, s *app.Session) error {
	if o.features {
		return describeFeatures(ctx, s)
	}
	cluster, err := s.Client.DescribeCluster(ctx)
	nodes := clusterNodes(cluster)
	return s.Print(render.NewReport(nodes, func(p *render.Page) {
		if len(nodes) > 0 {
			p.Linef(render.Plain, "%s", clusterHeadline(cluster))
		}
		p.Table("BROKER", "ADDRESS", "RACK", "ROLES", "STATE", "CONTROLLER", "LAG")
		for _, n := range nodes {
			p.Row(n.cells()...)
		}
		drawVoters(p, nodes)
	}), err)
}

func drawVoters(p *render.Page, nodes []clusterNode) {
	p.Aside("VOTER", "LAST FETCH", "DIRECTORY")
	for _, n := range nodes {
		if slices.Contains(n.Roles, "voter") {
			p.Row(render.Number(n.Broker), render.Instant(n.LastFetch), render.OptionalText(n.DirectoryID))
		}
	}
}

// addReplica takes in what the quorum knows of the node. A node that is both a
// voter and a broker may be listed twice, and the first counts.
func (n *clusterNode) addReplica(r admin.QuorumReplica, logEnd int64) {
	if r.LogEndOffset >= 0 {
		n.MetadataLag = cmp.Or(n.MetadataLag, new(logEnd-r.LogEndOffset))
	}
	if r.LastFetch > 0 {
		n.LastFetch = cmp.Or(n.LastFetch, &r.LastFetch)
	}
	n.DirectoryID = cmp.Or(n.DirectoryID, directoryText(r.DirectoryID))
}

func (n clusterNode) cells() []render.Cell {
	address, state, controller := render.Unknown(), render.Unknown(), render.Unknown()
	if n.Host != nil {
		address = render.Text(net.JoinHostPort(*n.Host, strconv.Itoa(int(*n.Port))))
		state = render.Text("live")
	}
	if n.Fenced != nil && *n.Fenced {
		state = render.Text("fenced").In(render.Bad)
	}
	if n.Controller != nil {
		controller = render.YesNo(*n.Controller)
	}
	return []render.Cell{
		render.Number(n.Broker), address, render.OptionalText(n.Rack), render.Text(strings.Join(n.Roles, ",")),
		state, controller, render.Optional(n.MetadataLag),
	}
}

func clusterHeadline(c admin.Cluster) string {
	mode, controller := "", "the controller is not known"
	if c.KRaft {
		mode = " runs on KRaft"
	} else if c.ZooKeeper {
		mode = " runs on ZooKeeper"
	}
	if c.Controller >= 0 {
		controller = "the controller is node " + strconv.Itoa(int(c.Controller))
	}
	if c.Quorum != nil {
		controller += ", in epoch " + strconv.Itoa(int(c.Quorum.Epoch))
	}
	headline := "Cluster " + c.ID + mode + "; " + controller + "."
	for _, f := range c.Features {
		if release := admin.ReleaseName(f.Name, f.Level); release != "" {
			headline += " Its metadata version is " + release + "."
		}
	}
	return headline
}

func clusterNodes(c admin.Cluster) []clusterNode {
	byID := make(map[int32]*clusterNode)
	node := func(id int32) *clusterNode {
		if byID[id] == nil {
			byID[id] = &clusterNode{Broker: id, ClusterID: c.ID}
			if c.Controller >= 0 {
				byID[id].Controller = new(id == c.Controller)
			}
		}
		return byID[id]
	}
	for _, b := range c.Brokers {
		n := node(b.ID)
		n.Host, n.Port, n.Fenced, n.Roles = &b.Host, &b.Port, &b.Fenced, []string{"broker"}
		if b.Rack != "" {
			n.Rack = &b.Rack
		}
	}
	if q := c.Quorum; q != nil {
		replicas := slices.Concat(q.Voters, q.Observers)
		var end int64
		for _, r := range replicas {
			end = max(end, r.LogEndOffset)
		}
		for i, r := range replicas {
			n := node(r.ID)
			if i < len(q.Voters) {
				n.Roles = append(n.Roles, "voter")
			} else if n.Roles == nil {
				n.Roles = []string{"observer"}
			}
			n.addReplica(r, end)
		}
	}
	var nodes []clusterNode
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		nodes = append(nodes, *byID[id])
	}
	return nodes
}
