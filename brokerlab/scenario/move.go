package scenario

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
)

const (
	// moveWindow is how long a request is held back while its coordinator moves away.
	moveWindow = 100 * time.Millisecond
	// moveRest is the time between moves, in which a client's next try finds the coordinator.
	moveRest = 2 * time.Second
)

func coordinatorMove(s *stage) error {
	return inOrder(s.orders(100, 100, 100), s.commit("billing", "orders", 60, 70, 80), s.moveWhenAsked("billing"))()
}

// moveWhenAsked moves the group's coordinator between a client's look-up and the handling of its
// request. No error is injected: the old coordinator really is no longer one.
func (s *stage) moveWhenAsked(group string) step {
	return func() error {
		asked, ready := make(chan struct{}, 1), make(chan struct{}, 1)
		ready <- struct{}{}
		s.lab.Inject(brokerlab.Fault{Delay: moveWindow, Match: func(req kmsg.Request) bool {
			if !asksAbout(req, group) {
				return false
			}
			select {
			case <-ready:
				asked <- struct{}{}
				return true
			default:
				return false
			}
		}})
		s.running.Go(func() {
			for {
				select {
				case <-asked:
				case <-s.ctx.Done():
					return
				}
				s.moveOn(group)
				s.sleep(moveRest)
				ready <- struct{}{}
			}
		})
		return nil
	}
}

func asksAbout(req kmsg.Request, group string) bool {
	switch req := req.(type) {
	case *kmsg.DescribeGroupsRequest:
		return slices.Contains(req.Groups, group)
	case *kmsg.ConsumerGroupDescribeRequest:
		return slices.Contains(req.Groups, group)
	case *kmsg.OffsetFetchRequest:
		return req.Group == group ||
			slices.ContainsFunc(req.Groups, func(g kmsg.OffsetFetchRequestGroup) bool { return g.Group == group })
	}
	return false
}

// moveOn gives the group to another broker, and holds its load until a client has been told to wait
// for it, or has had a second to ask.
func (s *stage) moveOn(group string) {
	from, err := s.lab.Coordinator(group)
	if err != nil {
		return
	}
	start := time.Now()
	release := s.lab.HoldLoad()
	defer release()
	for _, b := range s.lab.Brokers() {
		if b.ID != from && s.lab.MoveCoordinator(group, b.ID) == nil { // only a replica in sync can take it
			break
		}
	}
	toldToWait := func(e brokerlab.Entry) bool {
		return e.Code == kerr.CoordinatorLoadInProgress.Code && e.Time.Sub(start) >= moveWindow
	}
	for time.Since(start) < time.Second && s.ctx.Err() == nil && !slices.ContainsFunc(s.lab.Journal(), toldToWait) {
		s.sleep(10 * time.Millisecond)
	}
}
