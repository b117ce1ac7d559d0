package labhttp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/metrics"
)

// InjectHelp describes the arguments of the fault "inject".
const InjectHelp = "inject picks requests with api=NAME, broker=ID, client=ID, group=NAME, topic=NAME and " +
	"partition=NUMBER, of which api and partition can be repeated. It strikes count=NUMBER of them, or all, " +
	"with delay=DURATION, code=ERROR or drop=true. With after=true the broker first carries the request out."

// parseInjected reads the KEY=VALUE arguments of the fault "inject".
func parseInjected(pairs []string) (brokerlab.Fault, error) {
	var f brokerlab.Fault
	var seen []string
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if value == "" {
			return f, fmt.Errorf("inject takes KEY=VALUE, such as api=Produce, not %q", pair)
		}
		if slices.Contains(seen, key) && key != "api" && key != "partition" {
			return f, fmt.Errorf("inject takes %s only once", key)
		}
		seen = append(seen, key)
		if err := setInjected(&f, key, value); err != nil {
			return f, fmt.Errorf("%q: %w", pair, err)
		}
	}
	if f.Drop && f.Code != 0 {
		return f, errors.New("inject takes a code or a drop, since a dropped request gets no answer")
	}
	return f, f.Check()
}

func setInjected(f *brokerlab.Fault, key, value string) (err error) {
	var number int32
	switch key {
	case "api":
		var api kmsg.Key
		api, err = apiNamed(value)
		f.Keys = append(f.Keys, api)
	case "broker":
		f.Broker, err = parseNumber(value, 1)
	case "client":
		f.ClientID = value
	case "group":
		f.Group = value
	case "topic":
		f.Topic = value
	case "partition":
		number, err = parseNumber(value, 0)
		f.Partitions = append(f.Partitions, number)
	case "count":
		number, err = parseNumber(value, 1)
		f.Count = int(number)
	case "delay":
		f.Delay, err = parseDelay(value)
	case "code":
		f.Code, err = codeNamed(value)
	case "drop":
		f.Drop, err = parseSwitch(value)
	case "after":
		f.AfterApply, err = parseSwitch(value)
	default:
		err = errors.New("want one of api, broker, client, group, topic, partition, count, delay, code, drop and after")
	}
	return err
}

func parseNumber(text string, least int64) (int32, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < least {
		return 0, fmt.Errorf("want a number from %d", least)
	}
	return int32(n), nil
}

func parseDelay(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > maxDelay {
		return 0, errors.New("want a duration from 0 to 1h, such as 50ms")
	}
	return d, nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("want true or false")
	}
	return on, nil
}

// apiNamed takes Kafka's name for an API, or franz-go's, in any case.
func apiNamed(name string) (kmsg.Key, error) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if strings.EqualFold(name, key.Name()) || strings.EqualFold(name, metrics.RequestName(key)) {
			return key, nil
		}
	}
	return 0, errors.New("want the name of an API, such as Produce")
}

// codeNamed takes an error's number, or its name in any case.
func codeNamed(name string) (int16, error) {
	const highest = 1000 // well beyond Kafka's last code
	for code := int16(-1); code < highest; code++ {
		known := kerr.TypedErrorForCode(code)
		if known == nil || known.Code != code {
			continue
		}
		if name == fmt.Sprint(code) || strings.EqualFold(name, known.Message) ||
			strings.EqualFold(name, metrics.ErrorName(code)) {
			return code, nil
		}
	}
	return 0, errors.New("want the name or number of a Kafka error, such as NOT_LEADER_OR_FOLLOWER")
}

// Injected is a fault that can still strike.
type Injected struct {
	// Args are the arguments of "inject" that give this fault. They cannot show a Go function.
	Args []string `json:"args"`
	// Struck counts the requests that it has struck.
	Struck int `json:"struck"`
}

func injectedFaults(lab *brokerlab.Lab) []Injected {
	injected := []Injected{}
	for _, armed := range lab.ArmedFaults() {
		injected = append(injected, Injected{Args: spellInjected(armed.Fault()), Struck: armed.Struck()})
	}
	return injected
}

func spellInjected(f brokerlab.Fault) []string {
	args := []string{}
	add := func(set bool, key, value string) {
		if set {
			args = append(args, key+"="+value)
		}
	}
	for _, api := range f.Keys {
		add(true, "api", api.Name())
	}
	add(f.Broker != 0, "broker", fmt.Sprint(f.Broker))
	add(f.ClientID != "", "client", f.ClientID)
	add(f.Group != "", "group", f.Group)
	add(f.Topic != "", "topic", f.Topic)
	for _, partition := range f.Partitions {
		add(true, "partition", fmt.Sprint(partition))
	}
	add(f.Count != 0, "count", fmt.Sprint(f.Count))
	add(f.Delay != 0, "delay", f.Delay.String())
	add(f.Code != 0, "code", metrics.ErrorName(f.Code))
	add(f.Drop, "drop", "true")
	add(f.AfterApply, "after", "true")
	return args
}
