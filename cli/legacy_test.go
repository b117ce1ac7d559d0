package cli

import (
	"context"
	"flag"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

func bareSession(ctx context.Context, waitTimeout time.Duration) (s *session, stdout, stderr *strings.Builder) {
	stdout, stderr = new(strings.Builder), new(strings.Builder)
	s = newSession(ctx, Streams{Out: stdout, Err: stderr})
	flags := flag.NewFlagSet("", flag.PanicOnError)
	flags.Duration("wait-timeout", waitTimeout, "")
	s.flags, s.format, s.timeout = cli.NewContext(nil, flags, nil), formatJSON, 15*time.Second
	return s, stdout, stderr
}
