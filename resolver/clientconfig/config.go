package clientconfig

import (
	"slices"
	"strings"

	"github.com/kroute/kroute/resolver"
)

// config gives the settings their meaning.
func (p *settings) config(loader Loader) (resolver.Config, error) {
	p.refuseHiddenKeys()
	p.providers = p.declaredProviders()

	pin := p.get("kroute.cluster.id")
	if pin.present && !pin.isSet() {
		p.failf(pin, "is empty; give the cluster's id, or remove the line")
	}
	cfg := resolver.Config{
		Seeds:       p.servers("bootstrap.servers", "metadata.broker.list"),
		Controllers: p.servers("bootstrap.controllers"),
		ClientID:    p.get("client.id").value,
		ClusterID:   pin.value,
		ReadOnly:    p.flag("kroute.read.only", false),
		Dial:        p.proxy(loader.Proxy),
	}
	p.addSecurity(&cfg, loader.Mechanisms)

	// The first is read by brokers only. The call's deadline does the job of the second.
	p.ignore("security.inter.broker.protocol", "bootstrap.resolve.timeout.ms")
	p.refuseUnread("is not supported", guardedPrefixes()...)
	p.refuseNearMisses()
	if p.err != nil {
		return resolver.Config{}, p.err
	}
	return cfg, nil
}

// addSecurity sets up the layers that security.protocol names. As in Java, a layer that the protocol turns
// off may keep its keys.
func (p *settings) addSecurity(cfg *resolver.Config, extra []Mechanism) {
	protocol := p.get("security.protocol")
	name := strings.ToUpper(protocol.value)
	if !protocol.present {
		p.refuseUnread("has no effect, because security.protocol is not set", "ssl.", "sasl.")
	} else if !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, name) {
		p.failf(protocol, "must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}

	if strings.HasSuffix(name, "SSL") {
		cfg.TLS = p.tlsConfig()
		cfg.AcceptCommonName = true
	} else {
		p.ignore("ssl.", "enable.ssl.")
	}
	if strings.HasPrefix(name, "SASL_") {
		cfg.SASL = p.mechanism(protocol, extra, cfg.Dial)
	} else {
		p.ignore("sasl.", "enable.sasl.")
	}
}
