package admin

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// SameConfigValue reports whether two values are the same but for the ways in
// which Kafka respells one, such as "TRUE" as "true" or ".50" as "0.5". It also
// disregards the order of a list.
func SameConfigValue(a, b string) bool { return a == b || slices.Equal(listValues(a), listValues(b)) }

// IsSecretConfig knows the configs of Kafka's password type by their names, for
// when no broker has said so yet.
func IsSecretConfig(key string) bool {
	suffixes := []string{"password", "secret", "sasl.jaas.config", "ssl.keystore.key"}
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

// HideSecret returns a config that is safe to show. If the broker calls it
// sensitive, or its name says so, it has no value.
func HideSecret(config kadm.Config) kadm.Config {
	if config.Sensitive || IsSecretConfig(config.Key) {
		return kadm.Config{Key: config.Key, Source: config.Source, Sensitive: true}
	}
	return config
}
