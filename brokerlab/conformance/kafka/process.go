package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A process is a server's JVM, writing to a log file.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func (c *Cluster) spawn(ctx context.Context, logFile string, p Program) (*process, error) {
	p.JVMArgs = append([]string{"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dlauncher.scratch=" + c.dir},
		p.JVMArgs...)
	cmd, err := c.Command(context.WithoutCancel(ctx), p)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	proc := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // A killed server exits with an error; the log tells the rest.
		close(proc.done)
	}()
	return proc, nil
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// kill returns once the process is gone.
func (p *process) kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // It fails only if the process has ended.
		<-p.done
	}
}

// CPUTime sums the CPU time of the nodes' threads. It needs Linux.
func (c *Cluster) CPUTime() (time.Duration, error) {
	var sum time.Duration
	for _, n := range c.processes() {
		p := n.process.Load()
		if !p.running() {
			continue
		}
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
		if err != nil || len(threads) == 0 {
			return 0, fmt.Errorf("reading a node's CPU time: %w", errors.ErrUnsupported)
		}
		for _, thread := range threads {
			var used time.Duration
			data, _ := os.ReadFile(thread) // A thread that has just ended counts as 0.
			_, _ = fmt.Sscan(string(data), &used)
			sum += used
		}
	}
	return sum, nil
}

// tail returns the last lines of a log, without stack frames.
func tail(file string) string {
	data, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "\tat ") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-20):], "")
}
