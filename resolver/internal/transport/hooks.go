package transport

import (
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// hookRelay passes what happens on one connection to the caller's kgo hooks.
//
// They cannot be given to kgo as they are. A hook such as kprom's sets itself up
// for each new client and tears itself down when one closes, and here every
// connection is a client. kgo also knows each broker only as a seed.
type hookRelay struct{ conn *conn }

// relay calls each hook that is an H.
func relay[H any](r hookRelay, broker kgo.BrokerMetadata, call func(H, kgo.BrokerMetadata)) {
	if id, known := r.conn.cfg.BrokerAt(r.conn.addr); known {
		broker.NodeID = id
	}
	for _, hook := range r.conn.cfg.Hooks {
		if wanted, ok := hook.(H); ok {
			call(wanted, broker)
		}
	}
}

func (r hookRelay) OnBrokerConnect(broker kgo.BrokerMetadata, took time.Duration, socket net.Conn, err error) {
	if errors.Is(err, errSocketClosed) {
		return // Nothing was dialled.
	}
	relay(r, broker, func(h kgo.HookBrokerConnect, b kgo.BrokerMetadata) { h.OnBrokerConnect(b, took, socket, err) })
}

func (r hookRelay) OnBrokerDisconnect(broker kgo.BrokerMetadata, socket net.Conn) {
	relay(r, broker, func(h kgo.HookBrokerDisconnect, b kgo.BrokerMetadata) { h.OnBrokerDisconnect(b, socket) })
}

func (r hookRelay) OnBrokerWrite(broker kgo.BrokerMetadata, key int16, bytes int, wait, took time.Duration, err error) {
	relay(r, broker, func(h kgo.HookBrokerWrite, b kgo.BrokerMetadata) {
		h.OnBrokerWrite(b, key, bytes, wait, took, err)
	})
}

func (r hookRelay) OnBrokerRead(broker kgo.BrokerMetadata, key int16, bytes int, wait, took time.Duration, err error) {
	relay(r, broker, func(h kgo.HookBrokerRead, b kgo.BrokerMetadata) {
		h.OnBrokerRead(b, key, bytes, wait, took, err)
	})
}

func (r hookRelay) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	relay(r, broker, func(h kgo.HookBrokerE2E, b kgo.BrokerMetadata) { h.OnBrokerE2E(b, key, e2e) })
}

func (r hookRelay) OnBrokerThrottle(broker kgo.BrokerMetadata, pause time.Duration, afterReply bool) {
	relay(r, broker, func(h kgo.HookBrokerThrottle, b kgo.BrokerMetadata) { h.OnBrokerThrottle(b, pause, afterReply) })
}
