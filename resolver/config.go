package resolver

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// DefaultTimeout bounds a call whose context has no deadline.
const DefaultTimeout = 15 * time.Second

// Config configures a [Resolver]. Only Seeds, or else Controllers, is required.
type Config struct {
	// Seeds are HOST:PORT addresses of some of the cluster's brokers.
	Seeds []string
	// Controllers, in place of Seeds, are addresses of some of the KRaft controllers,
	// which answer even when no broker does. They need Kafka 3.7 and the right to
	// alter the cluster. The controllers then stand wherever brokers do otherwise, as
	// in a [Snapshot], and an API that only brokers serve is [ErrUnsupported].
	Controllers []string
	// TLS, if set, is used on every connection. An empty ServerName means the host that the cluster
	// advertised, whatever AddressMap says.
	TLS *tls.Config
	// AcceptCommonName checks the host name against the common name of a
	// certificate that lists no DNS names, as Java does and Go does not.
	AcceptCommonName bool
	// SASL, if set, is how to sign in.
	SASL sasl.Mechanism
	// Dial opens a plain connection; TLS goes on top. The default is a net.Dialer.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// AddressMap gives the HOST:PORT to dial for an advertised HOST:PORT, for
	// port-forwards and tunnels.
	AddressMap map[string]string
	// ClientID is "kroute" by default.
	ClientID string
	// ClusterID, if set, is the only cluster to talk to. It is checked before
	// the first call, and on the connection of each write just before the write.
	ClusterID string
	// ReadOnly refuses every mutating or unknown request before the wire.
	ReadOnly bool
	// Timeout replaces DefaultTimeout.
	Timeout time.Duration
	// Logger gets a debug record for each attempt.
	Logger *slog.Logger
	// OnAttempt sees each attempt when it ends, look-ups too. It is called from
	// many goroutines, and must not block.
	OnAttempt func(Attempt)
	// Hooks are franz-go hooks, such as kotel's and kprom's. They hear of connects,
	// disconnects, writes, reads and throttles. See [ConfigFromKgo].
	Hooks []kgo.Hook
}

// checked returns the config with its defaults filled in.
func (c Config) checked() (Config, error) {
	if len(c.Seeds) > 0 && len(c.Controllers) > 0 {
		return c, Invalidf("both brokers and controllers are given as seeds: choose one kind")
	}
	if len(c.seeds()) == 0 {
		return c, Invalidf("no seed broker: give at least one HOST:PORT")
	}
	if c.Timeout < 0 {
		return c, Invalidf("timeout %v is negative", c.Timeout)
	}
	if len(c.ClientID) > apis.MaxStringBytes {
		return c, &apis.LongStringError{Field: "the client id", Bytes: len(c.ClientID)}
	}
	var seeds []string
	for _, seed := range c.seeds() {
		if err := checkAddress(seed); err != nil {
			return c, err
		}
		if !slices.Contains(seeds, seed) {
			seeds = append(seeds, seed)
		}
	}
	for from, to := range c.AddressMap {
		if err := cmp.Or(checkAddress(from), checkAddress(to)); err != nil {
			return c, err
		}
	}
	if c.toControllers() {
		c.Controllers = seeds
	} else {
		c.Seeds = seeds
	}
	c.AddressMap = maps.Clone(c.AddressMap)
	c.ClientID = cmp.Or(c.ClientID, "kroute")
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
	return c, nil
}

func (c Config) toControllers() bool { return len(c.Controllers) > 0 }

// seeds are the addresses to start from.
func (c Config) seeds() []string {
	if c.toControllers() {
		return c.Controllers
	}
	return c.Seeds
}

// Reachable gives the address that is dialled for an advertised one.
func (c Config) Reachable(advertised string) string {
	for from, to := range c.AddressMap {
		if strings.EqualFold(from, advertised) {
			return to
		}
	}
	return advertised
}

func checkAddress(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil || host == "" || strings.ContainsAny(host, "/, \t\r\n") {
		return Invalidf("malformed address %q: write HOST:PORT, such as localhost:9092 or [::1]:9092", addr)
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return Invalidf("malformed address %q: the port must be a number from 1 to 65535", addr)
	}
	return nil
}
