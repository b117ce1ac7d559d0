package labhttp

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kroute/kroute/brokerlab"
)

const maxDelay = time.Hour

// keysAndValues are the operands of the one fault that takes any number.
const keysAndValues = "KEY=VALUE..."

// Fault is one control of a lab that the API offers.
type Fault struct {
	Name string
	// Operands names its arguments, as in "GROUP BROKER".
	Operands string
	Summary  string

	apply func(*brokerlab.Lab, arguments) error
}

// arguments holds the operands of a fault, parsed.
type arguments struct {
	name              string // of a topic or a log directory, or a transactional id or an address
	group             string
	broker, partition int32
	total, taken      int64 // bytes of a volume
	injected          brokerlab.Fault
	stage             brokerlab.Stage
	delay             time.Duration
}

// Usage is the fault's name and operands.
func (f Fault) Usage() string { return strings.TrimSpace(f.Name + " " + f.Operands) }

// Faults lists the controls.
func Faults() []Fault { return slices.Concat(brokerFaults(), trafficFaults()) }

type lab = brokerlab.Lab

func onBroker(name, summary string, control func(*lab, int32) error) Fault {
	return Fault{name, "BROKER", summary, func(l *lab, a arguments) error { return control(l, a.broker) }}
}

func delay(name, summary string, control func(*lab, int32, time.Duration) error) Fault {
	return Fault{
		name, "BROKER DURATION", summary, func(l *lab, a arguments) error { return control(l, a.broker, a.delay) },
	}
}

// brokerFaults change which brokers run, and where, and on what disks.
func brokerFaults() []Fault {
	return []Fault{
		{"add-broker", "", "start one more broker", func(l *lab, _ arguments) error {
			_, err := l.AddBroker()
			return err
		}},
		onBroker("stop-broker", "shut it down, moving its leaders first", (*lab).StopBroker),
		onBroker("kill-broker", "crash it", (*lab).KillBroker),
		onBroker("start-broker", "start it again, with its logs", (*lab).StartBroker),
		onBroker("hang-broker", "let it accept and never answer", (*lab).HangBroker),
		onBroker("resume-broker", "end a hang", (*lab).ResumeBroker),
		onBroker("readdress-broker", "restart it on another port", (*lab).ReaddressBroker),
		{"advertise", "BROKER HOST:PORT", "make it tell clients another address", func(l *lab, a arguments) error {
			return l.Advertise(a.broker, a.name)
		}},
		{"size-disk", "BROKER DIR TOTAL TAKEN", "give it a volume of that many bytes", func(l *lab, a arguments) error {
			return l.SizeDisk(a.broker, a.name, a.total, a.taken)
		}},
		{"fail-disk", "BROKER DIR", "fail one of its log directories", func(l *lab, a arguments) error {
			return l.FailDisk(a.broker, a.name)
		}},
		{"repair-disk", "BROKER DIR", "restart it with that directory working", func(l *lab, a arguments) error {
			return l.RepairDisk(a.broker, a.name)
		}},
	}
}

