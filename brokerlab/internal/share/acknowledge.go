package share

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

// The types of acknowledgement.
const (
	gap int8 = iota // there is no record at the offset, or only a transaction's marker
	accept
	release
	reject
	renew
)

// An ack is a range of offsets, with one type for all or one for each.
type ack = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

// checkAcks refuses acknowledgements that no window could take.
func checkAcks(acks []ack, renewing bool) error {
	newest := reject
	if renewing {
		newest = renew
	}
	unknown := func(kind int8) bool { return kind < gap || kind > newest }
	previous := int64(-1)
	for _, a := range acks {
		types := int64(len(a.AcknowledgeTypes))
		switch {
		case a.FirstOffset > a.LastOffset || a.FirstOffset < previous:
			return metadata.Refuse(kerr.InvalidRequest, "The acknowledged offsets do not ascend.")
		case types == 0 || types > 1 && types-1 != a.LastOffset-a.FirstOffset:
			return metadata.Refuse(kerr.InvalidRequest, "A range needs one type, or one for each offset.")
		case slices.ContainsFunc(a.AcknowledgeTypes, unknown):
			return metadata.Refuse(kerr.InvalidRequest, "A type is unknown, or renews in a request that does not.")
		}
		previous = a.LastOffset
	}
	return nil
}

func typeAt(a ack, offset int64) int8 {
	if len(a.AcknowledgeTypes) == 1 {
		return a.AcknowledgeTypes[0]
	}
	return a.AcknowledgeTypes[offset-a.FirstOffset]
}

// acknowledge renews locks, and returns the changes that the other acknowledgements
// make. If one is refused, all are. Offsets before the window are passed over.
func (w *window) acknowledge(member string, acks []ack, now time.Time, l limits) (proposed changes, err error) {
	if err := w.checkHeld(member, acks, l); err != nil {
		return nil, err
	}
	for _, a := range acks {
		for offset, e := range w.within(a.FirstOffset, a.LastOffset) {
			kind := typeAt(a, offset)
			e.rejected = kind == reject
			switch kind {
			case gap:
				proposed.add(offset, sharestate.Archived, e.deliveries)
			case accept:
				proposed.add(offset, sharestate.Acknowledged, e.deliveries)
			case release:
				proposed.add(offset, l.released(e), e.deliveries)
			case reject:
				proposed.add(offset, l.discarded(), e.deliveries)
			case renew:
				e.lockEnds = now.Add(l.lock)
			}
		}
	}
	return proposed, nil
}

func (w *window) checkHeld(member string, acks []ack, l limits) error {
	previous := int64(-1)
	for _, a := range acks {
		switch {
		case a.LastOffset < w.start:
			continue
		case len(w.entries) == 0:
			return metadata.Refuse(kerr.InvalidRecordState, "No record is in flight.")
		case a.LastOffset >= w.end():
			return metadata.Refuse(kerr.InvalidRequest, "Offset %d is past the records in flight.", a.LastOffset)
		}
		for offset, e := range w.within(a.FirstOffset, a.LastOffset) {
			if !e.heldBy(member) || offset == previous {
				return metadata.Refuse(kerr.InvalidRecordState, "The member does not hold offset %d.", offset)
			}
			if typeAt(a, offset) == renew && !l.renewals {
				return metadata.Refuse(kerr.InvalidRecordState, "The group does not allow locks to be renewed.")
			}
		}
		previous = a.LastOffset
	}
	return nil
}
