package cli

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver/admin"
)

func clusterCommands() []*command {
	return []*command{
		describeClusterCommand(), describeLogDirsCommand(), alterLogDirsCommand(), updateFeaturesCommand(),
		electLeadersCommand(), listReassignmentsCommand(), reassignPartitionsCommand(),
	}
}

func describeClusterCommand() *command {
	return &command{
		name: "describe-cluster", category: categoryCluster,
		summary: "Show the brokers, the active controller and the quorum",
		details: "On KRaft the controller is the leader of the metadata quorum, not the random broker that Metadata names. " +
			"A controller that is not a broker has a row of its own. LAG is the metadata records that a node has yet to fetch. " +
			"Brokers that are down are listed, as fenced, from Kafka 4.0.",
		examples: []string{"kroute describe-cluster", "kroute describe-cluster --features"},
		flags:    []cli.Flag{boolFlag("features", "list the feature levels, such as metadata.version, instead")},
		run:      runDescribeCluster,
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
}

func runDescribeCluster(ctx context.Context, s *session) error {
	if s.flags.Bool("features") {
		return runDescribeFeatures(ctx, s)
	}
	cluster, err := s.admin.DescribeCluster(ctx)
	nodes := clusterNodes(cluster)
	return s.print(newReport(nodes, func(p *page) {
		if len(nodes) > 0 {
			p.linef(tonePlain, "%s", clusterHeadline(cluster))
		}
		p.table("BROKER", "ADDRESS", "RACK", "ROLES", "STATE", "CONTROLLER", "LAG")
		for _, n := range nodes {
			address, state, controller := unknown(), unknown(), unknown()
			if n.Host != nil {
				address, state = text(net.JoinHostPort(*n.Host, strconv.Itoa(int(*n.Port)))), text("live")
			}
			if n.Fenced != nil && *n.Fenced {
				state = text("fenced").in(toneBad)
			}
			if n.Controller != nil {
				controller = yesNo(*n.Controller)
			}
			p.row(number(n.Broker), address, optionalText(n.Rack), text(strings.Join(n.Roles, ",")), state, controller, optional(n.MetadataLag))
		}
	}), err)
}

func clusterHeadline(c admin.Cluster) string {
	mode, controller := "ZooKeeper", "the controller is not known"
	if c.KRaft {
		mode = "KRaft"
	}
	if c.Controller >= 0 {
		controller = "the controller is node " + strconv.Itoa(int(c.Controller))
	}
	if c.Quorum != nil {
		controller += ", in epoch " + strconv.Itoa(int(c.Quorum.Epoch))
	}
	return "Cluster " + c.ID + " runs on " + mode + "; " + controller + "."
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
			if r.LogEndOffset >= 0 {
				n.MetadataLag = cmp.Or(n.MetadataLag, new(end-r.LogEndOffset))
			}
		}
	}
	var nodes []clusterNode
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		nodes = append(nodes, *byID[id])
	}
	return nodes
}
