package transport

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
	"github.com/kroute/kroute/routing"
)

var (
	// ErrWithheld marks a request that Message.Admit did not let out.
	ErrWithheld = errors.New("request withheld")
	// ErrTooLarge marks a request that cannot be put on the wire.
	ErrTooLarge = errors.New("the request is over 100 MiB, or has a field that is too long")
	// ErrWrongBroker marks an address that leads to another broker of the cluster.
	ErrWrongBroker = errors.New("another broker answers at this address")
	// ErrUnsureBroker marks an address that several brokers have, where the one
	// that answers cannot be asked who it is.
	ErrUnsureBroker = errors.New("several brokers have this address, and there is no telling which one answers")
	// ErrWrongListener marks a controller's port where a broker's is needed, or the reverse.
	ErrWrongListener = errors.New("wrong kind of listener")
	// ErrProxyRefused is for a dialer whose proxy will not serve this client at all.
	ErrProxyRefused = errors.New("the proxy refuses this client")
	// ErrClosed marks an exchange on a closed pool.
	ErrClosed = errors.New("pool closed")

	errSocketClosed = errors.New("the connection's socket is closed")
)

// VersionError says that a server has no version that the request can be sent at.
type VersionError struct {
	Key    kmsg.Key
	Needed apis.Range
	// Served is false if the server lacks the API altogether.
	Served  bool
	Offered apis.Range
}

func (e *VersionError) Error() string {
	text := routing.Name(e.Key) + " is unsupported by this broker"
	if e.Served {
		text = fmt.Sprintf("%s %v is unsupported by this broker, which offers %v",
			routing.Name(e.Key), e.Needed, e.Offered)
	}
	if release := firstRelease(e.Key, e.Needed.Min); release != "" && (!e.Served || e.TooOld()) {
		text += "; it came with Kafka " + release
	}
	return text
}

// TooOld reports whether the server has the API, but only at earlier versions.
func (e *VersionError) TooOld() bool { return e.Served && e.Offered.Max < e.Needed.Min }

// WrongClusterError says that an address leads to another cluster.
type WrongClusterError struct{ Reached, Expected string }

func (e *WrongClusterError) Error() string {
	return fmt.Sprintf("reached cluster %q, expected %q: %v", e.Reached, e.Expected, kerr.InconsistentClusterID)
}

func (e *WrongClusterError) Unwrap() error { return kerr.InconsistentClusterID }
