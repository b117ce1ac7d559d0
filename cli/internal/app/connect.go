package app

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/clientconfig"
	"github.com/kroute/kroute/resolver/clientconfig/awsiam"
	"github.com/kroute/kroute/resolver/clientconfig/kerberos"
)

// EnvBootstrap is the variable that names a cluster.
const EnvBootstrap = "KROUTE_BOOTSTRAP_SERVER"

// clusterFlagNames are the flags that say which cluster to use, and how.
func clusterFlagNames() []string {
	return []string{
		"bootstrap-server", "bootstrap-controller", "command-config", "profile", "map-address", "proxy",
		"lab", "scenario",
	}
}

// connect gives the session its client. Only --lab does any work here.
func (s *Session) connect() error {
	load := s.namedCluster
	if s.Lab {
		load = s.embeddedCluster
	}
	cfg, err := load()
	if err != nil {
		return err
	}
	if cfg.AddressMap, err = parseAddressMap(s.mapAddress); err != nil {
		return err
	}
	cfg.ReadOnly = cfg.ReadOnly || s.readOnly
	cfg.Timeout = s.Timeout
	if s.explain {
		cfg.OnAttempt = func(a resolver.Attempt) { s.Notef("%v", a) }
	}
	s.config = cfg

	// Whatever a read asks for, no write reaches the wire.
	cfg.ReadOnly = cfg.ReadOnly || !s.line.command.Writes()
	r, err := resolver.New(cfg)
	if err != nil {
		return Usagef("%w", err)
	}
	s.onClose(r.Close)
	s.Watch(r)
	s.Client = admin.New(r)
	return nil
}

func (s *Session) namedCluster() (cfg resolver.Config, err error) {
	loader := clientconfig.Loader{
		Mechanisms: []clientconfig.Mechanism{kerberos.Mechanism(), awsiam.Mechanism()},
		Proxy:      s.proxy,
	}
	switch {
	case s.Given("scenario"):
		return cfg, Usagef("--scenario needs --lab")
	case s.Given("proxy") && (s.proxy == "" || strings.Contains(s.proxy, "@")):
		// Other users can see a command line, and kroute repeats this flag in the commands that it suggests.
		return cfg, Usagef("--proxy takes socks5://HOST:PORT; a password goes in the file, under kroute.proxy")
	case s.commandConfig != "" && s.profile != "":
		return cfg, Usagef("--command-config and --profile both name a file; give one")
	case s.commandConfig != "":
		cfg, err = loader.Load(s.commandConfig)
	case s.profile != "":
		cfg, err = loader.LoadProfile(s.profile)
	default:
		cfg, err = loader.FromMap(nil)
	}
	if err != nil {
		return cfg, Usagef("%w", err)
	}
	if err := s.chooseAddresses(&cfg); err != nil {
		return cfg, err
	}
	if cfg.Dial == nil {
		cfg.Dial = s.program.Dial
	}
	return cfg, nil
}

// chooseAddresses leaves cfg with either brokers or controllers. A flag beats the file.
func (s *Session) chooseAddresses(cfg *resolver.Config) (err error) {
	switch {
	case s.Given("bootstrap-controller") && s.Given("bootstrap-server"):
		return Usagef("--bootstrap-server and --bootstrap-controller both name the cluster; give one")
	case s.Given("bootstrap-controller"):
		cfg.Seeds = nil
		if cfg.Controllers, err = clientconfig.ParseServers(s.bootstrapController); err != nil {
			return Usagef("--bootstrap-controller: %w", err)
		}
	case len(cfg.Controllers) == 0 || s.bootstrap != "":
		cfg.Controllers = nil
		cfg.Seeds, err = s.seeds(cfg.Seeds)
	case s.bootstrapList() != "":
		return Usagef("%s names brokers, and the file names controllers; unset the variable, or choose with a flag",
			EnvBootstrap)
	}
	return err
}

// seeds chooses between the flag, the variable and the file.
func (s *Session) seeds(fromFile []string) ([]string, error) {
	list := s.bootstrapList()
	if list == "" {
		if len(fromFile) == 0 {
			return nil, Usagef("no cluster named: give --bootstrap-server HOST:PORT, or --lab for a throw-away one")
		}
		return fromFile, nil
	}
	source := EnvBootstrap
	if s.bootstrap != "" {
		source = "--bootstrap-server"
	}
	seeds, err := clientconfig.ParseServers(list)
	if err != nil {
		return nil, Usagef("%s: %w", source, err)
	}
	// A forgotten variable would send the file's password to another cluster.
	foreign := slices.ContainsFunc(seeds, func(seed string) bool { return !slices.Contains(fromFile, seed) })
	if source == EnvBootstrap && len(fromFile) > 0 && foreign {
		return nil, Usagef("%s names %s, and the file names %s; unset the variable, or choose with --bootstrap-server",
			EnvBootstrap, list, strings.Join(fromFile, ","))
	}
	return seeds, nil
}

// bootstrapList returns the addresses that the flag or the variable gives.
func (s *Session) bootstrapList() string { return cmp.Or(s.bootstrap, os.Getenv(EnvBootstrap)) }

func parseAddressMap(pairs []string) (map[string]string, error) {
	addresses := map[string]string{}
	for _, pair := range pairs {
		left, right, _ := strings.Cut(pair, "=")
		from, fromErr := clientconfig.ParseServers(left)
		to, toErr := clientconfig.ParseServers(right)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, Usagef("--map-address takes ADVERTISED=REACHABLE: %w", err)
		}
		if len(from) > 1 || len(to) > 1 || addresses[from[0]] != "" {
			return nil, Usagef("--map-address takes one pair, once for each advertised address")
		}
		addresses[from[0]] = to[0]
	}
	return addresses, nil
}

// clusterFlags returns flags with which another command reaches the same cluster.
func (s *Session) clusterFlags() []string {
	var flags []string
	if s.Lab {
		flags = []string{"--lab"}
	} else if list := s.bootstrapList(); list != "" && !s.Given("bootstrap-controller") {
		flags = []string{"--bootstrap-server", list}
	}
	for _, o := range s.line.options {
		if slices.Contains(clusterFlagNames(), o.name) && o.name != "lab" && o.name != "bootstrap-server" {
			flags = append(flags, "--"+o.name, o.value)
		}
	}
	return flags
}

// clusterName names the cluster in a question, both as the user knows it and by its id.
func (s *Session) clusterName() string {
	name := cmp.Or(s.profile, slices.Concat(s.config.Seeds, s.config.Controllers)[0])
	return fmt.Sprintf("%s (cluster %s)", name, s.Client.Resolver().Snapshot().ClusterID())
}
