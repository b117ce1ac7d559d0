package clientconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A provider is one of Kafka's config providers. It gives the value of ${NAME:KEY} or ${NAME:PATH:KEY}.
type provider func(path, key string) (string, error)

// providers are the providers of a file, by the names that the file gives them.
type providers map[string]provider

// providerVariable matches what Kafka's ConfigTransformer matches: a name, an optional path and a key.
var providerVariable = regexp.MustCompile(`\$\{([^}]*?):(?:([^}]*?):)?([^}]*?)\}`)

// declaredProviders reads config.providers and the keys below it.
func (p *settings) declaredProviders() providers {
	declared := providers{}
	list := p.get("config.providers")
	for _, name := range splitList(list.value) {
		prefix := "config.providers." + name + "."
		class := p.get(prefix + "class")
		switch simpleClassName(class.value) {
		case "EnvVarConfigProvider":
			declared[name] = p.envProvider(p.get(prefix + "param.allowlist.pattern"))
		case "FileConfigProvider":
			declared[name] = withinPaths(p.get(prefix+"param.allowed.paths"), readProperty)
		case "DirectoryConfigProvider":
			declared[name] = withinPaths(p.get(prefix+"param.allowed.paths"), readDirectoryEntry)
		case "":
			p.failf(list, "needs %s", class.key)
		default:
			// Another provider does no harm while only other programs' keys use it.
			p.ignore(prefix)
			declared[name] = func(_, _ string) (string, error) {
				return "", fmt.Errorf("%s is supported only as Kafka's EnvVarConfigProvider, "+
					"FileConfigProvider or DirectoryConfigProvider", class.key)
			}
		}
	}
	return declared
}

func simpleClassName(class string) string {
	return class[strings.LastIndex(class, ".")+1:]
}

// expand replaces the variables in the value of s. What a provider gives is not searched for variables again.
func (declared providers) expand(s setting) (string, error) {
	var firstErr error
	expanded := providerVariable.ReplaceAllStringFunc(s.value, func(variable string) string {
		value, err := declared.lookUp(variable)
		// Under most keys an empty value means none, so a variable that is empty by accident would drop a check.
		if err == nil && value == "" && !strings.HasSuffix(s.key, ".password") {
			err = fmt.Errorf("%s is empty", variable)
		}
		if firstErr == nil {
			firstErr = err
		}
		return value
	})
	return strings.TrimSpace(expanded), firstErr
}

func (declared providers) lookUp(variable string) (string, error) {
	parts := providerVariable.FindStringSubmatch(variable)
	name, path, key := parts[1], parts[2], parts[3]
	if provide, ok := declared[name]; ok {
		return provide(path, key)
	}
	if slices.Contains([]string{"env", "file", "dir", "directory"}, name) {
		return "", fmt.Errorf("uses the provider %s, which config.providers does not list", name)
	}
	// As in Java, other text of this shape is no variable. It may be part of a password.
	return variable, nil
}

func (p *settings) envProvider(allowlist setting) provider {
	allowed, err := regexp.Compile("^(?:" + allowlist.value + ")$")
	p.check(allowlist, err)
	return func(path, name string) (string, error) {
		if path != "" {
			return "", errors.New("a variable of the environment takes no path and no default")
		}
		if allowlist.isSet() && (allowed == nil || !allowed.MatchString(name)) {
			return "", fmt.Errorf("%s leaves out the environment variable %s", allowlist.key, name)
		}
		value, ok := os.LookupEnv(name)
		if !ok {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		return value, nil
	}
}

// withinPaths limits a provider to the directories and files in allowed, if that is set.
func withinPaths(allowed setting, provide provider) provider {
	return func(path, key string) (string, error) {
		// On Windows the pattern takes the colon of a drive for the end of the path.
		if rest, last, ok := strings.Cut(key, ":"); ok && filepath.VolumeName(path+":") != "" {
			path, key = path+":"+rest, last
		}
		if path == "" {
			return "", errors.New("this provider's variables are ${NAME:PATH:KEY}")
		}
		contains := func(root string) bool {
			relative, err := filepath.Rel(strings.TrimSpace(root), path)
			return err == nil && filepath.IsLocal(relative)
		}
		if allowed.isSet() && !slices.ContainsFunc(strings.Split(allowed.value, ","), contains) {
			return "", fmt.Errorf("%s leaves out %s", allowed.key, path)
		}
		return provide(path, key)
	}
}

// readProperty returns the last value of key in a properties file, as Java does.
func readProperty(path, key string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	entries, err := ParseProperties(path, data)
	if err != nil {
		return "", err
	}
	for _, entry := range slices.Backward(entries) {
		if entry.Key == key {
			return entry.Value, nil
		}
	}
	return "", fmt.Errorf("%s has no key %s", path, key)
}

func readDirectoryEntry(dir, name string) (string, error) {
	if name != filepath.Base(name) {
		return "", fmt.Errorf("%s is not the name of a file in %s", name, dir)
	}
	return readSecret(filepath.Join(dir, name))
}
