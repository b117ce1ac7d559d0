package admin

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// A pipeline runs requests that lead to further requests, each as soon as the
// reply before it is in, so that a silent broker holds up only its own items.
// The requests run in parallel, but every callback runs on the goroutine that
// calls run, and so needs no lock.
type pipeline struct {
	client  *Client
	r       *resolver.Resolver
	events  chan func()
	running int

	alarm   <-chan time.Time
	onAlarm func()
}

func (c *Client) newPipeline() *pipeline {
	return &pipeline{client: c, r: c.r, events: make(chan func())}
}

// send starts req. onPart gets each broker's reply as it arrives. Then onEnd
// gets the items that no reply answered.
func (p *pipeline) send(
	ctx context.Context, req kmsg.Request,
	onPart func(resolver.Part), onEnd func([]*resolver.ItemError), opts ...resolver.Option,
) {
	p.running++
	forward := resolver.OnPart(func(part resolver.Part) { p.events <- func() { onPart(part) } })
	go func() {
		result, _ := p.r.Do(ctx, req, append([]resolver.Option{forward}, opts...)...) // The error is result.Failed.
		p.events <- func() {
			p.running--
			onEnd(result.Failed)
		}
	}()
}

// sleep has fn called after d, or as soon as ctx ends.
func (p *pipeline) sleep(ctx context.Context, d time.Duration, fn func()) {
	p.running++
	go func() {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		p.events <- func() {
			p.running--
			fn()
		}
	}()
}

// onFailed is an option for send, with which fn hears of failed items at once.
func (p *pipeline) onFailed(fn func([]*resolver.ItemError)) resolver.Option {
	return resolver.OnFailed(func(failed []*resolver.ItemError) { p.events <- func() { fn(failed) } })
}

// after has fn called in d, if requests are still running then. It replaces any
// call that was arranged before.
func (p *pipeline) after(d time.Duration, fn func()) {
	p.alarm = time.After(d)
	p.onAlarm = fn
}

// run returns when every request has ended, which their contexts bound.
func (p *pipeline) run() {
	for p.running > 0 {
		select {
		case event := <-p.events:
			event()
		case <-p.alarm:
			p.onAlarm()
		}
	}
}
