package clientconfig

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
)

func (p *settings) tlsConfig() *tls.Config {
	p.ignore("ssl.client.auth", "ssl.principal.mapping.rules") // read by brokers only
	p.oneOf("ssl.keymanager.algorithm", "SunX509", "PKIX", "NewSunX509")
	p.oneOf("ssl.trustmanager.algorithm", "PKIX", "SunX509", "SunPKIX", "X509")
	// A store's content shows its type, as it does to Java for JKS and PKCS12.
	p.oneOf("ssl.keystore.type", "JKS", "PKCS12", "PEM")
	p.oneOf("ssl.truststore.type", "JKS", "PKCS12", "PEM")
	p.oneOf("ssl.protocol", "TLSv1.3", "TLSv1.2", "TLS")

	cfg := &tls.Config{RootCAs: p.roots()}
	if identity := p.identity(); identity != nil {
		// Offer it always, so that a broker that does not trust it says so.
		cfg.Certificates = []tls.Certificate{*identity}
		cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return identity, nil
		}
	}
	p.limitVersions(cfg)
	suites := p.limitSuites(cfg)

	verifyChain := p.flag("enable.ssl.certificate.verification", true)
	verifyName := p.verifiesName("ssl.endpoint.identification.algorithm")
	cfg.InsecureSkipVerify = !verifyChain || !verifyName
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		// Go does not let the suites of TLS 1.3 be chosen, so check the outcome.
		if suites != nil && !slices.Contains(suites, state.CipherSuite) {
			chosen := tls.CipherSuiteName(state.CipherSuite)
			return fmt.Errorf("tls: the server chose %s, which ssl.cipher.suites leaves out", chosen)
		}
		if verifyChain && !verifyName {
			return verifyWithoutName(state.PeerCertificates, cfg.RootCAs)
		}
		return nil
	}
	return cfg
}

// verifiesName is false if the key is there but empty (Java), or "none" (librdkafka).
func (p *settings) verifiesName(key string) bool {
	s := p.get(key)
	if s.present && (s.value == "" || strings.EqualFold(s.value, "none")) {
		return false
	}
	if s.present && !strings.EqualFold(s.value, "https") {
		p.failf(s, "must be https, or empty to skip the check of the host name")
	}
	return true
}

func verifyWithoutName(chain []*x509.Certificate, roots *x509.CertPool) error {
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}

func (p *settings) limitVersions(cfg *tls.Config) {
	cfg.MinVersion, cfg.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	enabled := p.get("ssl.enabled.protocols")
	if !enabled.isSet() {
		return
	}
	if !slices.Contains(splitList(enabled.value), "TLSv1.2") {
		cfg.MinVersion = tls.VersionTLS13
	}
	if !slices.Contains(splitList(enabled.value), "TLSv1.3") {
		cfg.MaxVersion = tls.VersionTLS12
	}
	if cfg.MinVersion > cfg.MaxVersion {
		p.failf(enabled, "must include TLSv1.2 or TLSv1.3")
	}
}

// limitSuites returns the allowed cipher suites, or nil for any.
func (p *settings) limitSuites(cfg *tls.Config) []uint16 {
	listed := p.get("ssl.cipher.suites")
	if !listed.isSet() {
		return nil
	}
	var versions []uint16
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(splitList(listed.value), suite.Name) {
			cfg.CipherSuites = append(cfg.CipherSuites, suite.ID)
			versions = append(versions, slices.Max(suite.SupportedVersions))
		}
	}
	if len(versions) > 0 {
		cfg.MinVersion = max(cfg.MinVersion, slices.Min(versions))
		cfg.MaxVersion = min(cfg.MaxVersion, slices.Max(versions))
	}
	if len(versions) == 0 || cfg.MinVersion > cfg.MaxVersion {
		p.failf(listed, "lists no suite that is supported for the enabled protocols; "+
			"use IANA names, such as TLS_AES_128_GCM_SHA256")
	}
	return cfg.CipherSuites
}
