package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kroute/kroute/brokerlab"
)

// A moment is the truth from its time until the next moment's.
type moment struct {
	at time.Time
	brokerlab.Metadata
	// out is the broker that the storm has stopped or frozen, or 0. The controller learns of that later.
	out int32
	// disturbed is set while the storm does any harm at all.
	disturbed bool
}

// history holds every state that the lab has been in.
type history struct {
	mu      sync.Mutex
	moments []moment
}

// note adds a moment that differs from the last by edit.
func (h *history) note(edit func(*moment)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var next moment
	if len(h.moments) > 0 {
		next = h.moments[len(h.moments)-1]
	}
	next.at = time.Now()
	edit(&next)
	h.moments = append(h.moments, next)
}

// since returns the moments that have been true at some time from start on.
func (h *history) since(start time.Time) []moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	later, _ := slices.BinarySearchFunc(h.moments, start, func(m moment, t time.Time) int { return m.at.Compare(t) })
	return h.moments[max(0, later-1):]
}

func (h *history) now() moment {
	moments := h.since(time.Now())
	return moments[len(moments)-1]
}

func (m moment) topic(name string) brokerlab.TopicState {
	return m.Topics[slices.IndexFunc(m.Topics, func(t brokerlab.TopicState) bool { return t.Name == name })]
}

// facts are all that a plan can write, each under a name. A fact that does not exist is "".
type facts map[string]string

const present = "present"

func topicFact(topic string) string              { return "partitions of " + topic }
func configFact(resource, key string) string     { return key + " of " + resource }
func quotaFact(user, key string) string          { return key + " of " + user }
func ruleFact(resource, principal string) string { return "rule of " + principal + " on " + resource }
func replicasFact(topic string, p int32) string  { return fmt.Sprintf("replicas of %s/%d", topic, p) }
func startFact(topic string, p int32) string     { return fmt.Sprintf("start of %s/%d", topic, p) }
func commitFact(group, topic string, p int32) string {
	return fmt.Sprintf("commit of %s in %s/%d", group, topic, p)
}

func isThrottle(fact string) bool { return strings.Contains(fact, ".replication.throttled.") }

// brokerSet leaves out the order, which a cancelled move does not keep.
func brokerSet(ids []int32) string { return fmt.Sprint(slices.Sorted(slices.Values(ids))) }

// facts returns those that the controller holds. A partition that moves counts as where it is heading.
func (m moment) facts() facts {
	f := facts{}
	for _, t := range m.Topics {
		f[topicFact(t.Name)] = fmt.Sprint(len(t.Partitions))
		for key, value := range t.Configs {
			f[configFact(t.Name, key)] = value
		}
		if strings.HasPrefix(t.Name, ownPrefix) {
			continue // The cluster places the partitions that a plan adds.
		}
		for _, p := range t.Partitions {
			f[replicasFact(t.Name, p.Partition)] = brokerSet(without(p.Replicas, p.Removing...))
		}
	}
	for id, configs := range m.BrokerConfigs {
		for key, value := range configs {
			f[configFact(fmt.Sprint(id), key)] = value
		}
	}
	for _, rule := range m.Rules {
		f[ruleFact(rule.ResourceName, rule.Principal)] += present
	}
	for entity, limits := range m.Quotas {
		for key, value := range limits {
			f[quotaFact(strings.TrimPrefix(entity, "user="), key)] = fmt.Sprint(value)
		}
	}
	return f
}

// allFacts adds what leaders and coordinators hold, so it needs a cluster that is whole.
func (w *world) allFacts(groups []string) facts {
	f := w.history.now().facts()
	for _, t := range w.lab.State().Topics {
		for _, p := range t.Partitions {
			if !t.Internal && p.End > 0 {
				f[startFact(t.Name, p.Partition)] = fmt.Sprint(p.Start)
				f[fmt.Sprintf("end of %s/%d", t.Name, p.Partition)] = fmt.Sprint(p.End)
			}
		}
	}
	for _, group := range groups {
		commits, err := w.lab.Commits(w.Context(), group)
		w.must(err)
		for topic, offsets := range commits {
			for p, at := range offsets {
				f[commitFact(group, topic, p)] = fmt.Sprint(at)
			}
		}
	}
	return f
}

func without(ids []int32, drop ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(drop, id) })
}
