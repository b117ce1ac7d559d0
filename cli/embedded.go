package cli

import (
	"context"
	"errors"

	"github.com/kroute/kroute/resolver"
)

// startEmbedded starts the cluster behind --lab, and returns how to reach it and how to stop it.
func startEmbedded(_ context.Context, _ string) (cfg resolver.Config, stop func(), err error) {
	return cfg, nil, errors.New("this build has no embedded lab")
}

// scenarioNames lists the values of --scenario, for completion.
func scenarioNames() []string { return nil }
