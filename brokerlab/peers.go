package brokerlab

import (
	"context"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/network"
)

// backplanePort is the one port of a broker's backplane.
const backplanePort = 1

// peers is how a broker reaches the others: always in memory, through their
// pipelines, with no TLS or SASL.
type peers struct{ lab *Lab }

func (p peers) dial(ctx context.Context, id int32) (net.Conn, *broker, error) {
	b, err := p.lab.broker(id)
	if err != nil {
		return nil, nil, err
	}
	conn, err := b.backplane.Dial(ctx, loopback(backplanePort).String())
	return conn, b, err
}

// Request sends req, at the version it holds, and waits for the response.
func (p peers) Request(ctx context.Context, id int32, req kmsg.Request) (kmsg.Response, error) {
	conn, _, err := p.dial(ctx, id)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	resp, err := network.NewClient(conn, "broker").Request(req)
	if err != nil {
		return nil, fmt.Errorf("%s to broker %d: %w", kmsg.NameForKey(req.Key()), id, err)
	}
	return resp, nil
}
