package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

//go:embed Format.java
var formatSource []byte

// A Cluster is a running Kafka cluster. Its distribution's methods run tools
// and clients. A method that takes a node id panics if there is no such node.
type Cluster struct {
	*Distribution
	cfg           Config
	dir           string
	nodes         []*node
	controllers   []*node
	ports         []Port
	zooKeeper     *process
	zooKeeperAddr string
}

type node struct {
	id             int32
	dir            string
	addrs          map[string]string // By listener name.
	controllerAddr string
	directoryID    string                  // Of a dedicated controller.
	process        atomic.Pointer[process] // Nil while the node is meant to be down.
}

func (n *node) propertiesFile() string { return filepath.Join(n.dir, "server.properties") }
func (n *node) logFile() string        { return filepath.Join(n.dir, "server.log") }

// Start runs a cluster and returns once every node lists all of them. The
// context bounds the start only; the cluster runs until Close.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	if cfg.Nodes < 0 || cfg.Nodes > 9 {
		return nil, fmt.Errorf("a cluster has 1 to 9 nodes, not %d", cfg.Nodes)
	}
	d, err := Install(ctx, cfg.Version, cfg.Artifacts...)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kroute-kafka-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Distribution: d, cfg: cfg, dir: dir}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting Kafka %s: %w", d.Version, err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	for i := range cmp.Or(c.cfg.Nodes, 3) {
		if err := c.addNode(int32(i + 1)); err != nil {
			return err
		}
	}
	for range c.cfg.Controllers {
		if err := c.addController(); err != nil {
			return err
		}
	}
	if c.ZooKeeper() {
		if err := c.startZooKeeper(ctx); err != nil {
			return err
		}
	}
	for _, n := range c.processes() {
		if err := os.WriteFile(n.propertiesFile(), []byte(c.properties(n)), 0o600); err != nil {
			return err
		}
	}
	if !c.ZooKeeper() {
		if err := c.format(ctx); err != nil {
			return err
		}
	}
	if err := c.startControllers(ctx); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := c.launch(ctx, n); err != nil {
			return err
		}
	}
	return c.awaitBrokers(ctx)
}

func (c *Cluster) addNode(id int32) (err error) {
	n := &node{id: id, dir: filepath.Join(c.dir, fmt.Sprint("node-", id)), addrs: map[string]string{}}
	c.nodes = append(c.nodes, n)
	for _, name := range append(slices.Collect(maps.Keys(c.cfg.Listeners)), "PLAINTEXT") {
		if n.addrs[name], err = c.reserve(); err != nil {
			return err
		}
	}
	if !c.ZooKeeper() && id <= 3 && c.cfg.Controllers == 0 {
		if n.controllerAddr, err = c.reserve(); err != nil {
			return err
		}
	}
	return os.Mkdir(n.dir, 0o755)
}

func (c *Cluster) reserve() (string, error) {
	p, err := ReservePort()
	if err != nil {
		return "", err
	}
	c.ports = append(c.ports, p)
	return p.Addr, nil
}

func (c *Cluster) startZooKeeper(ctx context.Context) (err error) {
	if c.zooKeeperAddr, err = c.reserve(); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(c.zooKeeperAddr)
	file := filepath.Join(c.dir, "zookeeper.properties")
	text := fmt.Sprintf("dataDir=%s\nclientPortAddress=%s\nclientPort=%s\n"+
		"tickTime=500\nmaxSessionTimeout=60000\nadmin.enableServer=false\nforceSync=no\n",
		filepath.ToSlash(filepath.Join(c.dir, "zookeeper")), host, port)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	c.zooKeeper, err = c.spawn(ctx, filepath.Join(c.dir, "zookeeper.log"),
		Program{Main: "org.apache.zookeeper.server.ZooKeeperServerMain", Args: []string{file}})
	return err
}

func (c *Cluster) launch(ctx context.Context, n *node) error {
	program := Program{Main: "kafka.Kafka", Args: []string{n.propertiesFile()}, Stock: c.cfg.Stock}
	if c.cfg.JVMArgs != nil {
		program.JVMArgs = c.cfg.JVMArgs(n.id)
	}
	p, err := c.spawn(ctx, n.logFile(), program)
	n.process.Store(p)
	return err
}

// format runs Apache's storage tool for every node, in one JVM to save time.
func (c *Cluster) format(ctx context.Context) error {
	source := filepath.Join(c.dir, "Format.java")
	if err := os.WriteFile(source, formatSource, 0o600); err != nil {
		return err
	}
	args := []string{randomID()}
	for _, n := range c.processes() {
		args = append(args, n.propertiesFile(), c.quorumFlag(n))
	}
	_, err := c.Run(ctx, source, args...)
	return err
}

// randomID returns a Kafka UUID that no tool takes for a flag.
func randomID() string {
	id := make([]byte, 16)
	rand.Read(id[1:])
	return base64.RawURLEncoding.EncodeToString(id)
}

func (c *Cluster) node(id int32) *node { return c.processes()[id-1] }

// IDs returns the ids of all nodes, up or down.
func (c *Cluster) IDs() []int32 {
	ids := make([]int32, len(c.nodes))
	for i, n := range c.nodes {
		ids[i] = n.id
	}
	return ids
}

// Addr returns a node's plaintext address, which a restart keeps.
func (c *Cluster) Addr(id int32) string { return c.node(id).addrs["PLAINTEXT"] }

// Addrs returns the plaintext addresses of all nodes, in the order of their ids.
func (c *Cluster) Addrs() []string { return c.ListenerAddrs("PLAINTEXT") }

// Bootstrap returns Addrs as one --bootstrap-server value.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs(), ",") }

// ListenerAddrs returns the addresses of one of Config.Listeners on all nodes.
func (c *Cluster) ListenerAddrs(name string) []string {
	addrs := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		addrs[i] = n.addrs[name]
	}
	return addrs
}

// Log returns the last lines that a node logged.
func (c *Cluster) Log(id int32) string { return tail(c.node(id).logFile()) }

// Kill ends a node at once. The others learn of it when its session expires.
func (c *Cluster) Kill(id int32) { c.node(id).process.Swap(nil).kill() }

// Stop shuts a node down in a controlled way, so that it hands over what it
// leads first, and waits for it to exit. If ctx ends first, the node is killed.
func (c *Cluster) Stop(ctx context.Context, id int32) error {
	p := c.node(id).process.Swap(nil)
	if !p.running() {
		return fmt.Errorf("node %d is not running", id)
	}
	defer p.kill()
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping node %d: %w", id, err)
	}
	select {
	case <-p.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stopping node %d: %w\n%s", id, ctx.Err(), c.Log(id))
	}
}

// Restart starts a node again, stopping it first if it runs, and returns once
// every running node lists it. Its replicas may still be catching up: see Settle.
// It needs a quorum of controllers that is running.
func (c *Cluster) Restart(ctx context.Context, id int32) error {
	n := c.node(id)
	if n.process.Load().running() {
		if err := c.Stop(ctx, id); err != nil {
			return err
		}
	}
	// Wait out the old session: ZooKeeper mode refuses to start beside it.
	if err := c.awaitBrokers(ctx); err != nil {
		return err
	}
	if err := c.launch(ctx, n); err != nil {
		return err
	}
	return c.awaitBrokers(ctx)
}

// Close kills every node and removes their files.
func (c *Cluster) Close() error {
	for _, n := range c.processes() {
		c.Kill(n.id)
	}
	c.zooKeeper.kill()
	for _, p := range c.ports {
		p.Release()
	}
	return os.RemoveAll(c.dir)
}
