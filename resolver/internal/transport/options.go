package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

// Options is what a list of kgo options says about connecting.
type Options struct {
	Seeds    []string
	ClientID string
	// Dial is plain if TLS is set, and otherwise may do TLS itself.
	Dial       func(ctx context.Context, network, addr string) (net.Conn, error)
	TLS        *tls.Config
	Mechanisms []sasl.Mechanism
	Hooks      []kgo.Hook
}

// ReadOptions gets the settings out of kgo options, which only a client can do.
//
// That client's context has ended, so it never dials and its goroutines return at
// once. It is not closed: hooks that have set themselves up for it would tear
// themselves down, and kgo would close the mechanisms.
func ReadOptions(opts []kgo.Opt) (Options, error) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	// An option that is given later wins, so this stands only if no seeds are given.
	const noSeed = "no-seed.invalid:1"
	all := slices.Concat([]kgo.Opt{kgo.SeedBrokers(noSeed)}, opts, []kgo.Opt{kgo.WithContext(ended)})
	client, err := newClient(all)
	if err != nil {
		return Options{}, err
	}
	read := OptionsOf(client)
	read.Seeds = slices.DeleteFunc(read.Seeds, func(seed string) bool { return seed == noSeed })
	return read, nil
}

// ErrHookPanicked marks options with a hook that could not set itself up.
var ErrHookPanicked = errors.New("a hook panicked")

// newClient survives a hook such as kprom's, which panics when it hears of a second client.
func newClient(opts []kgo.Opt) (client *kgo.Client, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrHookPanicked, cause)
		}
	}()
	return kgo.NewClient(opts...)
}

// OptionsOf gets the settings out of a client.
func OptionsOf(client *kgo.Client) Options {
	// If kgo changes one of these types, a panic is better than to lose a security setting.
	read := Options{
		Seeds:      slices.Clone(client.OptValue(kgo.SeedBrokers).([]string)),
		ClientID:   client.OptValue(kgo.ClientID).(string),
		TLS:        client.OptValue(kgo.DialTLSConfig).(*tls.Config),
		Mechanisms: client.OptValue(kgo.SASL).([]sasl.Mechanism),
		Hooks:      client.OptValue(kgo.WithHooks).([]kgo.Hook),
	}
	if read.TLS != nil {
		read.Dial = (&net.Dialer{Timeout: client.OptValue(kgo.DialTimeout).(time.Duration)}).DialContext
	} else {
		read.Dial = client.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	}
	return read
}
