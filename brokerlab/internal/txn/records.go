package txn

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/coordinator"
)

// A transaction is the stored state of one transactional id. It never changes:
// each step makes a new one.
type transaction struct {
	kmsg.TxnMetadataValue
	// bumpedFrom is the producer that asked for the present epoch, so that it may ask
	// again if the answer was lost. It is undone with its step, but as on Kafka not stored.
	bumpedFrom *coordinator.Producer
}

func newTransaction() transaction {
	value := kmsg.NewTxnMetadataValue()
	value.Version = 1 // the first with the tagged fields of transactions version 2
	return transaction{TxnMetadataValue: value}
}

// A Record is one entry of __transaction_state. One with no value is a tombstone.
type Record struct {
	id    string
	value *transaction
}

// Codec reads and writes records in Kafka's own format.
type Codec struct{}

// AppendKey implements [coordinator.Codec].
func (Codec) AppendKey(dst []byte, r Record) []byte {
	key := kmsg.TxnMetadataKey{TransactionalID: r.id}
	return key.AppendTo(dst)
}

// AppendValue implements [coordinator.Codec].
func (Codec) AppendValue(dst []byte, r Record) []byte {
	if r.value == nil {
		return dst
	}
	return r.value.AppendTo(dst)
}

// Decode implements [coordinator.Codec].
func (Codec) Decode(rawKey, rawValue []byte) (Record, error) {
	var key kmsg.TxnMetadataKey
	err := key.ReadFrom(rawKey)
	switch {
	case key.Version != 0:
		return Record{}, fmt.Errorf("%w %d", coordinator.ErrUnknownRecordType, key.Version)
	case err != nil || rawValue == nil:
		return Record{id: key.TransactionalID}, err
	}
	value := newTransaction()
	return Record{key.TransactionalID, &value}, value.ReadFrom(rawValue)
}
