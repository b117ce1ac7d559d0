package cli

// This file, and the frame in this package, go when the last command has moved to package app.

import (
	"context"
	"net"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

func program(dial dialer) app.Program {
	return app.Program{Dial: dial, Commands: func() []*app.Command {
		all := commands()
		for _, old := range legacyCommands() {
			c := &app.Command{
				Name: old.name, Category: app.Category(old.category), Operands: old.operands, Summary: old.summary,
				Details: old.details, Examples: old.examples, Flags: old.flags, Offline: old.offline,
				Asks: old.effect == destroys,
				Legacy: func(ctx context.Context, args []string, streams Streams) int {
					s := newSession(ctx, streams)
					s.dial = dial
					defer s.close()
					return s.finish(s.dispatch(args))
				},
			}
			if old.effect != reads {
				c.Plan = func(context.Context, *app.Session) (*app.Write, error) { return nil, nil }
			}
			all = append(all, c)
		}
		return all
	}}
}

func legacyCommands() []*command { return nil }

// partOfDeadline ends after the given share of the time that ctx has left.
func partOfDeadline(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Duration(share*float64(time.Until(deadline))))
}
