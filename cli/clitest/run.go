package clitest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience bounds every wait. Only a failing script sits it out.
const patience = 60 * time.Second

// A Command is one word of the script language.
type Command = func(ts *testscript.TestScript, neg bool, args []string)

// A Target is what the scripts run on.
type Target struct {
	// Dir holds the scripts.
	Dir string
	// Binary is the path of kroute, unless that is already on PATH.
	Binary string
	// Start returns the cluster for one script.
	Start func(env *testscript.Env) (Cluster, error)
	// Kafka is nil on the lab.
	Kafka Kafka
	// Commands are added to the language.
	Commands map[string]Command
}

// A Cluster is a running cluster.
type Cluster interface {
	// Addrs returns the running brokers' advertised addresses, in the order of their ids.
	Addrs() []string
	// Settle returns when every running broker has applied all metadata so far.
	Settle(ctx context.Context) error
}

// Kafka is a release of Apache Kafka.
type Kafka interface {
	AtLeast(major, minor int) bool
	ZooKeeper() bool
	Tool(ctx context.Context, script string, args ...string) (string, error)
}

// A script is the state of one running script.
type script struct {
	Cluster
	consumers []*kgo.Client
}

type scriptKey struct{}

func scriptOf(ts *testscript.TestScript) *script { return ts.Value(scriptKey{}).(*script) }

// Run runs each script as a parallel subtest.
func Run(t *testing.T, target Target) {
	commands := map[string]Command{
		"kroute": runKroute, "exits": exits, "until": until, "until-json": untilJSON,
		"harmless": harmless, "guard": guard, "json": checkJSON, "capture": capture,
		"topic": createTopic, "produce": produce, "commit": commit, "consumer": consumer,
		"stop-consumers": stopConsumers, "transaction": transaction, "settle": settle,
		"expand": expand, "fill": fill, "dead-address": deadAddress, "apache": target.apache,
	}
	maps.Copy(commands, target.Commands)
	testscript.Run(t, testscript.Params{
		Dir: target.Dir, Setup: target.setup, Condition: target.condition, Cmds: commands, RequireUniqueNames: true,
	})
}

func (t Target) setup(env *testscript.Env) error {
	cluster, err := t.Start(env)
	if err != nil {
		return err
	}
	env.Values[scriptKey{}] = &script{Cluster: cluster}
	for i, addr := range cluster.Addrs() {
		env.Setenv(fmt.Sprint("BROKER", i+1), addr)
	}
	env.Setenv("KROUTE_BOOTSTRAP_SERVER", strings.Join(cluster.Addrs(), ","))
	env.Setenv("ID", "s"+strings.ToLower(rand.Text()[:7]))
	env.Setenv("HOME", env.WorkDir)
	env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, "config"))
	env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, "state"))
	env.Setenv("GORACE", "atexit_sleep_ms=0") // or each run under -race ends with a second's sleep
	if t.Binary != "" {
		env.Setenv("PATH", filepath.Dir(t.Binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
	}
	return nil
}

func (t Target) condition(name string) (bool, error) {
	switch name {
	case "lab":
		return t.Kafka == nil, nil
	case "kafka":
		return t.Kafka != nil, nil
	case "zookeeper":
		return t.Kafka != nil && t.Kafka.ZooKeeper(), nil
	}
	var major, minor int
	if _, err := fmt.Sscanf(name, "kafka:%d.%d", &major, &minor); err != nil {
		return false, errors.New("unknown condition")
	}
	return t.Kafka != nil && t.Kafka.AtLeast(major, minor), nil
}

func (t Target) apache(ts *testscript.TestScript, neg bool, args []string) {
	if t.Kafka == nil || len(args) == 0 {
		ts.Fatalf("usage: [kafka] apache TOOL ARGS…")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	all := []string{"--bootstrap-server", scriptOf(ts).Addrs()[0]}
	for _, arg := range args[1:] {
		if _, err := os.Stat(ts.MkAbs(arg)); arg != "" && err == nil { // the tool runs in another directory
			arg = ts.MkAbs(arg)
		}
		all = append(all, arg)
	}
	out, err := t.Kafka.Tool(ctx, args[0], all...)
	fmt.Fprint(ts.Stdout(), out)
	expect(ts, neg, err)
}

func expect(ts *testscript.TestScript, failure bool, err error) {
	if !failure {
		ts.Check(err)
	} else if err == nil {
		ts.Fatalf("unexpected success")
	}
}

// eventually polls until check passes.
func eventually(ts *testscript.TestScript, check func(ctx context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := check(ctx)
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			ts.Fatalf("still, after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

func settle(ts *testscript.TestScript, _ bool, _ []string) { eventually(ts, scriptOf(ts).Settle) }

func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}

// deadAddress holds the dialling end of a connection open. Its port refuses
// connections, and unlike a closed one cannot go to another test's listener.
func deadAddress(ts *testscript.TestScript, _ bool, args []string) {
	needs(ts, args, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	ts.Check(err)
	ts.Defer(func() { conn.Close() })
	ts.Setenv(args[0], conn.LocalAddr().String())
}
