package clientconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kroute/kroute/resolver"
)

const profileSuffix = ".properties"

// A Loader reads client properties. Its zero value knows PLAIN, SCRAM and OAUTHBEARER.
type Loader struct {
	// Mechanisms are further SASL mechanisms, such as those of the packages awsiam and kerberos.
	Mechanisms []Mechanism
	// Proxy is a SOCKS server, as socks5://HOST:PORT, through which the brokers and the token endpoint
	// are reached. It replaces the file's kroute.proxy.
	Proxy string
}

// Load is [Loader.Load] for the zero Loader.
func Load(path string) (resolver.Config, error) { return Loader{}.Load(path) }

// FromMap is [Loader.FromMap] for the zero Loader.
func FromMap(values map[string]string) (resolver.Config, error) { return Loader{}.FromMap(values) }

// LoadProfile is [Loader.LoadProfile] for the zero Loader.
func LoadProfile(name string) (resolver.Config, error) { return Loader{}.LoadProfile(name) }

// Load reads a properties file and the stores that it names. As in Java, a relative path in the file starts
// at the working directory. No file may be larger than 4 MiB.
func (l Loader) Load(path string) (resolver.Config, error) {
	data, err := readFile(path)
	if err != nil {
		return resolver.Config{}, err
	}
	p, err := parseClientProperties(path, data)
	if err != nil {
		return resolver.Config{}, err
	}
	return p.config(l)
}

// FromMap is [Loader.Load] for properties that a program already holds.
func (l Loader) FromMap(values map[string]string) (resolver.Config, error) {
	return newSettings("", 0, values).config(l)
}

// LoadProfile is [Loader.Load] for kroute/NAME.properties in the user's config directory.
func (l Loader) LoadProfile(name string) (resolver.Config, error) {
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
	return l.Load(path)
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

func profileDir() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "kroute"), err
}