// trafficFaults move, slow and spoil the work of brokers that run.
func trafficFaults() []Fault {
	return []Fault{
		onBroker("move-controller", "make it the controller", (*lab).MoveController),
		{"move-leader", "TOPIC PARTITION BROKER", "make it the partition's leader", func(l *lab, a arguments) error {
			return l.MoveLeader(a.name, a.partition, a.broker)
		}},
		{"move-coordinator", "GROUP BROKER", "make it the group's coordinator", func(l *lab, a arguments) error {
			return l.MoveCoordinator(a.group, a.broker)
		}},
		{"move-txn-coordinator", "ID BROKER", "the same for a transactional id", func(l *lab, a arguments) error {
			return l.MoveTransactionCoordinator(a.name, a.broker)
		}},
		{"move-share-state", "GROUP TOPIC PARTITION BROKER", "make it their share coordinator",
			func(l *lab, a arguments) error {
				return l.MoveShareCoordinator(a.group, a.name, a.partition, a.broker)
			}},
		onBroker("pause-replication", "stop it following", (*lab).PauseReplication),
		onBroker("resume-replication", "let it follow again", (*lab).ResumeReplication),
		delay("delay-replication", "make it a slow follower", (*lab).DelayReplication),
		delay("delay-metadata", "make it learn of changes late", (*lab).DelayMetadata),
		{"slow-stage", "BROKER STAGE DURATION", "slow its handler, network or send stage",
			func(l *lab, a arguments) error {
				return l.SlowStage(a.broker, a.stage, a.delay)
			}},
		{"slow-loads", "DURATION", "slow each load of a coordinator", func(l *lab, a arguments) error {
			l.SlowLoads(a.delay)
			return nil
		}},
		{"inject", keysAndValues, "mistreat some requests of clients", func(l *lab, a arguments) error {
			_, err := l.Arm(a.injected)
			return err
		}},
		{"clear-injected", "", "remove every injected fault", func(l *lab, _ arguments) error {
			for _, armed := range l.ArmedFaults() {
				armed.Remove()
			}
			return nil
		}},
	}
}

// FaultRequest asks for one of the [Faults], with its operands as they would be typed.
type FaultRequest struct {
	Fault string   `json:"fault"`
	Args  []string `json:"args"`
}

// Check says what is wrong with the request, as far as that shows without a lab.
func (r FaultRequest) Check() error {
	_, _, err := r.parse()
	return err
}

func (r FaultRequest) parse() (Fault, arguments, error) {
	var args arguments
	all := Faults()
	i := slices.IndexFunc(all, func(f Fault) bool { return f.Name == r.Fault })
	if i < 0 {
		names := make([]string, len(all))
		for i, f := range all {
			names[i] = f.Name
		}
		return Fault{}, args, fmt.Errorf("there is no fault %q; there are %s", r.Fault, strings.Join(names, ", "))
	}
	if all[i].Operands == keysAndValues {
		var err error
		args.injected, err = parseInjected(r.Args)
		return all[i], args, err
	}
	operands := strings.Fields(all[i].Operands)
	if len(r.Args) != len(operands) {
		return Fault{}, args, fmt.Errorf("the usage is: %s", all[i].Usage())
	}
	for j, operand := range operands {
		if want := args.set(operand, r.Args[j]); want != "" {
			return Fault{}, args, fmt.Errorf("%s must be %s, not %q; the usage is: %s",
				operand, want, r.Args[j], all[i].Usage())
		}
	}
	return all[i], args, nil
}

// set stores one operand, or says what its text should have been.
func (a *arguments) set(operand, text string) (want string) {
	var err error
	switch operand {
	case "BROKER", "PARTITION":
		n, err := parseNumber(text, 0)
		if err != nil {
			return "a number"
		}
		if operand == "BROKER" {
			a.broker = n
		} else {
			a.partition = n
		}
	case "TOTAL", "TAKEN":
		bytes := &a.total
		if operand == "TAKEN" {
			bytes = &a.taken
		}
		if *bytes, err = strconv.ParseInt(text, 10, 64); err != nil || *bytes < 0 {
			return "a number of bytes"
		}
		if a.total < max(a.taken, 1) {
			return "such that the volume has room for what is taken"
		}
	case "HOST:PORT":
		a.name = text
		host, port, _ := net.SplitHostPort(text) // A bad address has no host.
		if n, err := strconv.ParseUint(port, 10, 16); host == "" || err != nil || n == 0 {
			return "a host and a port from 1 to 65535"
		}
	case "DURATION":
		if a.delay, err = parseDelay(text); err != nil {
			return "from 0 to 1h, such as 50ms"
		}
	case "STAGE":
		a.stage = brokerlab.Stage(text)
		stages := []brokerlab.Stage{brokerlab.StageHandler, brokerlab.StageNetwork, brokerlab.StageSend}
		if !slices.Contains(stages, a.stage) {
			return "handler, network or send"
		}
	case "GROUP":
		a.group = text
	default:
		a.name = text
	}
	return ""
}
