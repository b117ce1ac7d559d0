package brokerlab

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/codes"
	"github.com/kroute/kroute/brokerlab/internal/network"
)

const (
	journalEntries   = 10_000
	journalMisroutes = 1_000
	// journalBytes bounds the wire size of the requests whose bodies are kept.
	journalBytes = 4 << 20
)

// Stages is where a request spent its time. The five parts sum to Total.
type Stages struct {
	// RequestQueue is the wait for a handler.
	RequestQueue time.Duration
	// Local is the time on a handler.
	Local time.Duration
	// Remote is the wait for followers, data, a coordinator or an injected delay.
	Remote time.Duration
	// ResponseQueue is the wait for the network thread.
	ResponseQueue time.Duration
	// ResponseSend is the time it took to write the response.
	ResponseSend time.Duration
	Total        time.Duration
}

// Entry is one request of a client.
type Entry struct {
	// Seq numbers the lab's requests from 1, in order of arrival.
	Seq       uint64
	Time      time.Time
	Broker    int32
	Key       kmsg.Key
	Version   int16
	ClientID  string
	Principal string
	// Request is the decoded request, which must not be changed. It is nil for
	// requests with records or credentials, in [Lab.Misroutes], and for all
	// but the last 4 MiB of requests.
	Request kmsg.Request
	// Injected says that a [Fault] struck the request.
	Injected bool

	// Answered says that the request has ended. It and the fields up to Code are
	// set before the client can see the response.
	Answered bool
	// Misrouted says that the broker did not own something that the request named.
	Misrouted bool
	// Item is the first such thing, as in "group billing", and Owner is the broker
	// that owned it then, or -1 if none did.
	Item  string
	Owner int32
	// Code is the first error code in the response, or zero.
	Code int16
	// Stages is set once the response has been written.
	Stages Stages

	size int // of Request on the wire
}

// Journal returns the last 10,000 requests of clients, oldest first. Requests
// between brokers are left out.
func (l *Lab) Journal() []Entry {
	j := &l.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := make([]Entry, len(j.ring))
	for i := range entries {
		entries[i] = *j.at(j.oldest() + uint64(i))
	}
	return entries
}

// Misroutes returns the last 1,000 requests that reached a broker which did not
// own what they named, oldest first. Retries hide such mistakes from a client's
// user, so a test on a quiet cluster should find none.
func (l *Lab) Misroutes() []Entry {
	j := &l.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.misroutes)
}

// ResetJournal forgets all requests and misroutes so far.
func (l *Lab) ResetJournal() {
	j := &l.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ring, j.misroutes, j.bytes = nil, nil, 0
	j.reset, j.stripped = j.last, j.last
}

// journal is a ring of entries, addressed by their Seq.
type journal struct {
	mu        sync.Mutex
	ring      []Entry
	misroutes []Entry
	last      uint64 // the newest entry
	reset     uint64 // the newest entry before the ring was last emptied
	stripped  uint64 // entries up to here have no body
	bytes     int
}

func (j *journal) oldest() uint64 { return j.last - uint64(len(j.ring)) + 1 }

func (j *journal) at(seq uint64) *Entry { return &j.ring[(seq-j.reset-1)%journalEntries] }

func (j *journal) received(broker int32, c *network.Call) {
	e := Entry{
		Time: time.Now(), Broker: broker, Key: c.Key, Version: c.Version,
		ClientID: c.ClientID, Principal: c.Session.Principal,
	}
	switch c.Key {
	case kmsg.Produce, kmsg.SASLAuthenticate, kmsg.AlterUserSCRAMCredentials,
		kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken:
	default:
		e.Request, e.size = c.Body, c.Size
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.stripped < j.last && (j.bytes+e.size > journalBytes || j.last-j.stripped >= journalEntries) {
		j.stripped++
		old := j.at(j.stripped)
		j.bytes -= old.size
		old.Request, old.size = nil, 0
	}
	j.last++
	j.bytes += e.size
	e.Seq, c.Serial = j.last, j.last
	if len(j.ring) < journalEntries {
		j.ring = append(j.ring, e)
	} else {
		*j.at(j.last) = e
	}
}

// amend changes the entry of c, if the journal still holds it.
func (j *journal) amend(c *network.Call, change func(*Entry)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if c.Serial >= j.oldest() {
		change(j.at(c.Serial))
	}
}

// answered ends the entry of c. The item is empty unless c was misrouted.
func (j *journal) answered(c *network.Call, counts []codes.Count, item string, owner int32) {
	j.amend(c, func(e *Entry) {
		e.Answered, e.Misrouted = true, item != ""
		e.Item, e.Owner = item, owner
		if i := slices.IndexFunc(counts, func(c codes.Count) bool { return c.Code != 0 }); i >= 0 {
			e.Code = counts[i].Code
		}
		if e.Misrouted {
			misroute := *e
			misroute.Request = nil
			j.misroutes = append(j.misroutes[max(0, len(j.misroutes)-journalMisroutes+1):], misroute)
		}
	})
}
