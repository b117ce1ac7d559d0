package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/kroute/kroute/cli/internal/app"
)

func TestLabServesUntilASignal(t *testing.T) {
	ctx, signal := context.WithCancel(t.Context())
	defer signal()
	stdout, out := io.Pipe()
	var stderr strings.Builder
	exit := make(chan int, 1)
	go func() {
		defer out.Close()
		exit <- Run(ctx, strings.Fields("lab --scenario empty --brokers 4 --port 0 --http-port 0 --rack a --rack b "+
			"--config num.io.threads=3 -o json"),
			Streams{Out: out, Err: &stderr})
	}()
	lines := bufio.NewScanner(stdout)
	var ready struct{ Bootstrap, HTTP string }
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &ready) != nil ||
		strings.Count(ready.Bootstrap, "127.0.0.1:") != 4 || ready.HTTP == "" {
		t.Fatalf("the first line is %q", lines.Text())
	}
	for _, step := range []struct{ line, want string }{
		{"describe-configs --broker 4 --all -b " + ready.Bootstrap, `"num.io.threads","value":"3"`},
		{"lab-fault stop-broker 3 --http " + ready.HTTP, `"stop-broker"`},
		{"describe-balance --sample 0 -b " + strings.Split(ready.Bootstrap, ",")[0], `"broker":4,"rack":"b"`},
		{"lab-load --records 95 --http " + ready.HTTP, `"records":95`},
	} {
		var output strings.Builder
		code := Run(ctx, strings.Fields(step.line+" -o json --timeout 1m"), Streams{Out: &output, Err: &output})
		if code != app.ExitOK || !strings.Contains(output.String(), step.want) {
			t.Errorf("%s: exit %d, and no %s in %s", step.line, code, step.want, &output)
		}
	}
	signal()
	if lines.Scan() {
		t.Errorf("a second line: %q", lines.Text())
	}
	if code := <-exit; code != app.ExitOK || stderr.Len() > 0 {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}
