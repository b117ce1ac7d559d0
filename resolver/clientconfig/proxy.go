package clientconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"golang.org/x/net/proxy"

	"github.com/kroute/kroute/resolver/internal/transport"
)

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// proxy returns a dialer for the SOCKS server in override, or else in kroute.proxy, or else nil.
func (p *settings) proxy(override string) dialFunc {
	server := p.get("kroute.proxy")
	if override != "" {
		server = setting{key: "the proxy", value: override, present: true}
	}
	if !server.present {
		return nil
	}
	dial, err := socksDialer(server.value)
	p.check(server, err)
	return dial
}

// socksDialer leaves host names for the proxy to look up, since names behind a bastion are seldom known
// outside it. Its errors never quote the URL, which may hold a password.
func socksDialer(text string) (dialFunc, error) {
	server, err := url.Parse(text)
	if err != nil || !isSOCKSServer(server) {
		return nil, errors.New("must be socks5://HOST:PORT; in a USER:PASSWORD@ before the host, " +
			"write each character that is no letter or digit as %XX")
	}
	dialer, err := proxy.FromURL(server, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dialer.(proxy.ContextDialer).DialContext(ctx, network, addr)
		if failure, ok := errors.AsType[*net.OpError](err); ok {
			return nil, proxyFailure(server.Host, failure.Err)
		}
		return conn, err
	}, nil
}

// isSOCKSServer allows nothing after the port. In socks5://me:12/x@bastion:1080 a URL's host is "me:12",
// which would show part of the password.
func isSOCKSServer(u *url.URL) bool {
	return (u.Scheme == "socks5" || u.Scheme == "socks5h") && isAddress(u.Host) &&
		strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment == ""
}

// proxyFailure says whether the proxy or the way behind it is at fault. The library has no types for its
// errors, so their text tells a refused login, of which repeats could lock the account.
func proxyFailure(server string, err error) error {
	text := err.Error()
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return fmt.Errorf("the proxy %s cannot be reached: %w", server, failure.Err)
	}
	if strings.Contains(text, "authentication") || strings.Contains(text, "unexpected protocol version") {
		return fmt.Errorf("%s: %w: %w", server, transport.ErrProxyRefused, err)
	}
	if reply, ok := strings.CutPrefix(text, "unknown error "); ok {
		return fmt.Errorf("the proxy %s says: %s", server, reply)
	}
	return fmt.Errorf("through the proxy %s: %w", server, err)
}
