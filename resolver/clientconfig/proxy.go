package clientconfig

import (
	"context"
	"errors"
	"net"
	"net/url"

	"golang.org/x/net/proxy"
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
	if err != nil || (server.Scheme != "socks5" && server.Scheme != "socks5h") || !isAddress(server.Host) {
		return nil, errors.New("must be socks5://HOST:PORT")
	}
	dialer, err := proxy.FromURL(server, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext, nil
}
