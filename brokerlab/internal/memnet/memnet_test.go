package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionBehavesLikeTCP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := func(step string, err, target error) {
			t.Helper()
			if !errors.Is(err, target) {
				t.Fatalf("%s: got %v, want %v", step, err, target)
			}
		}
		var n Network
		l, err := n.Listen(netip.MustParseAddrPort("127.0.0.1:1"))
		want("listen", err, nil)
		client, err := n.Dial(t.Context(), "127.0.0.1:1")
		want("dial", err, nil)
		server, err := l.Accept()
		want("accept", err, nil)

		want("deadline", client.SetDeadline(time.Now().Add(time.Second)), nil)
		sent := bytes.Repeat([]byte("abc"), window)
		written, err := client.Write(sent)
		want("write past the window", err, os.ErrDeadlineExceeded)
		_, err = client.Read(make([]byte, 1))
		want("late read", err, os.ErrDeadlineExceeded)

		client.Close()
		got, err := io.ReadAll(server)
		if err != nil || written != window || !bytes.Equal(got, sent[:written]) {
			t.Fatalf("wrote %d bytes and read %d, with error %v", written, len(got), err)
		}
		_, err = server.Write(sent)
		want("write to a closed peer", err, syscall.EPIPE)
		l.Close()
		_, err = l.Accept()
		want("accept after close", err, net.ErrClosed)
		_, err = n.Dial(t.Context(), "127.0.0.1:1")
		want("dial after close", err, syscall.ECONNREFUSED)
	})
}
