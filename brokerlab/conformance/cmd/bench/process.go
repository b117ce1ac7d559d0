package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// lagProcess compares the whole command with a library call that prints nothing.
func (b *bench) lagProcess(ctx context.Context, s *server) error {
	if err := s.grow(ctx, usualGroups); err != nil {
		return err
	}
	ours, err := b.krouteCommand(ctx, s, []int{0, 3}, "lag", "-o", "tsv")
	if err != nil {
		return err
	}
	ours.want = s.wantTotals()
	p, err := newPair(s.seeds, 0)
	if err != nil {
		return err
	}
	defer p.close()
	theirs := p.cold(p.lag())[1]
	theirs.name = "a cold `kadm.Lag`"
	scores, err := race(ctx, 3*time.Second, s.wantLag(s.groups), ours, theirs)
	if err != nil {
		return err
	}
	b.faster(processTable, "`kroute lag -o tsv`, 10,000 groups", s.name, scores[0], scores[1], 2)
	return nil
}

func (b *bench) describeProcess(ctx context.Context, s *server) error {
	if s.kafka == nil {
		return nil
	}
	if err := s.grow(ctx, 1000); err != nil {
		return err
	}
	lagColumns := []int{0, 1, 2, 3, 4, 5} // Both commands begin a row with the values of addLag.
	ours, err := b.krouteCommand(ctx, s, lagColumns, "describe-groups", "-o", "tsv")
	if err != nil {
		return err
	}
	const script = "kafka-consumer-groups"
	class, err := s.kafka.ToolClass(script)
	if err != nil {
		return err
	}
	// The JVM arguments are those that Apache's script sets.
	apache, err := s.kafka.Command(ctx,
		kafka.Program{Main: class, Stock: true, JVMArgs: []string{"-Xmx256M", "-XX:+UseG1GC"},
			Args: []string{
				"--bootstrap-server", s.kafka.Bootstrap(), "--describe", "--all-groups", "--timeout", "60000",
			}})
	if err != nil {
		return err
	}
	scores, err := race(ctx, 0, s.wantLag(s.groups), ours, b.command("`"+script+"`", lagColumns, apache.Args))
	if err != nil {
		return err
	}
	const work = "`kroute describe-groups`, 1,000 groups"
	b.faster(processTable, work, s.name, scores[0], scores[1], 10)
	b.leaner(processTable, work+", peak memory", s.name, scores[0], scores[1], 5)
	return nil
}

func (b *bench) buildKroute(ctx context.Context) (string, error) {
	binary := filepath.Join(b.dir, "kroute")
	out, err := exec.CommandContext(ctx, "go", "build", "-o", binary,
		"github.com/kroute/kroute/cli/kroute").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building kroute: %w\n%s", err, out)
	}
	return binary, nil
}

func (b *bench) krouteCommand(ctx context.Context, s *server, columns []int, args ...string) (entrant, error) {
	binary, err := b.buildKroute(ctx)
	return b.command("kroute", columns, append([]string{binary, "-b", strings.Join(s.seeds, ",")}, args...)), err
}

// command runs a program whose answer is some columns of the rows that begin with a group.
func (b *bench) command(name string, columns []int, args []string) entrant {
	return entrant{name: name, call: func(ctx context.Context) (outcome, error) {
		cost, err := b.measure(ctx, args, "", 0)
		if err != nil {
			return outcome{}, err
		}
		printed, err := os.ReadFile(b.outputFile())
		return outcome{func(d *digest) {
			for line := range strings.Lines(string(printed)) {
				cells := strings.Fields(line)
				if len(cells) > slices.Max(columns) && strings.HasPrefix(line, "group-") {
					for i, column := range columns {
						cells[i] = cells[column]
					}
					d.addf("%s", strings.Join(cells[:len(columns)], " "))
				}
			}
		}, &cost}, err
	}}
}

func (b *bench) outputFile() string { return filepath.Join(b.dir, "output") }

// measure runs a program, which must exit with 0 or exit, and leaves its stdout in outputFile.
func (b *bench) measure(ctx context.Context, args []string, stdin string, exit int) (cost score, err error) {
	self, err := os.Executable()
	if err != nil {
		return cost, err
	}
	cmd := exec.CommandContext(ctx, self, append([]string{"-measure", "--", b.outputFile()}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	var code int
	if _, scanErr := fmt.Sscanln(string(out), &code, &cost.elapsed, &cost.memory, &cost.cpu); scanErr != nil {
		return cost, fmt.Errorf("measuring the process: %w: %.2000s", cmp.Or(err, scanErr), &stderr)
	}
	if code != 0 && code != exit {
		return cost, fmt.Errorf("exit code %d: %.2000s", code, &stderr)
	}
	return cost, nil
}

// runMeasured runs args[1:] with its output in the file args[0]. A process's
// peak memory counts its parent's before the exec, so the parent has to be this
// small process and not the benchmark itself.
func runMeasured(args []string) error {
	out, err := os.Create(args[0])
	if err != nil {
		return err
	}
	defer out.Close()
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, out, os.Stderr
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	elapsed, state := time.Since(began), cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	fmt.Println(state.ExitCode(), elapsed.Nanoseconds(), peak, (state.UserTime() + state.SystemTime()).Nanoseconds())
	return nil
}
