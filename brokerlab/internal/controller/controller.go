package controller

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// Controller owns the newest image. Its methods are safe for concurrent use
// and never wait for a broker.
type Controller struct {
	statics metadata.Settings

	mu          sync.Mutex
	image       *metadata.Image
	subscribers []*subscriber
	// placed counts the partitions placed so far, so that each new topic
	// starts on the broker after the last one used.
	placed     int
	producerID int64
	rebalance  *time.Timer
	closed     bool
}

type subscriber struct{ deliver func(*metadata.Image) }

// New returns the controller of an empty cluster, with every feature but ELR at
// its highest level. The settings must have passed [metadata.CheckStatic].
func New(statics metadata.Settings) *Controller {
	features := metadata.FeaturesAt(metadata.NewestMetadata)
	delete(features, metadata.ELRVersion)
	return &Controller{statics: maps.Clone(statics), image: &metadata.Image{
		ClusterID:  metadata.FormatID(newID()),
		Controller: metadata.NoBroker,
		Features:   features,
	}}
}

// newID returns a random UUID. Its spelling never starts with a dash, which a
// command line would take for a flag.
func newID() (id metadata.TopicID) {
	_, _ = rand.Read(id[:]) // never fails
	id[0] &^= 0x80
	return id
}

// Image returns the newest image.
func (c *Controller) Image() *metadata.Image {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.image
}

// Subscribe calls deliver with the newest image and then with each later one,
// in order, until cancel returns. deliver runs under the controller's lock, so
// it must do no more than enqueue.
func (c *Controller) Subscribe(deliver func(*metadata.Image)) (cancel func()) {
	s := &subscriber{deliver}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(c.subscribers, s)
	deliver(c.image)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.subscribers = slices.DeleteFunc(c.subscribers, func(other *subscriber) bool { return other == s })
	}
}

// Commit runs change and publishes what it did as one image. An edit that
// changes nothing publishes nothing.
func (c *Controller) Commit(change func(*Edit)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.edit()
	change(e)
	if !e.changed {
		return
	}
	e.next.Offset++
	e.next.Topics = e.base.Topics.With(e.topics)
	image := e.next
	c.image, c.placed = &image, e.placed
	for _, s := range c.subscribers {
		s.deliver(c.image)
	}
	if e.imbalanced {
		c.scheduleRebalance()
	}
}

// Validate runs change and discards what it did.
func (c *Controller) Validate(change func(*Edit)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.edit())
}

// scheduleRebalance arms the preferred election that auto.leader.rebalance.enable
// asks for. A balanced cluster has no timer.
func (c *Controller) scheduleRebalance() {
	config := metadata.StaticConfig(c.statics)
	if c.closed || c.rebalance != nil || !config.Bool("auto.leader.rebalance.enable") {
		return
	}
	c.rebalance = time.AfterFunc(config.Duration("leader.imbalance.check.interval.seconds"), func() {
		c.Commit(func(e *Edit) {
			c.rebalance = nil
			if !c.closed {
				e.electAllPreferred()
			}
		})
	})
}

// producerIDBlock is the size of the blocks in which Kafka hands out producer ids.
const producerIDBlock = 1000

// AllocateProducerIDs reserves a block of producer ids that nobody else gets.
func (c *Controller) AllocateProducerIDs() (first int64, count int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first = c.producerID
	c.producerID += producerIDBlock
	return first, producerIDBlock
}

// Close stops the controller's timer.
func (c *Controller) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.rebalance != nil {
		c.rebalance.Stop()
	}
}
