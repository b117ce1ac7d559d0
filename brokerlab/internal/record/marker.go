package record

import "github.com/twmb/franz-go/pkg/kmsg"

// Marker ends a transaction on one partition.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	CoordinatorEpoch int32
	Commit           bool
}

// Batch returns the control batch that holds the marker, stamped with a time
// in milliseconds.
func (m Marker) Batch(timestamp int64) Batch {
	key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}
	if m.Commit {
		key.Type = kmsg.ControlRecordKeyTypeCommit
	}
	value := kmsg.EndTxnMarker{CoordinatorEpoch: m.CoordinatorEpoch}
	b := Build(Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch, Sequence: -1, Transactional: true},
		Record{Timestamp: timestamp, Key: key.AppendTo(nil), Value: value.AppendTo(nil)})
	b[atAttributes+1] |= control
	return b.seal()
}

// Marker returns the marker that b holds, if it holds one.
func (b Batch) Marker() (m Marker, ok bool) {
	if !b.Control() {
		return Marker{}, false
	}
	err := b.Each(func(r Record) bool {
		var key kmsg.ControlRecordKey
		var value kmsg.EndTxnMarker
		ok = key.ReadFrom(r.Key) == nil && value.ReadFrom(r.Value) == nil && key.Type <= kmsg.ControlRecordKeyTypeCommit
		m = Marker{
			b.ProducerID(), b.ProducerEpoch(), value.CoordinatorEpoch, key.Type == kmsg.ControlRecordKeyTypeCommit,
		}
		return false
	})
	return m, ok && err == nil
}
