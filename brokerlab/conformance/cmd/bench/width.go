package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// A widthCost is what one command or call took on one lab.
type widthCost struct {
	traffic
	score
}

func (c widthCost) String() string {
	return fmt.Sprintf("%d trips, %d requests, %s sent and read, %s CPU, %s peak",
		c.trips, c.requests, megabytes(int64(c.bytes)), duration(c.cpu), megabytes(c.memory))
}

// width runs every command, and then the library call behind each, on two labs that differ tenfold.
func (b *bench) width(ctx context.Context) error {
	if !b.wants("width") {
		return nil
	}
	binary, err := b.buildKroute(ctx)
	if err != nil {
		return err
	}
	if err := checkEveryCommandHasACase(ctx, binary); err != nil {
		return err
	}
	for _, library := range []bool{false, true} {
		usual, err := b.runWidthCases(ctx, binary, widthTopics, library)
		if err != nil {
			return fmt.Errorf("width: %w", err)
		}
		large, err := b.runWidthCases(ctx, binary, 10*widthTopics, library)
		if err != nil {
			return fmt.Errorf("width, at ten times the size: %w", err)
		}
		for _, name := range slices.Sorted(maps.Keys(usual)) {
			cpu := float64(large[name].cpu) / float64(usual[name].cpu)
			memory := float64(large[name].memory) / float64(usual[name].memory)
			b.add(row{
				widthTable, name, "lab", large[name].String(), "a tenth of it", usual[name].String(),
				times(cpu) + " CPU, " + times(memory) + " memory", atMost(max(cpu, memory), 12, "×"),
			})
		}
	}
	return nil
}

// checkEveryCommandHasACase takes the list of commands from the program's tab completion.
func checkEveryCommandHasACase(ctx context.Context, binary string) error {
	out, err := exec.CommandContext(ctx, binary, "__complete", "kroute ").Output()
	if err != nil || len(out) == 0 {
		return errors.Join(errors.New("width: the commands could not be listed"), err)
	}
	// The lab is the server here, and has no quorum that could gain or lose a voter.
	covered := []string{"help", "lab", "add-voter", "remove-voter"}
	for _, c := range widthCases(widthLab{Topics: widthTopics}) {
		covered = append(covered, c.command())
	}
	for line := range strings.Lines(string(out)) {
		if command := strings.Fields(line)[0]; !slices.Contains(covered, command) {
			return fmt.Errorf("width: widthCases has no line for %s", command)
		}
	}
	return nil
}

// runWidthCases runs each case once, in order, on a new lab. Each gets a process of its own.
func (b *bench) runWidthCases(
	ctx context.Context, binary string, topics int, library bool,
) (map[string]widthCost, error) {
	lab, stop, err := b.startWidthLab(ctx, binary, topics)
	if err != nil {
		return nil, err
	}
	defer stop()
	costs := map[string]widthCost{}
	for i := range widthCases(lab) {
		c := widthCases(lab)[i] // A case may name what the one before it has made.
		for _, line := range c.before {
			if _, err := lab.run(ctx, line); err != nil {
				return nil, err
			}
		}
		name := "`kroute " + c.command() + "`"
		if library {
			name = "The call behind `" + c.command() + "`"
		}
		if !library || c.call != nil {
			if costs[name], err = b.measureCase(ctx, lab, c, library); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		if c.command() == "create-token" {
			if lab.Token, err = lab.findToken(ctx); err != nil {
				return nil, err
			}
		}
	}
	return costs, nil
}

func (b *bench) measureCase(ctx context.Context, lab widthLab, c widthCase, library bool) (widthCost, error) {
	w, err := newWire(ctx, lab.Seeds)
	if err != nil {
		return widthCost{}, err
	}
	defer w.close()
	lab.Addresses = w.addresses
	args := lab.commandLine(c.line)
	if library {
		self, selfErr := os.Executable()
		described, err := json.Marshal(lab)
		if err := errors.Join(selfErr, err); err != nil {
			return widthCost{}, err
		}
		args = []string{self, "-call", c.command(), string(described)}
	}
	cost, err := b.measure(ctx, args, c.stdin, c.exit)
	return widthCost{w.count(traffic{}), cost}, err
}

// runCall is the process that makes the library call behind one command.
func runCall(command string, args []string) error {
	var lab widthLab
	if err := json.Unmarshal([]byte(strings.Join(args, "")), &lab); err != nil {
		return err
	}
	client, err := admin.Open(resolver.Config{
		Seeds: lab.Seeds, AddressMap: lab.Addresses, SASL: widthLogin(), Timeout: widthTimeout,
	})
	if err != nil {
		return err
	}
	defer client.Close()
	for _, c := range widthCases(lab) {
		if c.command() == command && c.call != nil {
			return c.call(context.Background(), client)
		}
	}
	return fmt.Errorf("there is no call behind %q", command)
}
