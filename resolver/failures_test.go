package resolver_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

func ExampleIgnore() {
	err := resolver.Join(
		resolver.TopicItem("orders").Failed(kerr.TopicAlreadyExists),
		resolver.TopicItem("payments").Failed(kerr.TopicAuthorizationFailed),
	)
	for _, f := range resolver.Failures(resolver.Ignore(err, kerr.TopicAlreadyExists)) {
		fmt.Println(f.Item.Kind, f.Item, resolver.Code(f.Err))
	}
	// Output: topic payments TOPIC_AUTHORIZATION_FAILED
}

func TestIgnoreHidesNoOtherFailure(t *testing.T) {
	exists := resolver.TopicItem("a").Failed(kerr.TopicAlreadyExists)
	unsure := resolver.TopicItem("b").Failed(fmt.Errorf("%w: %w", resolver.ErrOutcomeUnknown, kerr.TopicAlreadyExists))
	plain := errors.Join(kerr.TopicAlreadyExists, resolver.ErrUnreachable)
	for name, test := range map[string]struct {
		err  error
		want string
	}{
		"nil":                {nil, ""},
		"only the target":    {resolver.Join(exists), ""},
		"a wrapped list":     {fmt.Errorf("creating: %w", resolver.Join(exists)), ""},
		"an unknown outcome": {resolver.Join(exists, unsure), "OUTCOME_UNKNOWN"},
		"errors.Join":        {plain, "UNREACHABLE"},
		"wrapped Join":       {fmt.Errorf("creating: %w", plain), "UNREACHABLE"},
	} {
		rest := resolver.Ignore(test.err, kerr.TopicAlreadyExists)
		if resolver.Code(rest) != test.want || len(resolver.Failures(rest)) > 1 {
			t.Errorf("%s: left %v, want %q", name, rest, test.want)
		}
	}
}

func TestWrapKeepsEachItem(t *testing.T) {
	err := resolver.Join(resolver.GroupItem("g").Failed(resolver.ErrMissing), resolver.ErrClosed)
	const want = "not done: resolver closed; g: not done: missing from the broker's reply"
	if got := resolver.Wrap(err, "not done"); got.Error() != want || resolver.Wrap(nil, "not done") != nil {
		t.Error(got)
	}
}

func TestCodeBlamesTheServerOnlyForItsOwnErrors(t *testing.T) {
	_, badConfig := resolver.New(resolver.Config{})
	for want, err := range map[string]error{
		"":                     nil,
		"CANCELED":             context.Canceled,
		"TIMEOUT":              context.DeadlineExceeded,
		"INVALID_ARGUMENT":     badConfig,
		"FAILED":               errors.New("the disk is full"),
		"UNKNOWN_SERVER_ERROR": kerr.UnknownServerError,
		"INVALID_CONFIG":       resolver.Refusef(kerr.InvalidConfig, "no such key"),
	} {
		if got := resolver.Code(err); got != want {
			t.Errorf("Code(%v) = %q, want %q", err, got, want)
		}
	}
}
