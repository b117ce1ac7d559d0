package app

import (
	"errors"
	"net"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/brokerlab/scenario"
	"github.com/kroute/kroute/resolver"
)

// embeddedCluster starts the cluster behind --lab, and returns how to reach it.
// It is on the in-memory network, so it opens no socket.
func (s *Session) embeddedCluster() (resolver.Config, error) {
	if flag := s.NamedCluster(); flag != "" {
		return resolver.Config{}, Usagef("--lab and --%s name two clusters; give one", flag)
	}
	lab, err := s.startScenario(brokerlab.Config{InMemory: true})
	if err != nil {
		return resolver.Config{}, err
	}
	return resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial}, nil
}

// NamedCluster returns the flag with which the user named a real cluster, or "".
func (s *Session) NamedCluster() string {
	for _, flag := range []string{"bootstrap-server", "bootstrap-controller", "command-config", "profile", "proxy"} {
		if s.Given(flag) {
			return flag
		}
	}
	return ""
}

// startScenario starts --scenario, which ends with the session.
func (s *Session) startScenario(cfg brokerlab.Config) (*scenario.Running, error) {
	lab, err := scenario.Start(s.Interrupt, s.Scenario, cfg)
	if err == nil {
		s.onClose(lab.Close)
		return lab, nil
	}
	// Short of a port in use, what stops a lab from starting is its flags.
	if _, inUse := errors.AsType[*net.OpError](err); inUse || s.Interrupt.Err() != nil {
		return nil, err
	}
	return nil, Usagef("%w", err)
}

// ServeLab starts --scenario and its HTTP server on loopback. Both end with the session.
func (in Input) ServeLab(cfg brokerlab.Config, httpPort int) (*scenario.Running, *labhttp.Server, error) {
	lab, err := in.startScenario(cfg)
	if err != nil {
		return nil, nil, err
	}
	server, err := labhttp.Serve(lab.Lab, httpPort)
	if err != nil {
		return nil, nil, err
	}
	in.onClose(server.Close)
	return lab, server, nil
}

// scenarioNames lists the values of --scenario, for completion.
func scenarioNames() []string {
	var names []string
	for _, s := range scenario.All() {
		names = append(names, s.Name)
	}
	return names
}
