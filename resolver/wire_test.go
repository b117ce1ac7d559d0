package resolver_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

type dialer = func(context.Context, string, string) (net.Conn, error)

// tampered is a connection on which one API's reply frames are edited.
type tampered struct {
	net.Conn
	key  kmsg.Key
	edit func(version int16, frame []byte) []byte

	mu      sync.Mutex
	headers [][]byte // key and version of each request not yet answered
	ready   bytes.Reader
}

func (c *tampered) Write(request []byte) (int, error) {
	c.mu.Lock()
	c.headers = append(c.headers, slices.Clone(request[4:8]))
	c.mu.Unlock()
	return c.Conn.Write(request)
}

func (c *tampered) Read(p []byte) (int, error) {
	if c.ready.Len() == 0 {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(c.Conn, frame); err != nil {
			return 0, err
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(c.Conn, frame[4:]); err != nil {
			return 0, err
		}
		c.mu.Lock()
		header := c.headers[0]
		c.headers = c.headers[1:]
		c.mu.Unlock()
		if kmsg.Key(binary.BigEndian.Uint16(header)) == c.key {
			frame = c.edit(int16(binary.BigEndian.Uint16(header[2:])), frame)
		}
		c.ready.Reset(frame)
	}
	return c.ready.Read(p)
}

func (g *rig) tampering(key kmsg.Key, edit func(int16, []byte) []byte) dialer {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := g.lab.Dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &tampered{Conn: conn, key: key, edit: edit}, nil
	}
}

func sized(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// rewriting edits the decoded replies of an API that has flexible versions.
func (g *rig) rewriting(key kmsg.Key, edit func(kmsg.Response)) dialer {
	const header = 9 // size, correlation id and no tags
	return g.tampering(key, func(version int16, frame []byte) []byte {
		resp := key.Response()
		resp.SetVersion(version)
		if err := resp.ReadFrom(frame[header:]); err != nil {
			g.Error(err)
		}
		edit(resp)
		return sized(resp.AppendTo(slices.Clone(frame[:header])))
	})
}

func TestABrokenReplyFailsItsItemsAtOnce(t *testing.T) {
	for name, edit := range map[string]func(int16, []byte) []byte{
		"truncated": func(_ int16, frame []byte) []byte { return sized(frame[:len(frame)-9]) },
		"oversized": func(int16, []byte) []byte { return []byte{0x7f, 0xff, 0xff, 0xff} },
		"negative":  func(int16, []byte) []byte { return []byte{0xff, 0xff, 0xff, 0xff} },
		"huge list": func(_ int16, frame []byte) []byte {
			return sized(append(frame[:13], 0xff, 0xff, 0xff, 0xff, 0x07))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onLab(t, brokerlab.Config{}, func(g *rig) {
				g.spread("t", 1)
				broken := g.tampering(kmsg.ListOffsets, edit)
				g.connect(resolver.Config{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
					if addr == g.lab.Addr(2) {
						return broken(ctx, network, addr)
					}
					return g.lab.Dial(ctx, network, addr)
				}})
				var result resolver.Result
				d := took(func() { result, _ = g.r.Do(g.Context(), endOffsets("t", 0, 1, 2)) })
				answered := answeredPartitions(result.Response)
				if d != 0 || !slices.Equal(answered, []int32{0, 2}) || len(result.Failed) != 1 {
					g.Errorf("after %v: %v", d, result.Failed)
				}
			})
		})
	}
}

func TestAnItemLeftOutOfAReplyIsAnError(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.spread("t", 1)
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.ListOffsets, func(resp kmsg.Response) {
			if p := &resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]; p.Partition == 1 {
				p.Partition = 9
			}
		})})
		result, err := g.r.Do(g.Context(), endOffsets("t", 0, 1))
		if !errors.Is(err, resolver.ErrMissing) || result.Failed[0].Item.String() != "t/1" ||
			!slices.Equal(answeredPartitions(result.Response), []int32{0}) {
			g.Errorf("got %v, %v", answeredPartitions(result.Response), err)
		}
	})
}

func TestOnlyRefusedTopicsAreResent(t *testing.T) {
	onLab(t, brokerlab.Config{}, func(g *rig) {
		g.connect(resolver.Config{Dial: g.rewriting(kmsg.CreateTopics, func(resp kmsg.Response) {
			if topics := resp.(*kmsg.CreateTopicsResponse).Topics; len(topics) == 2 {
				b := slices.IndexFunc(topics, func(t kmsg.CreateTopicsResponseTopic) bool { return t.Topic == "b" })
				topics[b].ErrorCode = kerr.NotController.Code
			}
		})})
		req := createTopics("a", "b")
		req.ValidateOnly = true
		topics := g.do(req).Response.(*kmsg.CreateTopicsResponse).Topics
		attempts := g.seen()
		if len(topics) != 2 || len(attempts) != 4 ||
			!slices.Equal(attempts[3].Items, []resolver.Item{resolver.TopicItem("b")}) {
			g.Errorf("got %+v after %v", topics, attempts)
		}
	})
}
