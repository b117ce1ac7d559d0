package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/kroute/kroute/brokerlab"
)

// buildTimeout ends a build that cannot finish, as when a setting rules out what it needs.
const buildTimeout = time.Minute

// Scenario is a named state of a cluster.
type Scenario struct {
	Name    string
	Summary string
	// Try is the kroute command that shows it best, without the flags that name the cluster.
	Try string

	settings map[string]string
	build    func(*stage) error // nil leaves the cluster as it starts
}

// Lookup returns the scenario with the name, or an error that lists the names.
func Lookup(name string) (Scenario, error) {
	var names []string
	for _, s := range All() {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return Scenario{}, fmt.Errorf("there is no scenario %q; there are %s", name, strings.Join(names, ", "))
}

// Running is a lab with a scenario's clients at work on it.
type Running struct {
	*brokerlab.Lab
	stage *stage
}

// Start starts a lab and returns once the named scenario can be observed on it. Every scenario but
// "empty" needs three brokers or more. Settings in cfg win over the scenario's own. ctx bounds only
// the start.
func Start(ctx context.Context, name string, cfg brokerlab.Config) (*Running, error) {
	s, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	if s.build != nil {
		if cfg.Brokers = cmp.Or(cfg.Brokers, 3); cfg.Brokers < 3 {
			return nil, fmt.Errorf("scenario %s needs 3 brokers or more; scenario empty runs on any number", name)
		}
		if err := CheckConfig(cfg); err != nil {
			return nil, fmt.Errorf("scenario %s: %w; scenario empty has no clients", name, err)
		}
		settings := briskSettings()
		maps.Copy(settings, s.settings)
		maps.Copy(settings, cfg.Settings)
		cfg.Settings = settings
	}
	lab, err := brokerlab.Start(cfg)
	if err != nil {
		return nil, err
	}
	r := &Running{Lab: lab, stage: newStage(lab)}
	if s.build == nil {
		return r, nil
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, r.stage.cancel)
	if err := s.build(r.stage); !keep() || err != nil {
		r.Close()
		return nil, fmt.Errorf("building scenario %s: %w", name, cmp.Or(ctx.Err(), err))
	}
	return r, nil
}

// CheckConfig says why a scenario's clients could not work on such a lab.
func CheckConfig(cfg brokerlab.Config) error {
	switch {
	case len(cfg.Users) > 0 || cfg.TLS != nil:
		return errors.New("its clients use neither SASL nor TLS")
	case cfg.Advertise != "":
		return errors.New("its clients follow no advertised host")
	case cfg.Release != "":
		return errors.New("its clients need the APIs of Kafka 4")
	}
	return nil
}

// briskSettings shorten Kafka's waits, so that a scenario is ready at once, and let it last for a day.
func briskSettings() map[string]string {
	return map[string]string{
		"group.initial.rebalance.delay.ms":   "15",
		"group.coordinator.append.linger.ms": "0",
		"log.retention.check.interval.ms":    "10000",
		"transaction.max.timeout.ms":         fmt.Sprint(day.Milliseconds()),
	}
}

const day = 24 * time.Hour

// Close stops the scenario's clients and then the lab.
func (r *Running) Close() {
	r.stage.close()
	r.Lab.Close()
}
