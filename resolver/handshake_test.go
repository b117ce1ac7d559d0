package resolver_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

// dialNearFirst lets broker 1 win every race, as the others are a round trip away.
func (g *rig) dialNearFirst(ctx context.Context, network, addr string) (net.Conn, error) {
	if addr == g.lab.Addr(1) {
		return g.lab.Dial(ctx, network, addr)
	}
	return labtest.DialFar(g.lab, trip)(ctx, network, addr)
}

func TestAnotherClusterThanThePinnedOneIsAskedForNoCoordinator(t *testing.T) {
	find := kmsg.NewPtrFindCoordinatorRequest()
	find.CoordinatorKeys = []string{"g"}
	for _, req := range []kmsg.Request{fetchOffsets("g"), commit("g", 7), find} {
		onLab(t, brokerlab.Config{}, func(g *rig) {
			g.connect(resolver.Config{ClusterID: "another", Dial: labtest.DialFar(g.lab, trip)})
			g.fails(g.Context(), kerr.InconsistentClusterID, req)
			time.Sleep(time.Second)
			g.wantAsked(kmsg.FindCoordinator) // It would have created the offsets topic.
		})
	}
}

func TestADeadlineIsNotPutDownToAnEarlierCancellation(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.connect(resolver.Config{Dial: labtest.DialFar(g.lab, trip)})
		g.lab.Inject(brokerlab.Fault{Delay: time.Minute})
		ctx, interrupt := context.WithCancel(g.Context())
		time.AfterFunc(trip/2, interrupt)
		g.fails(ctx, context.Canceled, fetchOffsets("g"))
		synctest.Wait()

		err := g.failure(g.within(time.Second), context.DeadlineExceeded, fetchOffsets("g"))
		if errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "request: no answer in time") {
			g.Errorf("got %v", err)
		}
	})
}

func TestASeedThatLostTheRaceIsNotBlamedForADeadline(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.connect(resolver.Config{Seeds: g.lab.Addrs(), Dial: g.dialNearFirst})
		g.do(metadata())
		g.lab.Inject(brokerlab.Fault{Delay: time.Minute})
		err := g.failure(g.within(5*trip), context.DeadlineExceeded, fetchOffsets("g"))
		if strings.Contains(err.Error(), g.lab.Addr(2)) || !strings.Contains(err.Error(), g.lab.Addr(1)) {
			g.Errorf("got %v", err)
		}
	})
}

func TestEveryRequestOnALostConnectionSaysWhy(t *testing.T) {
	onLab(t, brokerlab.Config{Users: map[string]string{"app": "pw"}}, func(g *rig) {
		g.connect(resolver.Config{Dial: labtest.DialFar(g.lab, trip)})
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() { g.fails(g.Context(), resolver.ErrUnreachable, metadata()) })
		}
		calls.Wait()
		for _, a := range g.seen() {
			if !strings.Contains(a.Err.Error(), "needs SASL") {
				g.Errorf("got %v", a)
			}
		}
	})
}

func TestAHandshakeThatNobodyAwaitsHoldsUpNoOthersForLong(t *testing.T) {
	onLab(t, brokerlab.Config{Users: map[string]string{"app": "pw"}}, func(g *rig) {
		g.spread("t", 1)
		var logins atomic.Int32
		turn := make(chan struct{}, 1) // The logins take turns, as at a cache of tokens.
		login := plain.Plain(func(ctx context.Context) (plain.Auth, error) {
			turn <- struct{}{}
			defer func() { <-turn }()
			if logins.Add(1) == 2 {
				<-ctx.Done()
			}
			return plain.Auth{User: "app", Pass: "pw"}, ctx.Err()
		})
		g.connect(resolver.Config{Seeds: g.lab.Addrs()[:2], SASL: login, Dial: g.dialNearFirst})
		g.do(metadata("t"))
		time.Sleep(time.Second)
		g.do(endOffsets("t", 2))
	})
}

func TestATokenEndpointsTLSAlertIsNotTheBrokers(t *testing.T) {
	onLab(t, brokerlab.Config{Users: map[string]string{"app": "pw"}}, func(g *rig) {
		alert := &net.OpError{Op: "remote error", Err: errors.New("tls: certificate required")}
		login := plain.Plain(func(context.Context) (plain.Auth, error) { return plain.Auth{}, alert })
		g.connect(resolver.Config{SASL: login})
		failure, _ := errors.AsType[*resolver.ConnectError](g.failure(g.Context(), alert, metadata()))
		if failure.Step != resolver.StepSASL || failure.Hint != "" {
			g.Errorf("got %v", failure)
		}
	})
}

// countedConn takes one off a count when it is closed.
type countedConn struct {
	net.Conn
	open *atomic.Int32
}

func (c countedConn) Close() error {
	c.open.Add(-1)
	return c.Conn.Close()
}

// slowLogin does not notice that its context has ended, as a call into a C library would not.
type slowLogin struct{ sasl.Mechanism }

func (l slowLogin) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	time.Sleep(trip)
	return l.Mechanism.Authenticate(ctx, host)
}

func TestCloseLeavesNoSocketAtAnyStepOfAHandshake(t *testing.T) {
	server, client := selfSigned(t)
	onLab(t, brokerlab.Config{TLS: server, Users: map[string]string{"app": "pw"}}, func(g *rig) {
		login := slowLogin{plain.Auth{User: "app", Pass: "pw"}.AsMechanism()}
		var open atomic.Int32
		dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := labtest.DialFar(g.lab, trip)(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			open.Add(1)
			return countedConn{conn, &open}, nil
		}
		for after := trip / 2; after < 7*trip; after += trip {
			g.connect(resolver.Config{Seeds: g.lab.Addrs(), TLS: client, SASL: login, Dial: dial})
			var call sync.WaitGroup
			call.Go(func() { g.fails(g.Context(), resolver.ErrClosed, fetchOffsets("g")) })
			time.Sleep(after)
			if d := took(g.r.Close); d > 0 || open.Load() != 0 {
				g.Errorf("after %v, Close took %v and left %d sockets", after, d, open.Load())
			}
			call.Wait()
		}
		time.Sleep(time.Second)
		if open.Load() != 0 {
			g.Errorf("the count of sockets ends at %d", open.Load())
		}
	})
}
