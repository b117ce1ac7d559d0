package resolver

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// Attempt is one request to one broker.
type Attempt struct {
	// Context has the values of the caller's context, such as a trace. A look-up that
	// several calls share has those of the first. It may have ended.
	Context context.Context
	Key     kmsg.Key
	Broker  Broker
	Items   []Item
	// Reason is the role that the broker plays, such as "group coordinator".
	Reason string
	// Lookup is set if the resolver asked on its own account, to find a route.
	Lookup bool
	// Retry counts the earlier tries of these items.
	Retry int
	// Err is why some or all of the items did not finish, or nil.
	Err     error
	Elapsed time.Duration
	// Throttle is how long the broker told the client to hold back.
	Throttle time.Duration
	// Version is the one that the request left at. It means nothing if BytesSent is 0.
	Version int16
	// BytesSent and BytesReceived are the sizes of the request and its reply on the
	// wire, without TLS.
	BytesSent, BytesReceived int
}

// String gives the attempt on one line. Names in it are not escaped.
func (a Attempt) String() string {
	var b strings.Builder
	if a.Lookup {
		b.WriteString("look-up ")
	}
	if a.Retry > 0 {
		fmt.Fprintf(&b, "retry %d ", a.Retry)
	}
	b.WriteString(routing.Name(a.Key))
	if len(a.Items) > 0 && a.Items[0].String() != "" {
		b.WriteString(" " + a.Items[0].String())
		if more := len(a.Items) - 1; more > 0 {
			fmt.Fprintf(&b, " and %d more", more)
		}
	}
	outcome := "ok"
	if a.Err != nil {
		outcome = a.Err.Error()
	}
	fmt.Fprintf(&b, " -> %v, %s, %v: %s", a.Broker, a.Reason, a.Elapsed.Round(100*time.Microsecond), outcome)
	if a.Throttle > 0 {
		fmt.Fprintf(&b, " (throttled for %v)", a.Throttle)
	}
	return b.String()
}

// report completes an attempt with its outcome, and shows it to the caller's hooks.
func (r *Resolver) report(ctx context.Context, a Attempt, out outcome) {
	a.Context, a.Broker, a.Err = ctx, out.from, out.Err
	a.Version, a.BytesSent, a.BytesReceived = out.Version, out.BytesSent, out.BytesReceived
	a.Elapsed, a.Throttle = out.elapsed, throttleOf(out.Response)
	if r.cfg.OnAttempt != nil {
		r.cfg.OnAttempt(a)
	}
	if r.cfg.Logger != nil {
		r.cfg.Logger.LogAttrs(ctx, slog.LevelDebug, "kafka request",
			slog.String("api", routing.Name(a.Key)), slog.Int("broker", int(a.Broker.ID)),
			slog.String("addr", a.Broker.Addr), slog.String("reason", a.Reason),
			slog.Int("items", len(a.Items)), slog.Int("retry", a.Retry),
			slog.Duration("elapsed", a.Elapsed), slog.Any("err", a.Err))
	}
}

func throttleOf(resp kmsg.Response) time.Duration {
	if throttled, ok := resp.(kmsg.ThrottleResponse); ok {
		millis, _ := throttled.Throttle()
		return time.Duration(millis) * time.Millisecond
	}
	return 0
}
