package labhttp

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/metrics"
)

// serverName tells a lab from whatever else might answer on its port.
const serverName = "kroute lab"

// The lists in a State are cut to what fits on the page.
const (
	mostNames     = 8
	mostMisroutes = 6
)

// State is what the page shows.
type State struct {
	Server  string   `json:"server"`
	Brokers []Broker `json:"brokers"`
	// Controllers holds the addresses of the dedicated controllers.
	Controllers []string `json:"controllers"`
	// Offline lists the first few of the OfflineCount partitions that have no leader, as in "orders/3".
	Offline      []string `json:"offline"`
	OfflineCount int      `json:"offline_count"`
	// Injected holds the injected faults that can still strike.
	Injected []Injected `json:"injected"`
	// Produce has a point for each of the last HistorySeconds, oldest first, or fewer after a start.
	Produce        []ProducePoint `json:"produce"`
	HistorySeconds int            `json:"history_seconds"`
	// Misroutes holds the last few, newest first.
	Misroutes []Misroute `json:"misroutes"`
}

// Broker is one broker of the lab.
type Broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	// Status is "running", "hung" or "stopped".
	Status     string `json:"status"`
	Controller bool   `json:"controller"`
	// Leads lists the first few of the LedTopics in which it leads partitions, Kafka's own last.
	Leads     []Led `json:"leads"`
	LedTopics int   `json:"led_topics"`
	// Coordinates lists the first few of the Coordinated groups.
	Coordinates []string `json:"coordinates"`
	Coordinated int      `json:"coordinated"`
	// Transactions lists the first few of the OpenTransactions that it coordinates.
	Transactions     []string `json:"transactions"`
	OpenTransactions int      `json:"open_transactions"`
	// Faults puts into words what slows the broker or is broken in it.
	Faults   []string `json:"faults"`
	Pipeline Pipeline `json:"pipeline"`
}

// Led counts the partitions of a topic that one broker leads.
type Led struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
}

// Pipeline is what each stage of a broker holds at one instant.
type Pipeline struct {
	Connections       int `json:"connections"`
	NetworkThreads    int `json:"network_threads"`
	RequestQueue      int `json:"request_queue"`
	RequestQueueLimit int `json:"request_queue_limit"`
	BusyHandlers      int `json:"busy_handlers"`
	Handlers          int `json:"handlers"`
	ParkedProduces    int `json:"parked_produces"`
	ParkedFetches     int `json:"parked_fetches"`
	ResponseQueue     int `json:"response_queue"`
}

// Misroute is a request that reached a broker which did not own what it named.
type Misroute struct {
	Time     time.Time `json:"time"`
	Broker   int32     `json:"broker"`
	ClientID string    `json:"client_id"`
	Request  string    `json:"request"`
	Code     string    `json:"code"`
	// Item is what the request named, and Owner is the broker that owned it, or null if none did.
	Item  string `json:"item"`
	Owner *int32 `json:"owner"`
}

func (s *Server) state() State {
	lab, groups := s.lab.State(), s.lab.Groups()
	state := State{
		Server: serverName, Produce: s.history.recent(),
		HistorySeconds: historySeconds, Misroutes: recentMisroutes(s.lab.Misroutes()),
	}
	offline := offlinePartitions(lab.Topics)
	state.Offline, state.OfflineCount = firstFew(offline), len(offline)
	state.Controllers, state.Injected = s.lab.ControllerAddrs(), injectedFaults(s.lab)
	leads, transactions := leadsByBroker(lab.Topics), s.lab.OpenTransactions()
	for _, b := range lab.Brokers {
		status := "running"
		if !b.Running {
			status = "stopped"
		} else if b.Hung {
			status = "hung"
		}
		state.Brokers = append(state.Brokers, Broker{
			ID: b.ID, Address: b.Addr, Rack: b.Rack, Status: status, Controller: b.ID == lab.Controller,
			Leads: firstFew(leads[b.ID]), LedTopics: len(leads[b.ID]),
			Coordinates: firstFew(groups[b.ID]), Coordinated: len(groups[b.ID]),
			Transactions: firstFew(transactions[b.ID]), OpenTransactions: len(transactions[b.ID]),
			Faults: faultsOf(b),
			Pipeline: Pipeline{
				Connections: b.Connections, NetworkThreads: b.NetworkThreads,
				RequestQueue: b.RequestQueue, RequestQueueLimit: b.RequestQueueCapacity,
				BusyHandlers: b.BusyHandlers, Handlers: b.Handlers,
				ParkedProduces: b.ParkedProduces, ParkedFetches: b.ParkedFetches, ResponseQueue: b.ResponseQueue,
			},
		})
	}
	return state
}

// firstFew is never nil, so that JSON has a list.
func firstFew[T any](all []T) []T { return append([]T{}, all[:min(len(all), mostNames)]...) }

func offlinePartitions(topics []brokerlab.TopicState) (names []string) {
	for _, t := range topics {
		for _, p := range t.Partitions {
			if p.Leader < 0 {
				names = append(names, fmt.Sprintf("%s/%d", t.Name, p.Partition))
			}
		}
	}
	return names
}

func faultsOf(b brokerlab.BrokerState) []string {
	faults := []string{}
	for _, stage := range slices.Sorted(maps.Keys(b.StageDelays)) {
		faults = append(faults, fmt.Sprintf("%s slowed by %v", stage, b.StageDelays[stage]))
	}
	if b.ReplicationPaused {
		faults = append(faults, "replication paused")
	}
	if b.ReplicationDelay > 0 {
		faults = append(faults, fmt.Sprint("replication slowed by ", b.ReplicationDelay))
	}
	if b.MetadataDelay > 0 {
		faults = append(faults, fmt.Sprint("metadata late by ", b.MetadataDelay))
	}
	for _, dir := range b.LogDirs {
		if dir.Failed {
			faults = append(faults, dir.Path+" failed")
		}
	}
	return faults
}

func leadsByBroker(topics []brokerlab.TopicState) map[int32][]Led {
	leads := map[int32][]Led{}
	for _, internal := range []bool{false, true} {
		for _, t := range topics {
			if t.Internal != internal {
				continue
			}
			counts := map[int32]int{}
			for _, p := range t.Partitions {
				counts[p.Leader]++
			}
			for id, n := range counts {
				leads[id] = append(leads[id], Led{t.Name, n})
			}
		}
	}
	return leads
}

func recentMisroutes(all []brokerlab.Entry) []Misroute {
	recent := []Misroute{}
	for _, e := range slices.Backward(all[max(0, len(all)-mostMisroutes):]) {
		recent = append(recent, Misroute{
			Time: e.Time, Broker: e.Broker, ClientID: e.ClientID,
			Request: e.Key.Name(), Code: metrics.ErrorName(e.Code),
			Item: e.Item, Owner: ownerOf(e),
		})
	}
	return recent
}

// ownerOf returns nil unless the request was misrouted, and some broker owned what it named.
func ownerOf(e brokerlab.Entry) *int32 {
	if e.Item == "" || e.Owner < 0 {
		return nil
	}
	return &e.Owner
}
