package clientconfig

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
)

// builtInMechanisms are those that need no large library. Java takes a name and a password from either module.
func builtInMechanisms() []Mechanism {
	scramModules := []string{scramModule, plainModule}
	return []Mechanism{
		{Name: "PLAIN", Modules: []string{plainModule, scramModule}, New: newPlain},
		{Name: "SCRAM-SHA-256", Modules: scramModules, New: newSCRAM(scram.Auth.AsSha256Mechanism)},
		{Name: "SCRAM-SHA-512", Modules: scramModules, New: newSCRAM(scram.Auth.AsSha512Mechanism)},
		{Name: "OAUTHBEARER", Modules: []string{oauthPackage + "OAuthBearerLoginModule"}, New: newOAuth},
	}
}

// mechanism builds the SASL mechanism that protocol asks for.
func (p *settings) mechanism(protocol setting, extra []Mechanism, dial dialFunc) sasl.Mechanism {
	// These tune the background refresh of other clients, or are read by brokers only. The mechanism that
	// needs a sasl.kerberos key reads it all the same.
	p.ignore("sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms",
		"sasl.enabled.mechanisms", "sasl.mechanism.inter.broker.protocol", "sasl.mechanism.controller.protocol",
		"sasl.kerberos.")

	name := p.get("sasl.mechanism", "sasl.mechanisms")
	if !name.isSet() {
		name = setting{key: "sasl.mechanism, which is GSSAPI when not given", value: "GSSAPI", line: protocol.line}
	}
	chosen, ok := p.findMechanism(name, slices.Concat(extra, builtInMechanisms()))
	if !ok {
		return nil
	}

	login := &Login{properties: p, options: p.jaasOptions(chosen), dial: dial}
	mechanism, err := chosen.New(login)
	login.IgnoreOptions("serviceName", "user_") // The first is for Kerberos, and the second for brokers.
	p.err = cmp.Or(p.err, login.options.err)
	p.check(name, err)
	login.options.refuseUnread("is not supported as an option of the login module", "")
	p.err = cmp.Or(p.err, login.options.err)
	return mechanism
}

func (p *settings) findMechanism(name setting, known []Mechanism) (Mechanism, bool) {
	wanted := strings.ToUpper(name.value)
	var names []string
	for _, mechanism := range known {
		if mechanism.Name == wanted {
			return mechanism, true
		}
		names = append(names, mechanism.Name)
	}
	packages := map[string]string{"GSSAPI": "kerberos", "AWS_MSK_IAM": "awsiam"}
	if needed, ok := packages[wanted]; ok {
		p.failf(name, "needs %s.Mechanism() in this program's clientconfig.Loader", needed)
	} else {
		p.failf(name, "is supported only as %s", strings.Join(names, ", "))
	}
	return Mechanism{}, false
}

func newPlain(login *Login) (sasl.Mechanism, error) {
	user, password, err := login.credentials()
	return plain.Auth{User: user, Pass: password}.AsMechanism(), err
}

func newSCRAM(withHash func(scram.Auth) sasl.Mechanism) func(*Login) (sasl.Mechanism, error) {
	return func(login *Login) (sasl.Mechanism, error) {
		user, password, err := login.credentials()
		return withHash(scram.Auth{User: user, Pass: password, IsToken: login.Flag("tokenauth", false)}), err
	}
}

func (l *Login) credentials() (user, password string, err error) {
	l.properties.ignore("sasl.oauthbearer.")
	user = l.optionOrProperty("username", "sasl.username")
	password = l.optionOrProperty("password", "sasl.password")
	if user == "" || password == "" {
		return "", "", errors.New("needs a username and a password: in sasl.jaas.config, " +
			"in a JAAS file that KAFKA_OPTS names, or as sasl.username and sasl.password")
	}
	return user, password, nil
}

// optionOrProperty returns a value that may stand in the JAAS entry or under one of these keys.
func (l *Login) optionOrProperty(option string, keys ...string) string {
	return l.properties.agree(l.options.get(option), l.properties.get(keys...)).value
}
