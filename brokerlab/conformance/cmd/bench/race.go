package main

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"time"
)

// A digest sums up a set of lines, in any order, so that answers can be compared.
type digest struct{ lines, sum uint64 }

func (d *digest) addf(format string, args ...any) {
	d.lines++
	d.sum += uint64(crc32.ChecksumIEEE(fmt.Appendf(nil, format, args...)))
}

// An entrant is one way to do a piece of work.
type entrant struct {
	name string
	// prepare, if set, runs before each call and is not measured.
	prepare func(context.Context) error
	call    func(context.Context) (outcome, error)
	// want, if set, is the right answer of an entrant that has data of its own.
	want digest
	// serverCPU, if set, reads the CPU time that the server has used.
	serverCPU func() (time.Duration, error)
}

type outcome struct {
	// answer runs after the clock has stopped.
	answer func(*digest)
	// external, if set, is the cost of work that another process did.
	external *score
}

// A score is the median cost of an entrant. Memory is bytes allocated, or for
// a whole process its peak resident size.
type score struct {
	name    string
	elapsed time.Duration
	memory  int64
	// cpu is that of a whole process, or of the server of an entrant with serverCPU.
	cpu time.Duration
}

// race runs the entrants in turn, first to warm them and then for at least
// three rounds and the given time. Each round starts with another entrant.
// Every answer must be want or, if want is zero, the same as the first.
func race(ctx context.Context, budget time.Duration, want digest, entrants ...entrant) ([]score, error) {
	elapsed, memory := make([][]time.Duration, len(entrants)), make([][]int64, len(entrants))
	cpu := make([][]time.Duration, len(entrants))
	var began time.Time
	for round := 0; round <= 3 || time.Since(began) < budget; round++ {
		if round == 1 {
			began = time.Now()
		}
		for turn := range entrants {
			i := (round + turn) % len(entrants)
			cost, got, err := trial(ctx, entrants[i])
			if want == (digest{}) {
				want = got
			}
			if want := cmp.Or(entrants[i].want, want); err == nil && (got != want || got.lines == 0) {
				err = fmt.Errorf("its answer has %d lines with checksum %d, want %d with %d",
					got.lines, got.sum, want.lines, want.sum)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", entrants[i].name, err)
			}
			if round > 0 {
				elapsed[i], memory[i] = append(elapsed[i], cost.elapsed), append(memory[i], cost.memory)
				cpu[i] = append(cpu[i], cost.cpu)
			}
		}
	}
	scores := make([]score, len(entrants))
	for i, e := range entrants {
		scores[i] = score{e.name, median(elapsed[i]), median(memory[i]), median(cpu[i])}
	}
	return scores, nil
}

func trial(ctx context.Context, e entrant) (cost score, got digest, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if e.prepare != nil {
		if err := e.prepare(ctx); err != nil {
			return cost, got, err
		}
	}
	if e.serverCPU == nil {
		e.serverCPU = func() (time.Duration, error) { return 0, nil }
	}
	cpuBefore, err := e.serverCPU()
	if err != nil {
		return cost, got, err
	}
	before := allocatedBytes()
	var out outcome
	pprof.Do(ctx, pprof.Labels("entrant", e.name), func(ctx context.Context) {
		began := time.Now()
		out, err = e.call(ctx)
		cost.elapsed = time.Since(began)
	})
	if err != nil {
		return cost, got, err
	}
	cost.memory = allocatedBytes() - before
	cpuAfter, err := e.serverCPU()
	if err != nil {
		return cost, got, err
	}
	cost.cpu = cpuAfter - cpuBefore
	out.answer(&got)
	if cost.memory > 1<<20 {
		defer runtime.GC() // The next entrant does not pay for this one's garbage.
	}
	if out.external != nil {
		cost = *out.external
	}
	return cost, got, nil
}

// allocatedBytes does not stop the world, as runtime.ReadMemStats does. That would empty the
// allocator's caches, and refilling them would count towards a call of a few microseconds.
func allocatedBytes() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

func median[T ~int64](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}
