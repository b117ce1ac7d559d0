package clientconfig

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

// serveSOCKS runs a SOCKS5 server for the user "me" with the password "hunter2". It knows only the names in routes.
func serveSOCKS(t *testing.T, routes map[string]string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(conn, routes)
		}
	}()
	return listener.Addr().String()
}

func relay(conn net.Conn, routes map[string]string) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	read := func(n byte) []byte {
		data := make([]byte, n)
		_, _ = io.ReadFull(in, data) // A short read leaves zeros, which lead nowhere.
		return data
	}
	readString := func() string { return string(read(read(1)[0])) }
	reply := func(data ...byte) { _, _ = conn.Write(data) }

	read(1)
	readString()
	reply(5, 2) // It asks for a name and a password.
	read(1)
	if readString()+":"+readString() != "me:hunter2" {
		reply(1, 1)
		return
	}
	reply(1, 0)
	var host string
	if isIPv4 := read(4)[3] == 1; isIPv4 {
		host = net.IP(read(4)).String()
	} else {
		host = readString()
	}
	target, err := net.Dial("tcp", routes[fmt.Sprint(host, ":", binary.BigEndian.Uint16(read(2)))])
	if err != nil {
		reply(5, 4, 0, 1, 0, 0, 0, 0, 0, 0)
		return
	}
	reply(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)
	go func() {
		_, _ = io.Copy(target, in)
		target.Close()
	}()
	_, _ = io.Copy(conn, target)
}

// closedPort returns an address at which nothing listens, so that only the proxy can make sense of it.
func closedPort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
}

func TestProxyCarriesBrokersAndTokens(t *testing.T) {
	lab := must(brokerlab.Start(brokerlab.Config{Brokers: 1}))
	defer lab.Close()
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"through"}`)
	}))
	defer tokens.Close()
	seed, issuer := closedPort(), closedPort()
	broker := lab.Addrs()[0]
	socks := serveSOCKS(t, map[string]string{seed: broker, broker: broker, issuer: tokens.Listener.Addr().String()})
	proxyLine := "\nkroute.proxy=socks5://me:hunter2@" + socks

	r := must(resolver.New(mustLoad(t, "bootstrap.servers="+seed+proxyLine)))
	defer r.Close()
	if _, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), r); err != nil {
		t.Error(err)
	}
	cfg := mustLoad(t, oauthHead+"http://"+issuer+oauthModule+"clientId=a clientSecret=b;"+proxyLine)
	if got := firstMessage(t, cfg); !strings.Contains(got, "Bearer through") {
		t.Errorf("the login is %q", got)
	}

	// A refusal by the proxy must not lead to a direct connection, which would work here.
	cfg = must(Loader{Proxy: "socks5://me:hunter2x@" + socks}.Load(writeFile(t, proxyLine)))
	_, err := cfg.Dial(t.Context(), "tcp", broker)
	if err == nil || !strings.Contains(err.Error(), socks) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a wrong password gives %v", err)
	}
}

func TestAFailureOfTheProxyIsNotTheBrokers(t *testing.T) {
	socks, absent, broker := serveSOCKS(t, nil), closedPort(), closedPort()
	for proxy, want := range map[string]string{
		absent:                "the proxy " + absent + " cannot be reached",
		"me:hunter2@" + socks: "the proxy " + socks + " says: host unreachable",
	} {
		_, err := must(Loader{Proxy: "socks5://" + proxy}.FromMap(nil)).Dial(t.Context(), "tcp", broker)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	r := must(resolver.New(mustLoad(t, "bootstrap.servers="+broker+"\nkroute.proxy=socks5://me:wrong@"+socks)))
	defer r.Close()
	_, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), r)
	if errors.Is(err, context.DeadlineExceeded) || !strings.Contains(fmt.Sprint(err), "the proxy refuses") {
		t.Errorf("a wrong password must not be tried until the deadline: %v", err)
	}
}

func TestBadProxies(t *testing.T) {
	for _, proxy := range []string{
		"", "bastion:1080", "http://me:hunter2@a:1", "socks5://a", "socks5://me:hunter2%@a:1",
		"socks5://me:12/hunter2@a:1", "socks5://me:12#hunter2@a:1", "socks5://me:12?hunter2@a:1",
	} {
		wantRefusal(t, "kroute.proxy="+proxy, ":1: kroute.proxy: must be socks5://HOST:PORT")
	}
}
