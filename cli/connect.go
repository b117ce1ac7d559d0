package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/clientconfig"
)

const envBootstrap = "KROUTE_BOOTSTRAP_SERVER"

// clusterFlagNames are the flags that say which cluster to use, and how.
func clusterFlagNames() []string {
	return []string{"bootstrap-server", "command-config", "profile", "map-address", "lab", "scenario"}
}

// configure gives the session its client. Only --lab does any work here.
func (s *session) configure() error {
	load := s.namedCluster
	if s.flags.Bool("lab") {
		load = s.embeddedCluster
	}
	cfg, err := load()
	if err != nil {
		return err
	}
	if cfg.AddressMap, err = parseAddressMap(s.flags.StringSlice("map-address")); err != nil {
		return err
	}
	cfg.ReadOnly = cfg.ReadOnly || s.flags.Bool("read-only")
	cfg.Timeout = s.timeout
	if s.flags.Bool("explain") {
		cfg.OnAttempt = func(a resolver.Attempt) { s.notef("%v", a) }
	}
	s.config = cfg

	// Whatever a read asks for, no write reaches the wire.
	cfg.ReadOnly = cfg.ReadOnly || s.command.effect == reads
	if s.resolver, err = resolver.New(cfg); err != nil {
		return usageErrorf("%w", err)
	}
	s.cleanups = append(s.cleanups, s.resolver.Close)
	s.admin = admin.New(s.resolver)
	return nil
}

func (s *session) embeddedCluster() (resolver.Config, error) {
	for _, name := range []string{"bootstrap-server", "command-config", "profile"} {
		if s.flags.IsSet(name) {
			return resolver.Config{}, usageErrorf("--lab and --%s name two clusters; give one", name)
		}
	}
	cfg, stop, err := startEmbedded(s.untimed, s.flags.String("scenario"))
	if err == nil {
		s.cleanups = append(s.cleanups, stop)
	}
	return cfg, err
}

func (s *session) namedCluster() (cfg resolver.Config, err error) {
	switch file, profile := s.flags.String("command-config"), s.flags.String("profile"); {
	case s.flags.IsSet("scenario"):
		return cfg, usageErrorf("--scenario needs --lab")
	case file != "" && profile != "":
		return cfg, usageErrorf("--command-config and --profile both name a file; give one")
	case file != "":
		cfg, err = clientconfig.Load(file)
	case profile != "":
		cfg, err = clientconfig.LoadProfile(profile)
	}
	if err != nil {
		return cfg, usageErrorf("%w", err)
	}
	if source, list := s.bootstrap(); list != "" {
		fromFile := strings.Join(cfg.Seeds, ",")
		if cfg.Seeds, err = clientconfig.ParseServers(list); err != nil {
			return cfg, usageErrorf("%s: %w", source, err)
		}
		if source == envBootstrap && fromFile != "" && fromFile != strings.Join(cfg.Seeds, ",") {
			if s.command != nil {
				return cfg, usageErrorf("%s names %s, and the file names %s; unset the variable, or say where to write with --bootstrap-server",
					envBootstrap, list, fromFile)
			}
			s.notef("kroute: using %s from %s, not the file's bootstrap.servers", list, envBootstrap)
		}
	}
	if len(cfg.Seeds) == 0 {
		return cfg, usageErrorf("no cluster named: give --bootstrap-server HOST:PORT, or --lab for a throw-away one")
	}
	cfg.Dial = s.dial
	return cfg, nil
}

// bootstrap returns the addresses that override a file's, and where they came from.
func (s *session) bootstrap() (source, list string) {
	if s.flags.IsSet("bootstrap-server") {
		return "--bootstrap-server", s.flags.String("bootstrap-server")
	}
	return envBootstrap, os.Getenv(envBootstrap)
}

func parseAddressMap(pairs []string) (map[string]string, error) {
	addresses := map[string]string{}
	for _, pair := range pairs {
		left, right, _ := strings.Cut(pair, "=")
		from, fromErr := clientconfig.ParseServers(left)
		to, toErr := clientconfig.ParseServers(right)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, usageErrorf("--map-address takes ADVERTISED=REACHABLE: %w", err)
		}
		if len(from) > 1 || len(to) > 1 || addresses[from[0]] != "" {
			return nil, usageErrorf("--map-address takes one pair, once for each advertised address")
		}
		addresses[from[0]] = to[0]
	}
	return addresses, nil
}

// clusterFlags returns flags with which another command reaches the same cluster.
func (s *session) clusterFlags() []string {
	var flags []string
	if _, list := s.bootstrap(); s.flags.Bool("lab") {
		flags = []string{"--lab"}
	} else if list != "" {
		flags = []string{"--bootstrap-server", list}
	}
	for _, name := range []string{"command-config", "profile", "scenario"} {
		if s.flags.IsSet(name) {
			flags = append(flags, "--"+name, s.flags.String(name))
		}
	}
	for _, pair := range s.flags.StringSlice("map-address") {
		flags = append(flags, "--map-address", pair)
	}
	return flags
}
