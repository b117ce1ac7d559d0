package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a compression format, numbered as on the wire.
type Codec int8

// The codecs that Kafka knows.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// MaxExpandedBytes is the most that the records of one batch may decompress to.
const MaxExpandedBytes = 64 << 20

var errExpandsTooFar = fmt.Errorf("the records decompress to more than %d bytes", MaxExpandedBytes)

// xerialMagic opens the snappy framing that Java writes. Two version numbers follow.
const xerialMagic, xerialHeader = "\x82SNAPPY\x00", 16

// CodecNamed returns the codec that a value of compression.type forces, if any.
func CodecNamed(name string) (Codec, bool) {
	c, ok := map[string]Codec{"uncompressed": None, "gzip": Gzip, "snappy": Snappy, "lz4": LZ4, "zstd": Zstd}[name]
	return c, ok
}

func (c Codec) expand(src []byte) ([]byte, error) {
	switch c {
	case None:
		return src, nil
	case Gzip:
		r, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return nil, err
		}
		return readBounded(r)
	case Snappy:
		return expandSnappy(src)
	case LZ4:
		return readBounded(lz4.NewReader(bytes.NewReader(src)))
	case Zstd:
		r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxExpandedBytes))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		out, err := r.DecodeAll(src, nil)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			err = errExpandsTooFar
		}
		return out, err
	}
	return nil, fmt.Errorf("unknown compression codec %d", c)
}

func readBounded(r io.Reader) ([]byte, error) {
	out, err := io.ReadAll(io.LimitReader(r, MaxExpandedBytes+1))
	if len(out) > MaxExpandedBytes {
		return nil, errExpandsTooFar
	}
	return out, err
}

func expandSnappy(src []byte) ([]byte, error) {
	if len(src) < xerialHeader || string(src[:len(xerialMagic)]) != xerialMagic {
		return expandSnappyBlock(src, MaxExpandedBytes)
	}
	var out []byte
	for src = src[xerialHeader:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		block, err := expandSnappyBlock(src[4:end], MaxExpandedBytes-len(out))
		if err != nil {
			return nil, err
		}
		out, src = append(out, block...), src[end:]
	}
	return out, nil
}

func expandSnappyBlock(block []byte, limit int) ([]byte, error) {
	if n, err := snappy.DecodedLen(block); err == nil && n > limit {
		return nil, errExpandsTooFar
	}
	return snappy.Decode(nil, block)
}

// appendCompressed appends src to dst in this codec. Writers into memory with
// constant options cannot fail.
func (c Codec) appendCompressed(dst, src []byte) []byte {
	out := bytes.NewBuffer(dst)
	var w io.WriteCloser
	switch c {
	case Gzip:
		w = gzip.NewWriter(out)
	case Snappy:
		return append(dst, snappy.Encode(nil, src)...)
	case LZ4:
		w = lz4.NewWriter(out)
	case Zstd:
		w, _ = zstd.NewWriter(out, zstd.WithEncoderConcurrency(1),
			zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(1<<17))
	default:
		return append(dst, src...)
	}
	_, _ = w.Write(src)
	_ = w.Close()
	return out.Bytes()
}
