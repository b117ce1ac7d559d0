package network

import (
	"bufio"
	"bytes"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// anyVersion is a broker that serves whatever kmsg can decode.
type anyVersion struct{ Broker }

func (anyVersion) Serves(key kmsg.Key, version int16, _ bool) bool {
	req := key.Request()
	return req != nil && version >= 0 && version <= req.MaxVersion()
}

func parse(wire []byte, limit int) (*Call, error) {
	c := &conn{server: &Server{cfg: Config{Broker: anyVersion{}}}}
	frame, err := readRequest(bufio.NewReader(bytes.NewReader(wire)), limit, c.serves)
	if err != nil {
		return nil, err
	}
	call := &Call{conn: c, frame: frame}
	call.Session = &c.session
	return call, call.decode()
}

func FuzzRequestFrame(f *testing.F) {
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("fuzz"))
	keys := []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.Metadata, kmsg.ApiVersions, kmsg.JoinGroup, kmsg.CreateTopics}
	for _, key := range keys {
		req := key.Request()
		for _, version := range []int16{3, req.MaxVersion(), req.MaxVersion() + 1} {
			req.SetVersion(version)
			wire := formatter.AppendRequest(nil, req, 7)
			f.Add(wire)
			f.Add(wire[:len(wire)-1])
		}
	}
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		call, err := parse(wire, 1<<16)
		if err != nil {
			return
		}
		again, err := parse(formatter.AppendRequest(nil, call.Body, call.correlationID), 1<<20)
		if call.Key == kmsg.ControlledShutdown && call.Version == 0 {
			return // the one request without a client id, which the lab does not serve
		}
		if err != nil || again.Key != call.Key || again.correlationID != call.correlationID {
			t.Fatalf("an accepted %s v%d does not survive encoding: %v", call.Key.Name(), call.Version, err)
		}
	})
}

func TestAnnouncedSizeIsNotAllocated(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := parse([]byte("\x06\x00\x00\x00\x00\x03\x00\x01 and no more"), 100<<20)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; err == nil || spent > 8<<20 {
		t.Fatalf("a frame that announced 96 MiB cost %d bytes, with error %v", spent, err)
	}
}

func TestLargeFrameArrivesWhole(t *testing.T) {
	sent := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(strings.Repeat("0123456789", 300_000))}
	call, err := parse(kmsg.NewRequestFormatter().AppendRequest(nil, sent, 1), 100<<20)
	if err != nil || !bytes.Equal(call.Body.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, sent.SASLAuthBytes) {
		t.Fatalf("the frame changed on its way, with error %v", err)
	}
}

func TestMeterForgetsOldWork(t *testing.T) {
	var m meter
	m.begin(10 * time.Second)
	m.end(25 * time.Second)
	for _, want := range []struct {
		at   time.Duration
		idle float64
	}{{30 * time.Second, 0.5}, {50 * time.Second, 0.7}, {60 * time.Second, 1}, {time.Hour, 1}} {
		if got := m.read(want.at); got.recentIdle != want.idle || got.busy != 15*time.Second {
			t.Errorf("at %v: %+v, want %v idle and 15s busy", want.at, got, want.idle)
		}
	}
}
