package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/cli/clitest"
	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/cli/internal/cmd/oncall"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kroute": func() { os.Exit(Main()) }})
}

// TestScripts gives each script a lab of its own. Beside clitest's language, there is:
//
//	lab start [kraft] [brokers=N] [without=API] [user=NAME] [KEY=VALUE…]    replace the lab, with broker settings
//	lab stop|restart BROKER                       $KROUTE_BOOTSTRAP_SERVER then lists the running ones
//	lab pause|unpause BROKER                      its replication
//	lab move-coordinator GROUP BROKER
//	lab http                                      serve it over HTTP, at $LAB_HTTP
//	lab fault API CODE [BROKER]                   every request gets CODE
func TestScripts(t *testing.T) {
	clitest.Run(t, clitest.Target{
		Dir: "testdata", Commands: map[string]clitest.Command{"lab": controlLab},
		Start: func(env *testscript.Env) (clitest.Cluster, error) {
			lab := new(scriptLab)
			env.Values[scriptLabKey{}] = lab
			env.Defer(lab.close)
			return lab, lab.start(nil)
		},
	})
}

type scriptLabKey struct{}

type scriptLab struct{ *brokerlab.Lab }

// Addrs leaves out the stopped brokers.
func (l *scriptLab) Addrs() (running []string) {
	for _, b := range l.Brokers() {
		if b.Running {
			running = append(running, l.Addr(b.ID))
		}
	}
	return running
}

// publish sets the variables that name the brokers.
func (l *scriptLab) publish(ts *testscript.TestScript) {
	ts.Setenv(app.EnvBootstrap, strings.Join(l.Addrs(), ","))
	for i, addr := range l.Lab.Addrs() {
		ts.Setenv(fmt.Sprint("BROKER", i+1), addr)
	}
}

func (l *scriptLab) Settle(context.Context) error {
	l.Lab.Settle()
	return nil
}

func (l *scriptLab) close() {
	if l.Lab != nil {
		l.Close()
	}
}

func (l *scriptLab) start(args []string) (err error) {
	l.close()
	cfg := brokerlab.Config{Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}}
	for _, arg := range args {
		switch key, value, _ := strings.Cut(arg, "="); key {
		case "kraft":
			cfg.KRaft = true
		case "user": // The password is the name.
			cfg.Users = map[string]string{value: value}
		case "brokers":
			if cfg.Brokers, err = strconv.Atoi(value); err != nil {
				return err
			}
		case "without":
			api, err := oncall.ParseAPI(value)
			if err != nil {
				return err
			}
			cfg.RemovedAPIs = append(cfg.RemovedAPIs, api)
		default:
			cfg.Settings[key] = value
		}
	}
	l.Lab, err = brokerlab.Start(cfg)
	return err
}

func (l *scriptLab) restart(id int32) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return errors.Join(l.StartBroker(id), l.AwaitReplication(ctx))
}

func controlLab(ts *testscript.TestScript, _ bool, args []string) {
	lab := ts.Value(scriptLabKey{}).(*scriptLab)
	id := func(i int) int32 {
		n, err := strconv.ParseInt(args[i], 10, 32)
		ts.Check(err)
		return int32(n)
	}
	switch verb := strings.Join(args[:min(1, len(args))], ""); {
	case verb == "start":
		ts.Check(lab.start(args[1:]))
		lab.publish(ts)
	case verb == "stop" && len(args) == 2:
		ts.Check(lab.StopBroker(id(1)))
		lab.publish(ts)
	case verb == "restart" && len(args) == 2:
		ts.Check(lab.restart(id(1)))
		lab.publish(ts)
	case verb == "pause" && len(args) == 2:
		ts.Check(lab.PauseReplication(id(1)))
	case verb == "unpause" && len(args) == 2:
		ts.Check(lab.ResumeReplication(id(1)))
	case verb == "http":
		server, err := labhttp.Serve(lab.Lab, 0)
		ts.Check(err)
		ts.Defer(server.Close)
		ts.Setenv("LAB_HTTP", server.URL())
	case verb == "move-coordinator" && len(args) == 3:
		ts.Check(lab.MoveCoordinator(args[1], id(2)))
	case verb == "fault" && len(args) >= 3:
		fault, err := scriptFault(args[1], args[2])
		ts.Check(err)
		if len(args) > 3 {
			fault.Broker = id(3)
		}
		lab.Inject(fault)
	default:
		ts.Fatalf("bad usage; see TestScripts")
	}
}

func scriptFault(api, what string) (brokerlab.Fault, error) {
	key, err := oncall.ParseAPI(api)
	fault := brokerlab.Fault{Keys: []kmsg.Key{key}}
	for code := range int16(256) {
		if what == strconv.Itoa(int(code)) || code > 0 && what == kerr.TypedErrorForCode(code).Message {
			fault.Code = code
			return fault, err
		}
	}
	return fault, fmt.Errorf("unknown error code %s", what)
}
