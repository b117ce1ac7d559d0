package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/resolver"
)

func bareSession(ctx context.Context, waitTimeout time.Duration) (s *session, stdout, stderr *strings.Builder) {
	stdout, stderr = new(strings.Builder), new(strings.Builder)
	s = newSession(ctx, Streams{Out: stdout, Err: stderr})
	flags := flag.NewFlagSet("", flag.PanicOnError)
	flags.Duration("wait-timeout", waitTimeout, "")
	s.flags, s.format, s.timeout = cli.NewContext(nil, flags, nil), formatJSON, 15*time.Second
	return s, stdout, stderr
}

func TestExitCodes(t *testing.T) {
	partial := &resolver.PartialError{Errors: []*resolver.ItemError{{Item: resolver.PartitionItem("t\n", 1), Broker: 3, Err: kerr.LeaderNotAvailable}}}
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
		{nil, fmt.Errorf("nothing was written: %w", partial), 1, item + "nothing was written: LEADER", "nothing was written"},
		{[]int{1}, verdictf("not safe"), 1, `{"complete":true,"results":[1],"errors":[]}`, "kroute: not safe"},
		{nil, usageErrorf("bad"), 2, `[{"item":null,"broker":null,"code":"USAGE","message":"bad"}]`, "kroute: bad"},
	} {
		s, stdout, stderr := bareSession(t.Context(), 0)
		code := s.finish(s.print(newReport(c.results, nil), c.err))
		if code != c.code || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) ||
			strings.Count(stdout.String(), "\n") != 1 || strings.Count(stderr.String(), "\n") > 1 {
			t.Errorf("%v: exit %d\n%s%s", c.err, code, stdout, stderr)
		}
	}
}

func TestADeadBrokerIsOneLine(t *testing.T) {
	var dead resolver.PartialError
	for i := range int32(1000) {
		dead.Errors = append(dead.Errors, &resolver.ItemError{Item: resolver.PartitionItem("t", i), Broker: 3, Err: resolver.ErrUnreachable})
	}
	problems := problemsOf(&dead)
	if lines := summarize(problems); len(problems) != 1000 || len(lines) != 1 || lines[0] != "t/0, t/1, t/2, t/3, t/4, t/5, t/6, t/7 and 992 more: broker 3: unreachable" {
		t.Errorf("%d problems give %q", len(problems), lines)
	}
}

func TestTheUsersTimeIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, _ := bareSession(t.Context(), 0)
		defer s.close()
		s.startClock()
		time.Sleep(5 * time.Second)
		in, typed := io.Pipe()
		s.In = in
		time.AfterFunc(time.Hour, func() { typed.Close() })
		if _, err := s.readInput("-"); err != nil {
			t.Fatal(err)
		}
		if deadline, _ := s.work().Deadline(); time.Until(deadline) != 10*time.Second {
			t.Errorf("%v are left", time.Until(deadline))
		}
	})
}

func TestWaitBoundsEachPollAndTheWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, _ := bareSession(t.Context(), 40*time.Second)
		var polls []time.Duration
		err := s.wait(time.Second, func(ctx context.Context) (bool, error) {
			start := time.Now()
			<-ctx.Done()
			polls = append(polls, time.Since(start))
			return false, nil
		})
		if fmt.Sprint(polls) != "[15s 15s 10s]" || !errors.Is(err, errWaitTimeout) || resolver.Code(err) != "TIMEOUT" {
			t.Errorf("the polls took %v and ended with %v", polls, err)
		}
	})
}

func TestInterruptEndsAPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		s, stdout, _ := bareSession(ctx, 0)
		in, typed := io.Pipe()
		defer typed.Close()
		s.In = in
		time.AfterFunc(time.Minute, interrupt)
		_, err := s.readInput("-")
		if code := s.finish(err); code != exitInterrupted || !strings.HasPrefix(stdout.String(), `{"complete":false`) {
			t.Errorf("exit %d with %s", code, stdout)
		}
	})
}

func TestInputIsLimited(t *testing.T) {
	s, _, _ := bareSession(t.Context(), 0)
	s.In = endlessInput{}
	if _, err := s.readInput("-"); !isError[*usageError](err) || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}

type endlessInput struct{}

func (endlessInput) Read(p []byte) (int, error) { return len(p), nil }
