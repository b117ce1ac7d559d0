package labhttp

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/metrics"
)

// JournalEntry is one request of a client, without its body.
type JournalEntry struct {
	Seq       uint64 `json:"seq"`
	Timestamp int64  `json:"timestamp"` // in Unix milliseconds
	Broker    int32  `json:"broker"`
	Request   string `json:"request"`
	Version   int16  `json:"version"`
	ClientID  string `json:"client_id"`
	Principal string `json:"principal"`
	Injected  bool   `json:"injected"`
	// Answered is false while the request is inside the broker. The fields after it are null until then.
	Answered bool `json:"answered"`
	// Code is the name of the first error in the response, or NONE.
	Code *string `json:"code"`
	// Item and Owner are set in a misroute, as in [Misroute].
	Item         *string  `json:"item"`
	Owner        *int32   `json:"owner"`
	TotalSeconds *float64 `json:"total_seconds"`
}

// serveJournal answers with the entries after the one that the query names, oldest first.
func (s *Server) serveJournal(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		http.Error(w, "after must be the seq of an entry", http.StatusBadRequest)
		return
	}
	entries := []JournalEntry{}
	for _, e := range s.lab.Journal() {
		if e.Seq > after {
			entries = append(entries, journalEntry(e))
		}
	}
	sendJSON(w, entries)
}

func journalEntry(e brokerlab.Entry) JournalEntry {
	entry := JournalEntry{
		Seq: e.Seq, Timestamp: e.Time.UnixMilli(), Broker: e.Broker, Request: e.Key.Name(), Version: e.Version,
		ClientID: e.ClientID, Principal: e.Principal, Injected: e.Injected, Answered: e.Answered, Owner: ownerOf(e),
	}
	if e.Answered {
		entry.Code = new(metrics.ErrorName(e.Code))
		entry.TotalSeconds = new(e.Stages.Total.Seconds())
	}
	if e.Item != "" {
		entry.Item = &e.Item
	}
	return entry
}
