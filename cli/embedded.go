package cli

import (
	"context"
	"net"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/resolver"
)

// startEmbedded starts the cluster behind --lab, and returns how to reach it and how to stop it. It
// is on the in-memory network, so it opens no socket.
func startEmbedded(ctx context.Context, name string) (cfg resolver.Config, stop func(), err error) {
	lab, err := startScenario(ctx, name, brokerlab.Config{InMemory: true})
	if err != nil {
		return cfg, nil, err
	}
	return resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial}, lab.Close, nil
}

func startScenario(ctx context.Context, name string, cfg brokerlab.Config) (*scenario.Running, error) {
	lab, err := scenario.Start(ctx, name, cfg)
	// Short of a port in use, what stops a lab from starting is its flags.
	if err != nil && ctx.Err() == nil && !isError[*net.OpError](err) {
		return nil, usageErrorf("%w", err)
	}
	return lab, err
}

// serveLab starts --scenario and its HTTP server on loopback. Both end with the session.
func (s *session) serveLab(cfg brokerlab.Config, httpPort int) (*scenario.Running, *labhttp.Server, error) {
	lab, err := startScenario(s.untimed, s.flags.String("scenario"), cfg)
	if err != nil {
		return nil, nil, err
	}
	s.cleanups = append(s.cleanups, lab.Close)
	server, err := labhttp.Serve(lab.Lab, httpPort)
	if err != nil {
		return nil, nil, err
	}
	s.cleanups = append(s.cleanups, server.Close)
	return lab, server, nil
}

// serveEmbedded is --lab for the commands that speak HTTP. It returns the lab's URL.
func (s *session) serveEmbedded() (string, error) {
	_, server, err := s.serveLab(brokerlab.Config{}, 0)
	if err != nil {
		return "", err
	}
	return server.URL(), nil
}

// scenarioNames lists the values of --scenario, for completion.
func scenarioNames() []string {
	var names []string
	for _, s := range scenario.All() {
		names = append(names, s.Name)
	}
	return names
}
