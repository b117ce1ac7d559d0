package clientconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const mechanismNames = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"

// mechanism builds the SASL mechanism that protocol asks for.
func (p *settings) mechanism(protocol setting) sasl.Mechanism {
	// These tune Java's background refresh, or are read by brokers or for Kerberos only.
	p.ignore("sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms",
		"sasl.enabled.mechanisms", "sasl.mechanism.inter.broker.protocol", "sasl.mechanism.controller.protocol", "sasl.kerberos.")

	var mechanism sasl.Mechanism
	var jaas *settings
	switch name := p.get("sasl.mechanism", "sasl.mechanisms"); strings.ToUpper(name.value) {
	case "PLAIN":
		jaas = p.jaasOptions("PlainLoginModule", "ScramLoginModule")
		user, password := p.credentials(name, jaas)
		mechanism = plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256", "SCRAM-SHA-512":
		jaas = p.jaasOptions("ScramLoginModule", "PlainLoginModule")
		auth := scram.Auth{IsToken: jaas.flag("tokenauth", false)}
		auth.User, auth.Pass = p.credentials(name, jaas)
		if mechanism = auth.AsSha512Mechanism(); strings.HasSuffix(name.value, "256") {
			mechanism = auth.AsSha256Mechanism()
		}
	case "OAUTHBEARER":
		jaas = p.jaasOptions("OAuthBearerLoginModule")
		mechanism = p.oauth(name, jaas)
	case "":
		p.failf(protocol, "needs sasl.mechanism to be %s; Java's default, GSSAPI, is not supported", mechanismNames)
		return nil
	default:
		p.failf(name, "is supported only as %s", mechanismNames)
		return nil
	}
	jaas.ignore("serviceName", "user_") // for Kerberos, and for brokers
	jaas.refuseUnread("is not supported as an option of sasl.jaas.config", "")
	p.err = cmp.Or(p.err, jaas.err)
	return mechanism
}

// jaasOptions returns the options of sasl.jaas.config, which must name one of
// these classes of Kafka's.
func (p *settings) jaasOptions(modules ...string) *settings {
	config := p.get("sasl.jaas.config")
	if !config.isSet() {
		return &settings{file: p.file}
	}
	entry, err := parseJAAS(config.value)
	p.check(config, err)
	// Shaded jars put a prefix before Kafka's package.
	class := entry.module[strings.LastIndex(entry.module, ".")+1:]
	if !strings.Contains(entry.module, "org.apache.kafka.common.security.") || !slices.Contains(modules, class) {
		p.failf(config, "for this sasl.mechanism, the only login module supported is Kafka's %s", modules[0])
	}
	return newSettings(p.file, config.line, entry.options)
}

func (p *settings) credentials(mechanism setting, jaas *settings) (user, password string) {
	p.ignore("sasl.oauthbearer.")
	user = p.agree(jaas.get("username"), p.get("sasl.username")).value
	password = p.agree(jaas.get("password"), p.get("sasl.password")).value
	if user == "" || password == "" {
		p.failf(mechanism, "needs a username and a password, in sasl.jaas.config or as sasl.username and sasl.password")
	}
	return user, password
}

// agree is either, for a file that serves both Java and librdkafka and so may
// say the same thing twice.
func (p *settings) agree(a, b setting) setting {
	if a.value == b.value {
		return a
	}
	return p.either(a, b)
}
