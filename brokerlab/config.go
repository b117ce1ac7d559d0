package brokerlab

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const (
	defaultBrokers     = 3
	maxBrokers         = 100
	defaultMaxLogBytes = 1 << 30
)

// Config describes a lab. The zero value is three brokers on free loopback ports.
type Config struct {
	// Brokers is the number of brokers, at most 100. Their ids start at 1.
	Brokers int
	// InMemory puts the brokers on a network in memory, which only [Lab.Dial]
	// reaches and which works under testing/synctest.
	InMemory bool
	// Port is the port of broker 1, with the others following. Zero picks free ports.
	Port int
	// Listen is the IPv4 address that the brokers listen on, 127.0.0.1 by default. Any other
	// than loopback opens the lab to the network.
	Listen netip.Addr
	// Advertise is the host that the brokers tell clients, where that is not the one they listen on.
	Advertise string
	// KRaft makes every broker forward controller requests and name a random
	// broker as the controller. Otherwise all but the controller answer
	// NOT_CONTROLLER, as in a cluster with ZooKeeper.
	KRaft bool
	// Controllers is the number of dedicated controllers, at most 9, with ids from
	// [FirstController]. They listen on free ports, and need KRaft.
	Controllers int
	// Features sets the levels at which features start, by Kafka's names. The others are as in a
	// cluster formatted at the metadata.version given, or else that of Release or of Kafka 4.4.
	// But eligible.leader.replicas.version is 0 without KRaft, and transaction.version is at
	// most 1 if MaxVersions takes away the requests of version 2.
	Features map[string]int16
	// Racks are dealt to the brokers in turn.
	Racks []string

	// Topics are created before Start returns.
	Topics []Topic

	// Settings are broker configs under Kafka's names, such as num.io.threads.
	Settings map[string]string
	// BrokerSettings override Settings for single brokers, by id.
	BrokerSettings map[int32]map[string]string

	// TLS makes clients speak TLS. The subject of a verified client certificate
	// becomes the connection's principal.
	TLS *tls.Config
	// Users maps names to passwords. With any, clients must log in with SASL
	// PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, and act as "User:" and their name.
	Users map[string]string

	// MaxVersions caps the versions of APIs, and RemovedAPIs takes APIs away,
	// to stand in for an older or a managed cluster.
	MaxVersions map[kmsg.Key]int16
	RemovedAPIs []kmsg.Key
	// Release, such as "3.6", caps the APIs and their versions at what that release of Kafka serves.
	Release string
	// MinVersions takes old versions away, to stand in for a stricter cluster.
	MinVersions map[kmsg.Key]int16

	// MaxLogBytes caps the memory of all replicas' logs together. Beyond it,
	// producers get KAFKA_STORAGE_ERROR. The default is 1 GiB.
	MaxLogBytes int64
	// Logger gets the brokers' logs. By default they are discarded.
	Logger *slog.Logger
}

// Topic is a topic that a lab starts with.
type Topic struct {
	Name string
	// Partitions and ReplicationFactor take the brokers' defaults if they are zero.
	Partitions        int32
	ReplicationFactor int16
	Configs           map[string]string
}

// checked returns c with its defaults filled in, or what is wrong with it.
func (c Config) checked() (Config, error) {
	c.Brokers = cmp.Or(c.Brokers, defaultBrokers)
	c.MaxLogBytes = cmp.Or(c.MaxLogBytes, defaultMaxLogBytes)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Settings, c.Users = maps.Clone(c.Settings), maps.Clone(c.Users)
	c.Listen = cmp.Or(c.Listen, loopback(0).Addr())
	switch {
	case c.Brokers < 1 || c.Brokers > maxBrokers:
		return c, fmt.Errorf("a lab has 1 to %d brokers, not %d", maxBrokers, c.Brokers)
	case c.Port < 0 || c.Port > math.MaxUint16-c.Brokers+1:
		return c, fmt.Errorf("%d brokers do not fit in the ports from %d to %d", c.Brokers, c.Port, math.MaxUint16)
	case c.Controllers < 0 || c.Controllers > maxControllers:
		return c, fmt.Errorf("a lab has 0 to %d dedicated controllers, not %d", maxControllers, c.Controllers)
	case c.Controllers > 0 && !c.KRaft:
		return c, errors.New("dedicated controllers need KRaft")
	case !c.Listen.Is4():
		return c, fmt.Errorf("a lab listens on an IPv4 address, not on %s", c.Listen)
	case c.InMemory && c.Listen != loopback(0).Addr():
		return c, errors.New("a lab in memory has no address to choose with Listen")
	case strings.ContainsAny(c.Advertise, ":/ "):
		return c, fmt.Errorf("the host to advertise is a name or an IPv4 address without a port, not %q", c.Advertise)
	case c.MaxLogBytes < 0:
		return c, errors.New("MaxLogBytes is negative")
	case c.TLS != nil && len(c.TLS.Certificates) == 0 && c.TLS.GetCertificate == nil && c.TLS.GetConfigForClient == nil:
		return c, errors.New("the TLS config has no certificate")
	}
	if err := checkRelease(c.Release); err != nil {
		return c, err
	}
	if err := checkSettings(c.settingsOf(0)); err != nil {
		return c, err
	}
	for id := range c.BrokerSettings {
		if id < 1 || int(id) > c.Brokers {
			return c, fmt.Errorf("BrokerSettings names broker %d, and the lab has brokers 1 to %d", id, c.Brokers)
		}
		if err := checkSettings(c.settingsOf(id)); err != nil {
			return c, fmt.Errorf("broker %d: %w", id, err)
		}
	}
	return c, nil
}

func checkSettings(settings map[string]string) error {
	if err := metadata.CheckStatic(settings); err != nil {
		return err
	}
	dirs := metadata.StaticConfig(settings).List("log.dirs")
	if slices.Sort(dirs); len(dirs) == 0 || dirs[0] == "" || len(slices.Compact(dirs)) < len(dirs) {
		return fmt.Errorf("log.dirs must name one or more different directories, not %q", settings["log.dirs"])
	}
	return metadata.CheckCordon(settings, settings[metadata.CordonedDirs])
}

// dialAddr returns where this machine reaches the brokers.
func (c Config) dialAddr() netip.Addr {
	if c.Listen.IsUnspecified() {
		return loopback(0).Addr()
	}
	return c.Listen
}

// securityProtocol returns Kafka's name for how clients connect.
func (c Config) securityProtocol() string {
	protocol := "PLAINTEXT"
	if c.TLS != nil {
		protocol = "SSL"
	}
	if len(c.Users) > 0 {
		protocol = "SASL_" + protocol
	}
	return protocol
}

// settingsOf returns a fresh copy of one broker's static settings, or with
// zero of those that all share.
func (c Config) settingsOf(id int32) map[string]string {
	settings := map[string]string{"log.dirs": "/brokerlab/data"}
	if len(c.Racks) > 0 && id > 0 && id < FirstController {
		settings["broker.rack"] = c.Racks[int(id-1)%len(c.Racks)]
	}
	maps.Copy(settings, c.Settings)
	maps.Copy(settings, c.BrokerSettings[id])
	return settings
}
