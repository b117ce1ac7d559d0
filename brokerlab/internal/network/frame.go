package network

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// minHeader covers the key, version, correlation id and client id length.
	minHeader = 10
	// firstChunk is the most that is allocated on the word of a size prefix.
	// Beyond it, a buffer grows only as bytes arrive.
	firstChunk = 256 << 10
)

var errBadHeader = errors.New("malformed header")

// readRequest reads one request frame. It refuses a bad size, key or version
// before it allocates. Any version of ApiVersions passes, as that one is
// answered with the versions that would work.
func readRequest(in *bufio.Reader, limit int, serves func(kmsg.Key, int16) bool) ([]byte, error) {
	size, err := readSize(in)
	if err != nil {
		return nil, err
	}
	if size < minHeader || size > limit {
		return nil, fmt.Errorf("frame size %d is outside %d to %d (socket.request.max.bytes)", size, minHeader, limit)
	}
	head, err := in.Peek(4)
	if err != nil {
		return nil, err
	}
	key, version := kmsg.Key(binary.BigEndian.Uint16(head)), int16(binary.BigEndian.Uint16(head[2:]))
	if !serves(key, version) && (key != kmsg.ApiVersions || !serves(key, 0)) {
		return nil, fmt.Errorf("API key %d version %d is not served", key, version)
	}
	frame := make([]byte, min(size, firstChunk))
	for filled := 0; ; {
		if _, err := io.ReadFull(in, frame[filled:]); err != nil {
			return nil, err
		}
		if filled = len(frame); filled == size {
			return frame, nil
		}
		next := min(size, 4*filled)
		frame = slices.Grow(frame, next-filled)[:next]
	}
}

func readSize(in *bufio.Reader) (int, error) {
	prefix, err := in.Peek(4)
	if err != nil {
		return 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	_, err = in.Discard(4)
	return size, err
}

// decode fills the request from a frame that readRequest returned. The body's
// byte fields point into the frame.
func (c *Call) decode() error {
	frame := c.frame
	c.frame = nil
	c.Key = kmsg.Key(binary.BigEndian.Uint16(frame))
	c.Version = int16(binary.BigEndian.Uint16(frame[2:]))
	c.correlationID = int32(binary.BigEndian.Uint32(frame[4:]))
	idLength, rest := int(int16(binary.BigEndian.Uint16(frame[8:]))), frame[minHeader:]
	if idLength < -1 || idLength > len(rest) {
		return errBadHeader
	}
	if idLength > 0 {
		if id := rest[:idLength]; string(id) != c.conn.clientID {
			c.conn.clientID = string(id)
		}
		c.ClientID, rest = c.conn.clientID, rest[idLength:]
	}
	c.Body = c.Key.Request()
	if c.Key == kmsg.ApiVersions && !c.conn.serves(c.Key, c.Version) {
		c.Body.SetVersion(0)
		return nil
	}
	c.Body.SetVersion(c.Version)
	if c.Body.IsFlexible() {
		var ok bool
		if rest, ok = skipTags(rest); !ok {
			return errBadHeader
		}
	}
	if err := c.Body.ReadFrom(rest); err != nil {
		return fmt.Errorf("malformed %s v%d: %w", c.Key.Name(), c.Version, err)
	}
	return nil
}

// skipTags returns what follows a header's tagged fields.
func skipTags(b []byte) ([]byte, bool) {
	next := func() (uint64, bool) {
		v, n := binary.Uvarint(b)
		b = b[max(n, 0):]
		return v, n > 0
	}
	count, ok := next()
	for ; ok && count > 0; count-- {
		_, hasTag := next()
		size, hasSize := next()
		if ok = hasTag && hasSize && size <= uint64(len(b)); ok {
			b = b[size:]
		}
	}
	return b, ok
}

// hasHeaderTags reports whether the header of resp ends in tagged fields.
// That of ApiVersions never does, so that any client can read it.
func hasHeaderTags(resp kmsg.Response) bool {
	return resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16()
}

// appendResponse frames resp into the empty buffer buf.
func appendResponse(buf []byte, correlationID int32, resp kmsg.Response) ([]byte, error) {
	buf = binary.BigEndian.AppendUint32(append(buf, 0, 0, 0, 0), uint32(correlationID))
	if hasHeaderTags(resp) {
		buf = append(buf, 0)
	}
	if buf = resp.AppendTo(buf); buf == nil {
		return nil, fmt.Errorf("a field of the %s response is too long to encode", kmsg.NameForKey(resp.Key()))
	}
	binary.BigEndian.PutUint32(buf, uint32(len(buf)-4))
	return buf, nil
}
