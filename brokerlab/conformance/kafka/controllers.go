package kafka

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// processes lists the nodes and then the dedicated controllers, in the order of their ids.
func (c *Cluster) processes() []*node { return slices.Concat(c.nodes, c.controllers) }

// ControllerAddrs returns the addresses of the dedicated controllers, in the order of their ids.
func (c *Cluster) ControllerAddrs() []string {
	addrs := make([]string, len(c.controllers))
	for i, n := range c.controllers {
		addrs[i] = n.controllerAddr
	}
	return addrs
}

func (c *Cluster) addController() (err error) {
	id := int32(len(c.processes()) + 1)
	n := &node{id: id, dir: filepath.Join(c.dir, fmt.Sprint("controller-", id)), directoryID: randomID()}
	c.controllers = append(c.controllers, n)
	if n.controllerAddr, err = c.reserve(); err != nil {
		return err
	}
	return os.Mkdir(n.dir, 0o755)
}

// startControllers returns once all dedicated controllers have registered with their leader. On a
// busy machine, a broker that starts beside them can fail to register for good.
func (c *Cluster) startControllers(ctx context.Context) error {
	for _, n := range c.controllers {
		if err := c.launch(ctx, n); err != nil {
			return err
		}
	}
	for _, n := range c.controllers {
		for !c.knowsTheQuorum(ctx, n) {
			if !n.process.Load().running() || ctx.Err() != nil {
				return fmt.Errorf("controller %d did not join its quorum:\n%s", n.id, c.Log(n.id))
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil
}

func (c *Cluster) knowsTheQuorum(ctx context.Context, n *node) bool {
	const controllerEndpoints = 2
	reply, err := askAt(ctx, n.controllerAddr, &kmsg.DescribeClusterRequest{EndpointType: controllerEndpoints})
	if err != nil {
		return false
	}
	quorum := reply.(*kmsg.DescribeClusterResponse)
	return quorum.ControllerID >= 0 && len(quorum.Brokers) == len(c.controllers)
}

func (c *Cluster) addDynamicQuorum(p map[string]string, n *node) {
	p["node.id"] = fmt.Sprint(n.id)
	p["controller.quorum.bootstrap.servers"] = strings.Join(c.ControllerAddrs(), ",")
	p["controller.listener.names"] = "CONTROLLER"
	p["initial.broker.registration.timeout.ms"] = "240000"
	p["process.roles"] = "broker"
	if n.controllerAddr != "" {
		p["process.roles"] = "controller"
		p["listeners"] = "CONTROLLER://" + n.controllerAddr
		p["advertised.listeners"] = p["listeners"]
		p["log.dirs"] = c.LogDirs(n.id)[0]
	}
}

// quorumFlag tells the storage tool about a dynamic quorum, and is empty without one.
func (c *Cluster) quorumFlag(n *node) string {
	if len(c.controllers) == 0 {
		return ""
	}
	if n.controllerAddr == "" {
		return "--no-initial-controllers"
	}
	var voters []string
	for _, v := range c.controllers {
		voters = append(voters, fmt.Sprintf("%d@%s:%s", v.id, v.controllerAddr, v.directoryID))
	}
	return "--initial-controllers=" + strings.Join(voters, ",")
}
