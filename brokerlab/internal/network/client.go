package network

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Client is the calling side of a connection to a lab broker, whose replies it
// trusts. One goroutine may send while another receives.
type Client struct {
	net.Conn
	in             *bufio.Reader
	formatter      *kmsg.RequestFormatter
	out            []byte
	sent, received int32
}

// NewClient speaks the Kafka protocol on conn.
func NewClient(conn net.Conn, clientID string) *Client {
	return &Client{
		Conn: conn, in: bufio.NewReader(conn), formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)),
	}
}

// Request sends req at the version it holds, and waits for the response.
func (c *Client) Request(req kmsg.Request) (kmsg.Response, error) {
	if err := c.Send(req); err != nil {
		return nil, err
	}
	return c.Receive(req)
}

// Send writes req.
func (c *Client) Send(req kmsg.Request) error {
	c.sent++
	c.out = c.formatter.AppendRequest(c.out[:0], req, c.sent)
	_, err := c.Write(c.out)
	return err
}

// Receive reads the next response, which must be the one to req.
func (c *Client) Receive(req kmsg.Request) (kmsg.Response, error) {
	size, err := readSize(c.in)
	if err != nil {
		return nil, err
	}
	if size < 4 {
		return nil, errBadHeader
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, err
	}
	id, body := int32(binary.BigEndian.Uint32(frame)), frame[4:]
	resp := req.ResponseKind()
	ok := id > c.received // not +1: a produce with acks=0 has no response
	if c.received = id; ok && hasHeaderTags(resp) {
		body, ok = skipTags(body)
	}
	if !ok {
		return nil, errBadHeader
	}
	return resp, resp.ReadFrom(body)
}
