// Package labtest starts a [brokerlab.Lab] for a test.
package labtest

import (
	"testing"

	"github.com/kroute/kroute/brokerlab"
)

// Start starts a lab and closes it when the test ends. It fails the test if the
// lab cannot start. Inside a testing/synctest bubble, set cfg.InMemory.
func Start(t testing.TB, cfg brokerlab.Config) *brokerlab.Lab {
	t.Helper()
	lab, err := brokerlab.Start(cfg)
	if err != nil {
		t.Fatalf("labtest: %v", err)
	}
	t.Cleanup(lab.Close)
	return lab
}
