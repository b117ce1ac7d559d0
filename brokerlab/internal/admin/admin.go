package admin

import (
	"iter"
	"math/rand/v2"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Broker is what the handlers need from the broker that they run in.
type Broker struct {
	ID      int32
	Statics metadata.Settings
	// Image returns the broker's own image.
	Image      func() *metadata.Image
	Controller *controller.Controller
	Authorize  api.Authorizer
	// KRaft makes every broker accept what only the controller would, and
	// name a random broker as the controller.
	KRaft bool
	// Voter makes it a dedicated controller, which serves fewer APIs and forwards none.
	Voter bool
	// Listeners returns the configs that say where the broker listens.
	Listeners func() metadata.Settings
	// Settle runs between a change and its reply. It may block, but must
	// return when the broker stops.
	Settle func()
}

// Handlers holds the state of one broker's admin APIs.
type Handlers struct {
	broker  Broker
	loggers *loggers
	edits   sync.WaitGroup
	closed  chan struct{}
}

// Register adds the admin APIs to mux, at the versions that Kafka 4 serves.
func Register(mux *api.Mux, b Broker) *Handlers {
	h := &Handlers{broker: b, loggers: newLoggers(), closed: make(chan struct{})}
	api.Handle(mux, 0, 2, h.describeCluster)
	api.Handle(mux, 0, 2, atController(h, h.describeQuorum))
	api.Handle(mux, 0, 2, atController(h, h.updateFeatures))
	api.Handle(mux, 2, 7, atController(h, h.createTopics))
	api.Handle(mux, 1, 6, atController(h, h.deleteTopics))
	api.Handle(mux, 0, 3, atController(h, h.createPartitions))
	api.Handle(mux, 0, 2, atController(h, h.electLeaders))
	api.Handle(mux, 0, 1, atController(h, h.alterReassignments))
	api.Handle(mux, 0, 0, atController(h, h.listReassignments))
	api.Handle(mux, 1, 4, h.describeConfigs)
	api.Handle(mux, 0, 2, atController(h, h.alterConfigs))
	api.Handle(mux, 0, 1, atController(h, h.incrementalAlterConfigs))
	api.Handle(mux, 1, 3, h.describeACLs)
	api.Handle(mux, 1, 3, atController(h, h.createACLs))
	api.Handle(mux, 1, 3, atController(h, h.deleteACLs))
	api.Handle(mux, 0, 1, atController(h, h.alterQuotas))
	api.Handle(mux, 0, 0, atController(h, h.alterCredentials))
	api.Handle(mux, 1, 3, atController(h, h.createToken))
	api.Handle(mux, 1, 2, atController(h, h.renewToken))
	api.Handle(mux, 1, 2, atController(h, h.expireToken))
	if b.KRaft {
		api.Handle(mux, 0, 0, atController(h, h.unregisterBroker))
	}
	if b.Voter {
		return h
	}
	api.Handle(mux, 0, 13, h.metadata)
	api.Handle(mux, 0, 0, h.describeTopicPartitions)
	api.Handle(mux, 0, 1, h.listConfigResources)
	api.Handle(mux, 0, 1, h.describeQuotas)
	api.Handle(mux, 0, 0, h.describeCredentials)
	api.Handle(mux, 1, 3, h.describeTokens)
	return h
}

// Close returns when no change is in flight. Call it once the handler threads
// have stopped.
func (h *Handlers) Close() {
	close(h.closed)
	h.edits.Wait()
}

// edit runs change in the controller, off the handler thread, and then replies
// with resp, which change fills in.
func (h *Handlers) edit(r *api.Request, resp kmsg.Response, validateOnly bool, change func(*controller.Edit)) {
	limited := func(e *controller.Edit) {
		change(e)
		if !h.broker.KRaft {
			return
		}
		// Metadata never tells how the creation of its topics went.
		if err := e.Limit(); err != nil && r.Key != kmsg.Metadata {
			resp = codes.Refuse(r.Body, metadata.Code(err))
		}
	}
	h.edits.Go(func() {
		if validateOnly {
			h.broker.Controller.Validate(limited)
		} else {
			h.broker.Controller.Commit(limited)
			h.broker.Settle()
		}
		r.Reply(resp)
	})
}

// checkController refuses a request that only the controller serves.
func (h *Handlers) checkController(r *api.Request) error {
	if h.broker.KRaft || h.broker.Controller.Image().Controller == h.broker.ID {
		return nil
	}
	r.Misroute(api.Item{Kind: api.ControllerItem})
	return metadata.Refuse(kerr.NotController, "broker %d is not the controller", h.broker.ID)
}

// checkControllerAndCluster also demands an operation on the cluster.
func (h *Handlers) checkControllerAndCluster(r *api.Request, op kmsg.ACLOperation) error {
	if err := h.checkCluster(r, op); err != nil {
		return err
	}
	return h.checkController(r)
}

// advertisedController is the controller id that clients are told.
func (h *Handlers) advertisedController(image *metadata.Image) int32 {
	if live := image.Live(); h.broker.KRaft && len(live) > 0 {
		return live[rand.IntN(len(live))].ID
	}
	return image.Controller
}

func (h *Handlers) config(image *metadata.Image) metadata.Config {
	return image.BrokerConfig(h.broker.ID, h.broker.Statics)
}

// distinct yields the first item for each key, with an INVALID_REQUEST error if
// the key occurs again and nil otherwise.
func distinct[T any, K comparable](items []T, key func(T) K) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		counts := make(map[K]int, len(items))
		for _, item := range items {
			counts[key(item)]++
		}
		for _, item := range items {
			count := counts[key(item)]
			delete(counts, key(item))
			var err error
			if count > 1 {
				err = metadata.Refuse(kerr.InvalidRequest, "the request names this %d times", count)
			}
			if count > 0 && !yield(item, err) {
				return
			}
		}
	}
}

// nullable returns nil for an empty string.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
