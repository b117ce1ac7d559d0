package clientconfig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kroute/kroute/resolver"
)

// Load reads a properties file and the stores that it names. As in Java, a
// relative path in the file starts at the working directory. No file may be
// larger than 4 MiB.
func Load(path string) (resolver.Config, error) {
	data, err := readFile(path)
	if err != nil {
		return resolver.Config{}, err
	}
	p, err := parseProperties(path, data)
	if err != nil {
		return resolver.Config{}, err
	}
	return p.config()
}

// FromMap is [Load] for properties that a program already holds.
func FromMap(values map[string]string) (resolver.Config, error) {
	return newSettings("", 0, values).config()
}

// LoadProfile is [Load] for kroute/NAME.properties in the user's config directory.
func LoadProfile(name string) (resolver.Config, error) {
	dir, err := profileDir()
	if err != nil {
		return resolver.Config{}, err
	}
	if name == "" || strings.ContainsAny(name, `/\`) {
		return resolver.Config{}, fmt.Errorf("profile %q: a profile is a name, not a path", name)
	}
	path := filepath.Join(dir, name+profileSuffix)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return resolver.Config{}, fmt.Errorf("no profile %q: create %s", name, path)
	}
	return Load(path)
}

// Profiles returns the sorted names that [LoadProfile] accepts.
func Profiles() ([]string, error) {
	dir, err := profileDir()
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), profileSuffix); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

const profileSuffix = ".properties"

func profileDir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "kroute"), err
}

// ParseServers reads a list of addresses as bootstrap.servers spells it:
// HOST:PORT, separated by commas. Like Java, it drops a listener's name, as in
// SSL://HOST:PORT; that does not choose the security protocol.
func ParseServers(list string) ([]string, error) {
	var servers []string
	for _, server := range splitList(list) {
		if strings.Contains(server, "@") {
			return nil, errors.New("an address is HOST:PORT, and cannot hold a user or a password")
		}
		if _, address, ok := strings.Cut(server, "://"); ok {
			server = address
		}
		host, port, _ := net.SplitHostPort(server)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsAny(host, `/;"'`) {
			return nil, fmt.Errorf("%q is not HOST:PORT, such as localhost:9092 or [::1]:9092", server)
		}
		servers = append(servers, server)
	}
	if len(servers) == 0 {
		return nil, errors.New("no address is given")
	}
	return servers, nil
}

func (p *settings) config() (resolver.Config, error) {
	p.refuseHiddenKeys()
	pin := p.get("kroute.cluster.id")
	if pin.present && !pin.isSet() {
		p.failf(pin, "is empty; give the cluster's id, or remove the line")
	}
	cfg := resolver.Config{
		ClientID:  p.get("client.id").value,
		ClusterID: pin.value,
		ReadOnly:  p.flag("kroute.read.only", false),
	}
	if servers := p.get("bootstrap.servers", "metadata.broker.list"); servers.isSet() {
		var err error
		cfg.Seeds, err = ParseServers(servers.value)
		p.check(servers, err)
	}

	protocol := p.get("security.protocol")
	name := strings.ToUpper(protocol.value)
	switch {
	case slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, name):
	case !protocol.present:
		p.refuseUnread("has no effect, because security.protocol is not set", "ssl.", "sasl.")
	default:
		p.failf(protocol, "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	// As in Java, a layer that the protocol turns off may keep its keys.
	if strings.HasSuffix(name, "SSL") {
		cfg.TLS = p.tlsConfig()
	} else {
		p.ignore("ssl.", "enable.ssl.")
	}
	if strings.HasPrefix(name, "SASL_") {
		cfg.SASL = p.mechanism(protocol)
	} else {
		p.ignore("sasl.", "enable.sasl.")
	}
	p.ignore("security.inter.broker.protocol")
	p.refuseUnread("is not supported", guardedPrefixes()...)
	p.refuseNearMisses()
	if p.err != nil {
		return resolver.Config{}, p.err
	}
	return cfg, nil
}
