// Package labtest starts a [brokerlab.Lab] for a test.
package labtest

import (
	"maps"
	"testing"

	"github.com/kroute/kroute/brokerlab"
)

// Start starts a lab and closes it when the test ends. It fails the test if the
// lab cannot start. Inside a testing/synctest bubble, set cfg.InMemory.
//
// Groups form and commit without Kafka's waits, unless cfg.Settings sets them. A lab
// with cfg.Topics also has its group coordinators running, so that no first look-up fails.
func Start(t testing.TB, cfg brokerlab.Config) *brokerlab.Lab {
	t.Helper()
	settings := map[string]string{
		"group.initial.rebalance.delay.ms":         "0",
		"group.coordinator.append.linger.ms":       "0",
		"group.consumer.heartbeat.interval.ms":     "100",
		"group.consumer.min.heartbeat.interval.ms": "100",
		"group.share.heartbeat.interval.ms":        "100",
		"group.share.min.heartbeat.interval.ms":    "100",
	}
	maps.Copy(settings, cfg.Settings)
	cfg.Settings = settings
	lab, err := brokerlab.Start(cfg)
	if err != nil {
		t.Fatalf("labtest: %v", err)
	}
	t.Cleanup(lab.Close)
	if len(cfg.Topics) > 0 {
		if _, err := lab.Coordinator(""); err != nil {
			t.Fatalf("labtest: %v", err)
		}
	}
	return lab
}
