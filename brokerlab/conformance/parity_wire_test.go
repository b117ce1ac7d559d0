package conformance

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// errHungUp means that the broker closed the connection instead of answering.
var errHungUp = errors.New("the broker closed the connection")

// A wireConn sends requests exactly as given, which no client library does.
type wireConn struct{ net.Conn }

func dialWire(addr string) (wireConn, error) {
	conn, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return wireConn{}, err
	}
	return wireConn{conn}, conn.SetDeadline(time.Now().Add(patience))
}

// logIn authenticates with PLAIN and the user's name as its password.
func (c wireConn) logIn(user string) error {
	steps := []kmsg.Request{&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, plainToken(user, user)}
	for _, req := range steps {
		resp, err := c.roundTrip(req)
		if err == nil {
			err = firstKafkaError(resp)
		}
		if err != nil {
			return errors.New("logging in: " + err.Error())
		}
	}
	return nil
}

func plainToken(user, password string) *kmsg.SASLAuthenticateRequest {
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}
}

func (c wireConn) write(req kmsg.Request) error {
	_, err := c.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("parity")).AppendRequest(nil, req, 1))
	return err
}

func (c wireConn) roundTrip(req kmsg.Request) (kmsg.Response, error) {
	var size uint32
	err := c.write(req)
	if err == nil {
		err = binary.Read(c, binary.BigEndian, &size)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return nil, errHungUp
	} else if err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	resp, header := req.ResponseKind(), 4 // the correlation id
	if resp.IsFlexible() && kmsg.Key(req.Key()) != kmsg.ApiVersions {
		header++ // an empty list of tags
	}
	return resp, resp.ReadFrom(frame[header:])
}
