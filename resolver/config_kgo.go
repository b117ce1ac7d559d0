package resolver

import (
	"errors"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/resolver/internal/transport"
)

// defaultPort is what kgo adds to a seed that has none.
const defaultPort = "9092"

// ConfigFromKgoClient makes a Config that connects as a franz-go client does. It takes
// the seeds, the client id, the dialer, TLS, SASL and the hooks, and does no I/O. The
// options for producing, consuming, retries and versions have no meaning here, and
// are left out. More than one SASL mechanism is an error, as the resolver never falls
// back to another.
//
// The hooks and the mechanism are shared and end with the client, so close that last.
func ConfigFromKgoClient(client *kgo.Client) (Config, error) {
	return configOf(transport.OptionsOf(client))
}

// ConfigFromKgo is [ConfigFromKgoClient] for a program that has options and makes no
// client of them. Hooks are told of one new client, during this call, and never of its
// end. Some, such as kprom's, cannot serve a second one.
func ConfigFromKgo(opts ...kgo.Opt) (Config, error) {
	read, err := transport.ReadOptions(opts)
	if errors.Is(err, transport.ErrHookPanicked) {
		return Config{}, Invalidf("kgo options: %w; to share the hooks of a client, call ConfigFromKgoClient", err)
	}
	if err != nil {
		return Config{}, Invalidf("kgo options: %w", err)
	}
	return configOf(read)
}

func configOf(read transport.Options) (Config, error) {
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
