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
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kroute": func() { os.Exit(Main()) }})
}

// TestScripts gives each script a lab of its own. Beside clitest's language, there is:
//
//	lab start [kraft] [brokers=N] [without=API] [KEY=VALUE…]    replace the lab, with broker settings
//	lab stop|kill|restart|hang|resume BROKER
//	lab pause|unpause BROKER                      its replication
//	lab move-leader TOPIC PARTITION BROKER
//	lab move-coordinator GROUP BROKER
//	lab http                                      serve it over HTTP, at $LAB_HTTP
//	lab fault API CODE|drop-reply [BROKER]        every request gets CODE, or the next one loses its reply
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
		case "brokers":
			if cfg.Brokers, err = strconv.Atoi(value); err != nil {
				return err
			}
		case "without":
			api, err := parseAPI(value)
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
	onBroker := map[string]func(int32) error{
		"stop": lab.StopBroker, "kill": lab.KillBroker, "restart": lab.restart, "hang": lab.HangBroker,
		"resume": lab.ResumeBroker, "pause": lab.PauseReplication, "unpause": lab.ResumeReplication,
	}
	switch verb := strings.Join(args[:min(1, len(args))], ""); {
	case verb == "start":
		ts.Check(lab.start(args[1:]))
		ts.Setenv(envBootstrap, strings.Join(lab.Addrs(), ","))
		for i, addr := range lab.Addrs() {
			ts.Setenv(fmt.Sprint("BROKER", i+1), addr)
		}
	case onBroker[verb] != nil && len(args) == 2:
		ts.Check(onBroker[verb](id(1)))
	case verb == "http":
		server, err := labhttp.Serve(lab.Lab, 0)
		ts.Check(err)
		ts.Defer(server.Close)
		ts.Setenv("LAB_HTTP", server.URL())
	case verb == "move-leader" && len(args) == 4:
		ts.Check(lab.MoveLeader(args[1], id(2), id(3)))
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
	key, err := parseAPI(api)
	fault := brokerlab.Fault{Keys: []kmsg.Key{key}}
	if what == "drop-reply" {
		fault.Drop, fault.AfterApply, fault.Count = true, true, 1
		return fault, err
	}
	for code := range int16(256) {
		if what == strconv.Itoa(int(code)) || code > 0 && what == kerr.TypedErrorForCode(code).Message {
			fault.Code = code
			return fault, err
		}
	}
	return fault, fmt.Errorf("unknown error code %s", what)
}
