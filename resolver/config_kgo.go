package resolver

import (
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver/internal/transport"
)

// defaultPort is what kgo adds to a seed that has none.
const defaultPort = "9092"

// ConfigFromKgo makes a Config of the options that a program already has for
// franz-go. It takes the seeds, the client id, the dialer, TLS, SASL and the hooks,
// and does no I/O. The options for producing, consuming, retries and versions have
// no meaning here, and are left out.
//
// Hooks are told of one new client, during this call, and never of its end. More
// than one SASL mechanism is an error, as the resolver never falls back to another.
func ConfigFromKgo(opts ...kgo.Opt) (Config, error) {
	read, err := transport.ReadOptions(opts)
	if err != nil {
		return Config{}, Invalidf("kgo options: %w", err)
	}
	cfg := Config{ClientID: read.ClientID, Dial: read.Dial, TLS: read.TLS, Hooks: read.Hooks}
	if len(read.Mechanisms) > 1 {
		return Config{}, Invalidf("kgo options: %d SASL mechanisms are given; give one", len(read.Mechanisms))
	} else if len(read.Mechanisms) == 1 {
		cfg.SASL = read.Mechanisms[0]
	}
	for _, seed := range read.Seeds {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			seed = net.JoinHostPort(strings.Trim(seed, "[]"), defaultPort)
		}
		cfg.Seeds = append(cfg.Seeds, seed)
	}
	return cfg, nil
}
