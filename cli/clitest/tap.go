package clitest

import (
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/routing"
)

// traffic is what a set of taps saw. Read it once they are closed.
type traffic struct {
	mu       sync.Mutex
	requests int
	writes   []string
}

// A tap relays connections to one broker and notes the requests that could change it.
type tap struct {
	listener net.Listener
	running  sync.WaitGroup
}

func startTap(broker string, seen *traffic) (*tap, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &tap{listener: listener}
	t.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			t.running.Go(func() { t.relay(client, broker, seen) })
		}
	})
	return t, nil
}

func (t *tap) addr() string { return t.listener.Addr().String() }

// close waits for the clients to hang up.
func (t *tap) close() {
	t.listener.Close()
	t.running.Wait()
}

func (t *tap) relay(client net.Conn, broker string, seen *traffic) {
	defer client.Close()
	server, err := net.Dial("tcp", broker)
	if err != nil {
		return
	}
	defer server.Close()
	t.running.Go(func() {
		_, _ = io.Copy(client, server) // either side may hang up
		client.Close()
	})
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(client, frame[4:]); err != nil {
			return
		}
		seen.note(frame[4:])
		if _, err := server.Write(frame); err != nil {
			return
		}
	}
}

func (t *traffic) note(frame []byte) {
	reader := kbin.Reader{Src: frame}
	key := kmsg.Key(reader.Int16())
	req := key.Request()
	req.SetVersion(reader.Int16())
	reader.Int32()          // the correlation id
	reader.NullableString() // the client id
	if req.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests++
	if req.ReadFrom(reader.Src) != nil || changes(req) {
		t.writes = append(t.writes, key.Name())
	}
}

func changes(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.MetadataRequest:
		return len(req.Topics) > 0 && (req.AllowAutoTopicCreation || req.Version < 4)
	case *kmsg.CreateTopicsRequest:
		return !req.ValidateOnly
	case *kmsg.CreatePartitionsRequest:
		return !req.ValidateOnly
	case *kmsg.IncrementalAlterConfigsRequest:
		return !req.ValidateOnly
	case *kmsg.AlterClientQuotasRequest:
		return !req.ValidateOnly
	case *kmsg.UpdateFeaturesRequest:
		return !req.ValidateOnly
	}
	return routing.Of(kmsg.Key(req.Key())).Mutates
}
