package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver"
)

// runAlone runs a command that needs no cluster, with JSON output.
func runAlone(ctx context.Context, command Command, stdin io.Reader) (code int, stdout, stderr string) {
	command.Name = "try"
	command.Offline = true
	var out, errs strings.Builder
	program := Program{Commands: func() []*Command { return []*Command{&command} }}
	code = program.Run(ctx, []string{"try", "-o", "json"}, Streams{In: stdin, Out: &out, Err: &errs})
	return code, out.String(), errs.String()
}

func readStdin(in Input) error {
	_, err := in.ReadFile("-")
	return err
}

func TestExitCodes(t *testing.T) {
	partial := resolver.Join(
		&resolver.ItemError{Item: resolver.PartitionItem("t\n", 1), Broker: 3, Err: kerr.LeaderNotAvailable})
	const item = `"errors":[{"item":"t\n/1","broker":3,"code":"LEADER_NOT_AVAILABLE","message":"`
	for _, c := range []struct {
		results        []int
		err            error
		code           int
		stdout, stderr string
	}{
		{nil, nil, 0, `{"complete":true,"results":[],"errors":[]}`, ""},
		{[]int{1}, partial, 3, `{"complete":false,"results":[1],` + item, `kroute: t\n/1: broker 3: LEADER_NOT`},
		{nil, errors.Join(partial, partial), 1, item, `t\n/1`},
		{nil, resolver.Wrap(partial, "not written"), 1, item + "not written: LEADER", "not written"},
		{[]int{1}, Verdictf("not safe"), 1, `{"complete":true,"results":[1],"errors":[]}`, "kroute: not safe"},
		{nil, Usagef("bad"), 2, `[{"item":null,"broker":null,"code":"USAGE","message":"bad"}]`, "kroute: bad"},
	} {
		code, stdout, stderr := runAlone(t.Context(), Command{Run: func(_ context.Context, s *Session) error {
			return s.Print(render.NewReport(c.results, nil), c.err)
		}}, nil)
		if code != c.code || !strings.Contains(stdout, c.stdout) || !strings.Contains(stderr, c.stderr) ||
			strings.Count(stdout, "\n") != 1 || strings.Count(stderr, "kroute:") > 1 {
			t.Errorf("%v: exit %d\n%s%s", c.err, code, stdout, stderr)
		}
	}
}

func TestADeadBrokerIsOneLine(t *testing.T) {
	var dead []*resolver.ItemError
	for i := range int32(1000) {
		item := resolver.PartitionItem("t", i)
		dead = append(dead, &resolver.ItemError{Item: item, Broker: 3, Err: resolver.ErrUnreachable})
	}
	problems := problemsOf(resolver.Partial(dead))
	const want = "t/0, t/1, t/2, t/3, t/4, t/5, t/6, t/7 and 992 more: broker 3: unreachable"
	if lines := render.Summarize(problems); len(problems) != 1000 || len(lines) != 1 || lines[0] != want {
		t.Errorf("%d problems give %q", len(problems), lines)
	}
}

func TestTheUsersTimeIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, typed := io.Pipe()
		time.AfterFunc(time.Hour, func() { typed.Close() })
		var left time.Duration
		runAlone(t.Context(), Command{Parse: readStdin, Run: func(ctx context.Context, _ *Session) error {
			deadline, _ := ctx.Deadline()
			left = time.Until(deadline)
			return nil
		}}, stdin)
		if left != 15*time.Second {
			t.Errorf("%v are left", left)
		}
	})
}

func TestWaitBoundsEachPollAndTheWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Session{frameFlags: *defaultFrameFlags(), Interrupt: t.Context()}
		var polls []time.Duration
		err := s.Wait(time.Second, 40*time.Second, func(ctx context.Context) (bool, error) {
			start := time.Now()
			<-ctx.Done()
			polls = append(polls, time.Since(start))
			return false, nil
		})
		if fmt.Sprint(polls) != "[15s 15s 10s]" || !errors.Is(err, ErrWaitTimeout) || resolver.Code(err) != "TIMEOUT" {
			t.Errorf("the polls took %v and ended with %v", polls, err)
		}
	})
}

func TestInterruptEndsAPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		stdin, typed := io.Pipe()
		defer typed.Close()
		time.AfterFunc(time.Minute, interrupt)
		code, stdout, _ := runAlone(ctx, Command{Parse: readStdin}, stdin)
		if code != ExitInterrupted || !strings.HasPrefix(stdout, `{"complete":false`) {
			t.Errorf("exit %d with %s", code, stdout)
		}
	})
}

func TestInputIsLimited(t *testing.T) {
	code, _, stderr := runAlone(t.Context(), Command{Parse: readStdin}, endlessInput{})
	if code != ExitUsage || !strings.Contains(stderr, "64 MiB") {
		t.Errorf("exit %d with %s", code, stderr)
	}
}

type endlessInput struct{}

func (endlessInput) Read(p []byte) (int, error) { return len(p), nil }

func TestOnlyATerminalGetsAProblemInSeveralLines(t *testing.T) {
	const problem = "audit/2: the partition has no leader"
	for width, want := range map[int]string{
		0:  "kroute: " + problem,
		32: "kroute: audit/2: the partition|        has no leader",
	} {
		if got := strings.Join(problemLines(problem, width), "|"); got != want {
			t.Errorf("in %d columns: got %q, want %q", width, got, want)
		}
	}
}
