package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kerr"
)

func lenient() Policy {
	return Policy{MaxBytes: math.MaxInt32, MaxBeforeMs: math.MaxInt64, MaxAfterMs: math.MaxInt64}
}

func sample() Batch {
	return Build(NoProducer(), Record{Timestamp: 5, Key: []byte("k"), Value: []byte("v")}, Record{Timestamp: 3})
}

// withRecords returns the sample's header over other bytes, with a valid checksum.
func withRecords(codec Codec, records []byte) Batch {
	b := slices.Concat(sample()[:headerSize], records)
	b[atAttributes+1] |= byte(codec)
	return b.seal()
}

func FuzzAdmit(f *testing.F) {
	for codec := None; codec <= Zstd; codec++ {
		f.Add([]byte(withRecords(codec, codec.appendCompressed(nil, sample()[headerSize:]))))
		f.Add([]byte(withRecords(codec, []byte("\xff\xff\xff\x7fgarbage"))))
	}
	f.Add([]byte(Marker{ProducerID: 1}.Batch(0)))
	f.Add([]byte(sample()[:30]))
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = slices.Clone(data); len(data) >= headerSize {
			Batch(data).seal() // or the checksum would stop nearly every input
		}
		b, refusal := lenient().Admit(data, 0)
		if refusal != nil {
			return
		}
		records, err := b.Records()
		if err != nil || len(records) != int(b.Count()) ||
			records[len(records)-1].Offset != b.LastOffset() || b.checksum() != uint32(b.int32(atCRC)) {
			t.Fatalf("an admitted batch is inconsistent: %d records of %d, %v", len(records), b.Count(), err)
		}
	})
}

func TestAdmitLooksInsideBatchesWithAValidChecksum(t *testing.T) {
	records := sample()[headerSize:]
	block := snappy.Encode(nil, records)
	xerial := append(binary.BigEndian.AppendUint32([]byte(xerialMagic+"\x00\x00\x00\x01\x00\x00\x00\x01"),
		uint32(len(block))), block...)
	for name, test := range map[string]struct {
		batch Batch
		want  *kerr.Error
	}{
		"Java's snappy framing": {withRecords(Snappy, xerial), nil},
		"that framing, cut":     {withRecords(Snappy, xerial[:len(xerial)-1]), kerr.CorruptMessage},
		"not gzip":              {withRecords(Gzip, records), kerr.CorruptMessage},
		"unknown codec":         {withRecords(7, records), kerr.CorruptMessage},
		"a record short":        {withRecords(None, records[:len(records)-7]), kerr.InvalidRecord},
		"a byte too many":       {withRecords(None, append(slices.Clone(records), 0)), kerr.InvalidRecord},
		"a marker":              {Marker{ProducerID: 1}.Batch(0), kerr.InvalidRecord},
		"snappy bomb": {
			withRecords(Snappy, binary.AppendUvarint(nil, MaxExpandedBytes+1)), kerr.MessageTooLarge,
		},
		"lz4 bomb": {
			withRecords(LZ4, LZ4.appendCompressed(nil, bytes.Repeat([]byte{0}, MaxExpandedBytes+1))),
			kerr.MessageTooLarge,
		},
	} {
		var code int16
		if _, refusal := lenient().Admit(test.batch, 0); refusal != nil {
			code = refusal.Code
		}
		if got := kerr.TypedErrorForCode(code); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
