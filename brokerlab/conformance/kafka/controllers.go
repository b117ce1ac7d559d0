package kafka

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
