package kafka

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Config describes a cluster. The zero value is three plaintext nodes.
type Config struct {
	// Version and Artifacts are as in [Install].
	Version   string
	Artifacts []string

	// Nodes is the number of nodes, with ids from 1; three by default. In KRaft
	// mode the first three are also the controller quorum, so only one of those
	// can be down at a time.
	Nodes int
	// Controllers, if set, is the number of dedicated controllers, which form a
	// dynamic quorum. Their ids follow those of the nodes, which are then only
	// brokers. It needs Kafka 4.0.
	Controllers int
	// Racks are dealt to the nodes in turn.
	Racks []string
	// Listeners maps the names of extra listeners to their security protocols,
	// as in {"SECURE": "SASL_SSL"}. PLAINTEXT is always there.
	Listeners map[string]string
	// Authorizer turns ACLs on. Plaintext clients are super users.
	Authorizer bool
	// Properties override the defaults on every node, and NodeProperties those.
	Properties     map[string]string
	NodeProperties func(id int32) map[string]string

	// JVMArgs gives a node extra JVM arguments, such as an agent; see [Jar].
	JVMArgs func(id int32) []string
	// Stock is as in [Program].
	Stock bool
}

// baseProperties suits a small cluster whose tests should not wait: few
// internal partitions, small buffers, quick rebalances, and leaders that move
// only when a test moves them.
func baseProperties(d *Distribution, nodes int) map[string]string {
	replicas := strconv.Itoa(min(nodes, 3))
	p := map[string]string{
		"auto.leader.rebalance.enable":             "false",
		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             "1000",
		"log.cleaner.dedupe.buffer.size":           "2097152",
		"log.index.size.max.bytes":                 "262144",
		"offsets.commit.timeout.ms":                "20000",
		"offsets.topic.num.partitions":             "12",
		"offsets.topic.replication.factor":         replicas,
		"replica.fetch.backoff.ms":                 "100",
		"replica.fetch.wait.max.ms":                "200",
		"transaction.state.log.min.isr":            "1",
		"transaction.state.log.num.partitions":     "6",
		"transaction.state.log.replication.factor": replicas,
	}
	if d.ZooKeeper() {
		return p
	}
	p["broker.heartbeat.interval.ms"] = "500"
	p["group.consumer.heartbeat.interval.ms"] = "500"
	p["group.consumer.min.heartbeat.interval.ms"] = "500"
	if d.AtLeast(4, 2) {
		p["group.share.heartbeat.interval.ms"] = "500"
		p["group.share.min.heartbeat.interval.ms"] = "500"
		p["group.streams.heartbeat.interval.ms"] = "500"
		p["group.streams.min.heartbeat.interval.ms"] = "500"
		p["group.streams.initial.rebalance.delay.ms"] = "0"
		p["share.coordinator.state.topic.min.isr"] = "1"
		p["share.coordinator.state.topic.num.partitions"] = "6"
		p["share.coordinator.state.topic.replication.factor"] = replicas
	}
	if d.AtLeast(4, 4) {
		const plugin = "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin"
		p["group.streams.topology.description.plugin.class"] = plugin
	}
	return p
}

// properties returns the text of a node's server.properties.
func (c *Cluster) properties(n *node) string {
	p := baseProperties(c.Distribution, len(c.nodes))
	p["log.dirs"] = strings.Join(c.LogDirs(n.id), ",")
	if racks := c.cfg.Racks; len(racks) > 0 {
		p["broker.rack"] = racks[int(n.id-1)%len(racks)]
	}

	var listeners []string
	protocols := []string{"PLAINTEXT:PLAINTEXT", "CONTROLLER:PLAINTEXT"}
	for _, name := range slices.Sorted(maps.Keys(n.addrs)) {
		listeners = append(listeners, name+"://"+n.addrs[name])
	}
	for name, protocol := range c.cfg.Listeners {
		protocols = append(protocols, name+":"+protocol)
	}
	p["listeners"] = strings.Join(listeners, ",")
	p["advertised.listeners"] = p["listeners"]
	p["listener.security.protocol.map"] = strings.Join(protocols, ",")
	p["inter.broker.listener.name"] = "PLAINTEXT"

	authorizer := "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	if c.ZooKeeper() {
		authorizer = "kafka.security.authorizer.AclAuthorizer"
		p["broker.id"] = fmt.Sprint(n.id)
		p["zookeeper.connect"] = c.zooKeeperAddr
		p["zookeeper.connection.timeout.ms"] = "120000"
	} else {
		c.addQuorum(p, n)
	}
	if c.cfg.Authorizer {
		p["authorizer.class.name"] = authorizer
		p["super.users"] = "User:ANONYMOUS"
	}

	maps.Copy(p, c.cfg.Properties)
	if c.cfg.NodeProperties != nil {
		maps.Copy(p, c.cfg.NodeProperties(n.id))
	}
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	for _, key := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s=%s\n", key, escape.Replace(p[key]))
	}
	return text.String()
}

func (c *Cluster) addQuorum(p map[string]string, n *node) {
	if len(c.controllers) > 0 {
		c.addDynamicQuorum(p, n)
		return
	}
	var voters []string
	for _, v := range c.nodes {
		if v.controllerAddr != "" {
			voters = append(voters, fmt.Sprintf("%d@%s", v.id, v.controllerAddr))
		}
	}
	p["node.id"] = fmt.Sprint(n.id)
	p["controller.quorum.voters"] = strings.Join(voters, ",")
	p["controller.listener.names"] = "CONTROLLER"
	p["initial.broker.registration.timeout.ms"] = "240000"
	p["process.roles"] = "broker"
	if n.controllerAddr != "" {
		p["process.roles"] += ",controller"
		p["listeners"] += ",CONTROLLER://" + n.controllerAddr
	}
}

// LogDirs returns a node's two log directories.
func (c *Cluster) LogDirs(id int32) []string {
	dir := c.node(id).dir
	return []string{filepath.Join(dir, "data-a"), filepath.Join(dir, "data-b")}
}
