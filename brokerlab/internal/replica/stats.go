package replica

import "sync/atomic"

// traffic counts what clients wrote to and read from one topic.
type traffic struct {
	bytesIn, bytesOut, messagesIn atomic.Int64
	replicas                      int // guarded by Manager.mu
}

// Traffic is what was written to and read from one topic on this broker, not
// counting replication.
type Traffic struct{ BytesIn, BytesOut, MessagesIn int64 }

func (t *traffic) load() Traffic {
	return Traffic{t.bytesIn.Load(), t.bytesOut.Load(), t.messagesIn.Load()}
}

func (t *Traffic) add(more Traffic) {
	t.BytesIn += more.BytesIn
	t.BytesOut += more.BytesOut
	t.MessagesIn += more.MessagesIn
}

// Traffic returns the totals of each topic that this broker hosts, and of all
// that it has ever hosted.
func (m *Manager) Traffic() (byTopic map[string]Traffic, total Traffic) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	byTopic, total = make(map[string]Traffic, len(m.traffic)), m.pastTraffic
	for topic, t := range m.traffic {
		byTopic[topic] = t.load()
		total.add(byTopic[topic])
	}
	return byTopic, total
}

// Stats counts a broker's replicas.
type Stats struct {
	Partitions, Leaders          int
	UnderReplicated, UnderMinISR int // of those it leads
	ISRShrinks, ISRExpands       int64
}

// Stats returns the current counts.
func (m *Manager) Stats() Stats {
	st := Stats{ISRShrinks: m.shrinks.Load(), ISRExpands: m.expands.Load()}
	for _, p := range m.All() {
		st.Partitions++
		if p.lockLeader(-1) != 0 {
			continue
		}
		st.Leaders++
		if len(p.state.ISR) < len(p.state.Replicas) {
			st.UnderReplicated++
		}
		if p.underMinISR() {
			st.UnderMinISR++
		}
		p.mu.Unlock()
	}
	return st
}

// ParkedFetches returns how many fetches of consumers and followers wait, and
// how many keys they watch.
func (m *Manager) ParkedFetches() (operations, watches int) {
	operations, watches = m.Fetches.Size()
	followers, _ := m.followerFetches.Size()
	return operations + followers, watches + followers
}
