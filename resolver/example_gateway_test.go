package resolver_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// A gateway shows a whole cluster as one broker, so that one port-forward is enough.
// This one serves reads to a client that it trusts.
func Example_gateway() {
	lab := labWithLag() // Three brokers, on which the group billing is 7 records behind.
	defer lab.Close()
	r := must(resolver.New(resolver.Config{Seeds: lab.Addrs(), ReadOnly: true}))
	defer r.Close()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go relay(conn, r)
		}
	}()

	client := must(kgo.NewClient(kgo.SeedBrokers(listener.Addr().String()), kgo.DisableClientMetrics()))
	defer client.Close()
	lags := must(kadm.NewClient(client).Lag(context.Background(), "billing"))
	fmt.Println(len(client.DiscoveredBrokers()), "broker, lag", lags["billing"].Lag.Total(), lags.Error())
	// Output: 1 broker, lag 7 <nil>
}

// relay answers one connection's requests, in order.
func relay(conn net.Conn, r *resolver.Resolver) {
	defer conn.Close()
	var size uint32
	for binary.Read(conn, binary.BigEndian, &size) == nil && size < 1<<20 {
		in := kbin.Reader{Src: make([]byte, size)}
		_, err := io.ReadFull(conn, in.Src)
		req, version, correlation := kmsg.RequestForKey(in.Int16()), in.Int16(), in.Int32()
		if err != nil || req == nil {
			return
		}
		req.SetVersion(version)
		in.NullableString() // the client id
		if req.IsFlexible() {
			kmsg.SkipTags(&in)
		}
		if req.ReadFrom(in.Src) != nil {
			return
		}
		out := kbin.AppendInt32(nil, correlation)
		if versions, ok := req.(*kmsg.ApiVersionsRequest); ok {
			versions.ClusterID, versions.NodeID = nil, -1 // No real broker has the gateway's id.
		} else if req.IsFlexible() {
			out = append(out, 0) // no tags
		}
		// What failed stands in the response, as Kafka's error codes.
		result, _ := r.Do(context.Background(), req, resolver.ExactVersion(version), resolver.FillErrors())
		if result.Response == nil { // This version has no room for them.
			return
		}
		pointAt(conn.LocalAddr().(*net.TCPAddr), result.Response)
		if _, err := conn.Write(kbin.AppendBytes(nil, result.Response.AppendTo(out))); err != nil {
			return
		}
	}
}

// pointAt makes the gateway, as broker 0, the owner of everything.
func pointAt(self *net.TCPAddr, reply kmsg.Response) {
	host, port := self.IP.String(), int32(self.Port)
	switch resp := reply.(type) {
	case *kmsg.MetadataResponse:
		resp.Brokers, resp.ControllerID = []kmsg.MetadataResponseBroker{{Host: host, Port: port}}, 0
		for _, topic := range resp.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Leader = 0
			}
		}
	case *kmsg.FindCoordinatorResponse:
		resp.NodeID, resp.Host, resp.Port = 0, host, port
		for i := range resp.Coordinators {
			found := &resp.Coordinators[i]
			found.NodeID, found.Host, found.Port = 0, host, port
		}
	}
}
