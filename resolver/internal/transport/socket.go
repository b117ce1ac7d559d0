package transport

import (
	"encoding/binary"
	"net"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// Where the fields of a frame's header begin. Each frame opens with its size.
const (
	requestKeyAt         = 4
	requestVersionAt     = 6
	requestCorrelationAt = 8
	requestClientAt      = 12
	replyBodyAt          = 8
)

// closedOnce is a socket that both kgo and its owner may close.
type closedOnce struct {
	net.Conn
	close func() error
}

func (c *closedOnce) Close() error { return c.close() }

// socket sees the bytes that kgo writes and reads. kgo writes each frame in one call.
type socket struct {
	net.Conn
	plain net.Conn // what is under TLS
	owner *conn
	// broken is the first error of a read or a write.
	broken atomic.Pointer[error]

	// kgo keeps the broker's list of APIs to itself, so its reply is copied here.
	versionsReply   []byte
	versionsVersion int16

	// kgo waits for a reply to every request that goes through the gate. Where
	// none will come, it is handed an empty one. Such a request has its
	// connection to itself, so no read is under way when these are set.
	noReply bool
	standIn []byte
}

func (s *socket) Write(frame []byte) (int, error) {
	s.followHandshake(frame)
	if s.noReply {
		s.noReply = false
		const size, noTags = 5, 0
		s.standIn = slices.Concat([]byte{0, 0, 0, size}, frame[requestCorrelationAt:requestClientAt], []byte{noTags})
	}
	n, err := s.Conn.Write(frame)
	s.noteError(err)
	return n, err
}

func (s *socket) noteError(err error) {
	if err != nil {
		s.broken.CompareAndSwap(nil, new(err))
	}
}

func (s *socket) firstError() error {
	if err := s.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// Close skips the farewell of TLS on a broken socket, where it would take seconds.
func (s *socket) Close() error {
	if s.firstError() != nil {
		return s.plain.Close()
	}
	return s.Conn.Close()
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.standIn) > 0 {
		n := copy(p, s.standIn)
		s.standIn = s.standIn[n:]
		return n, nil
	}
	n, err := s.Conn.Read(p)
	s.noteError(err)
	if n > 0 {
		s.owner.hear(n)
	}
	if s.owner.currentStep() == StepVersions {
		s.versionsReply = append(s.versionsReply, p[:n]...)
	}
	return n, err
}

func (s *socket) followHandshake(frame []byte) {
	if len(frame) < requestClientAt {
		return
	}
	key := kmsg.Key(binary.BigEndian.Uint16(frame[requestKeyAt:]))
	if key == kmsg.ApiVersions && s.owner.currentStep() == StepVersions {
		s.versionsReply = nil
		s.versionsVersion = int16(binary.BigEndian.Uint16(frame[requestVersionAt:]))
	} else if key == kmsg.SASLHandshake || s.owner.currentStep() == StepVersions {
		s.owner.reach(StepSASL)
	}
}

// offeredAPIs gives the versions of each API that a server has.
type offeredAPIs map[kmsg.Key]apis.Range

// takeOffered decodes the reply to the handshake, once kgo has accepted it.
func (s *socket) takeOffered() (offeredAPIs, error) {
	body := s.versionsReply[replyBodyAt:]
	s.versionsReply = nil
	resp := kmsg.NewPtrApiVersionsResponse()
	// A server that lacks the version it was asked at answers at version 0.
	if int16(binary.BigEndian.Uint16(body)) != kerr.UnsupportedVersion.Code {
		resp.Version = s.versionsVersion
	}
	if err := resp.ReadFrom(body); err != nil {
		return nil, err
	}
	offered := make(offeredAPIs, len(resp.ApiKeys))
	for _, api := range resp.ApiKeys {
		offered[kmsg.Key(api.ApiKey)] = apis.Range{Min: api.MinVersion, Max: api.MaxVersion}
	}
	return offered, nil
}
