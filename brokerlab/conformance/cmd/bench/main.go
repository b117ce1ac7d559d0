// Bench measures kroute and its lab beside their peers, checks that all give
// the same answers, and prints Markdown tables. It exits with 1 if a target is
// missed or an answer differs. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A step measures some rows on a server that the steps before it have filled.
type step struct {
	name string
	run  func(*bench, context.Context, *server) error
}

// steps are in order of the data they need, which only grows.
func steps() []step {
	return []step{
		{"trips", (*bench).roundTrips},
		{"secured", (*bench).securedTrips},
		{"moved", (*bench).movedOwners},
		{"seed", (*bench).deadSeed},
		{"describe", (*bench).describeProcess},
		{"lag", (*bench).lag},
		{"process", (*bench).lagProcess},
		{"reads", (*bench).reads},
		{"members", (*bench).lagWithMembers},
	}
}

type bench struct {
	rows, servers []string
	dir           string // For the kroute binary and its output.
	report
}

func main() {
	var names []string
	for _, s := range steps() {
		names = append(names, s.name)
	}
	names = append(names, "counted", "scale", "width", "start", "throughput", "replication", "idle")
	rows := flag.String("rows", strings.Join(names, ","), "what to measure")
	servers := flag.String("servers", "lab,kafka", "where to measure the client")
	profile := flag.String("cpuprofile", "", "write a CPU profile of the clients to `file`, with the tag \"entrant\"")
	serve := flag.String("serve", "", "internal: be the `server` process")
	measure := flag.Bool("measure", false, "internal: run the operands as a command, and print its time and memory")
	call := flag.String("call", "", "internal: make the library call behind a `command`")
	flag.Parse()

	b := &bench{rows: strings.Split(*rows, ","), servers: strings.Split(*servers, ",")}
	var err error
	switch {
	case *serve != "":
		err = runServer(*serve, flag.Args())
	case *measure:
		err = runMeasured(flag.Args())
	case *call != "":
		err = runCall(*call, flag.Args())
	default:
		err = errors.Join(oneOf(b.rows, names), oneOf(b.servers, []string{"lab", "kafka"}), oneOf(flag.Args(), nil))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			flag.Usage()
			os.Exit(2)
		}
		err = b.run(*profile)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func oneOf(given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown name %q", name)
		}
	}
	return nil
}

func (b *bench) run(profile string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "kroute-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	// The undo files of the benchmark's writes must not land among the user's own.
	if err := os.Setenv("XDG_STATE_HOME", filepath.Join(b.dir, "state")); err != nil {
		return err
	}
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	b.began = time.Now()
	err = errors.Join(b.onLab(ctx), b.onKafka(ctx), b.countedTrips(ctx), b.scale(ctx), b.width(ctx), b.throughput(ctx))
	b.print(os.Stdout)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if missed := b.missed(); missed > 0 {
		err = errors.Join(err, fmt.Errorf("%d targets missed", missed))
	}
	return err
}

func (b *bench) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, func(row string) bool { return slices.Contains(b.rows, row) })
}

// stepsOn returns the selected steps for a kind of server.
func (b *bench) stepsOn(kind string) []step {
	return slices.DeleteFunc(steps(), func(s step) bool {
		return !b.wants(s.name) || !slices.Contains(b.servers, kind)
	})
}

func (b *bench) runSteps(ctx context.Context, s *server, steps []step) error {
	for _, step := range steps {
		if err := step.run(b, ctx, s); err != nil {
			return fmt.Errorf("%s on %s: %w", step.name, s.name, err)
		}
	}
	return nil
}

func (b *bench) onLab(ctx context.Context) error {
	steps := b.stepsOn("lab")
	if b.wants("idle") {
		steps = append(steps, step{"idle", (*bench).idle})
	}
	if len(steps) == 0 {
		return nil
	}
	s, err := startChild(ctx, "lab", dataset{topics: 500, partitions: 12})
	if err != nil {
		return err
	}
	defer s.close()
	return b.runSteps(ctx, s, steps)
}

func (b *bench) onKafka(ctx context.Context) error {
	steps := b.stepsOn("kafka")
	// These come first, while Kafka has no other partitions to look after.
	if b.wants("replication") {
		steps = slices.Insert(steps, 0, step{"replication", (*bench).replication})
	}
	if b.wants("start") {
		steps = slices.Insert(steps, 0, step{"start", (*bench).start})
	}
	if len(steps) == 0 {
		return nil
	}
	s, err := startKafka(ctx, b.dir, dataset{topics: 100, partitions: 12})
	if err != nil {
		return err
	}
	defer s.close()
	return b.runSteps(ctx, s, steps)
}
