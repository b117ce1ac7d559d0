// Package commonname verifies a certificate that names its host only in its subject's common name. Java and
// OpenSSL accept such a certificate, which keytool makes by default, and Go does not.
package commonname

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"time"
)

// Accept changes the settings of one connection, whose ServerName must be set. It takes over Go's checks of the
// chain and the name, since Go has no way to relax only one of them.
func Accept(settings *tls.Config) {
	if settings.InsecureSkipVerify {
		return
	}
	// The caller's own checks follow, with the chains that Go would have given them.
	checkChains, next := settings.VerifyPeerCertificate, settings.VerifyConnection
	settings.InsecureSkipVerify = true
	settings.VerifyPeerCertificate = nil
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		chains, err := verify(settings, state.PeerCertificates)
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		if checkChains != nil {
			var raw [][]byte
			for _, certificate := range state.PeerCertificates {
				raw = append(raw, certificate.Raw)
			}
			err = checkChains(raw, chains)
		}
		if err != nil || next == nil {
			return err
		}
		state.VerifiedChains = chains
		return next(state)
	}
}

func verify(settings *tls.Config, presented []*x509.Certificate) ([][]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: settings.RootCAs, Intermediates: x509.NewCertPool(), CurrentTime: time.Now()}
	if settings.Time != nil {
		options.CurrentTime = settings.Time()
	}
	for _, issuer := range presented[1:] {
		options.Intermediates.AddCert(issuer)
	}
	leaf := presented[0]
	chains, err := leaf.Verify(options)
	if err != nil {
		return nil, err
	}
	// Go holds only a certificate's list of names to its issuers' limits, so a common name would escape them.
	named := *leaf
	if len(leaf.DNSNames) == 0 && !slices.ContainsFunc(slices.Concat(chains...), limitsNames) {
		named.DNSNames = []string{leaf.Subject.CommonName}
	}
	return chains, named.VerifyHostname(settings.ServerName)
}

func limitsNames(issuer *x509.Certificate) bool {
	return len(issuer.PermittedDNSDomains) > 0 || len(issuer.ExcludedDNSDomains) > 0
}
