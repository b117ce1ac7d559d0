package clientconfig

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

const (
	oidEncryptedData = "1.2.840.113549.1.7.6"
	oidJavaTrusted   = "2.16.840.1.113894.746875.1.1"
)

// trustedInPKCS12 returns what Java trusts in a store: the certificates that are marked as trusted, and the
// key's own. The issuers in a key's chain are not among them.
func trustedInPKCS12(data []byte, password string) ([]*x509.Certificate, error) {
	const advice = "export the certificates to trust with keytool -exportcert -rfc, and name that PEM file"
	trusted, err := pkcs12.DecodeTrustStore(data, password)
	if err == nil || errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return trusted, err
	}
	key, first, others, keyErr := pkcs12.DecodeChain(data, password)
	signer, ok := key.(crypto.Signer)
	if keyErr != nil || !ok {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	trusted, err = markedCertificates(data, password)
	if err != nil {
		return nil, fmt.Errorf("holds a private key, and %w; %s", err, advice)
	}
	all := append(others, first)
	if own := indexOfCertificate(signer, all); own >= 0 {
		trusted = append(trusted, all[own])
	}
	return trusted, nil
}

// These are the parts of a PKCS12 file, as in RFC 7292, that lead to the marks.
type (
	contentInfo struct {
		Type    asn1.ObjectIdentifier
		Content asn1.RawValue `asn1:"tag:0,explicit"`
	}
	safeBag struct {
		Type       asn1.ObjectIdentifier
		Value      asn1.RawValue  `asn1:"tag:0,explicit"`
		Attributes []bagAttribute `asn1:"set,optional"`
	}
	bagAttribute struct {
		Type asn1.ObjectIdentifier
	}
)

// markedCertificates reads Java's marks, which the library does not report for a store with a key. The library
// must have checked the store's password and its seal before.
func markedCertificates(data []byte, password string) ([]*x509.Certificate, error) {
	var file struct {
		Version int
		Safe    struct {
			Type    asn1.ObjectIdentifier
			Content []byte `asn1:"tag:0,explicit"`
		}
	}
	if _, err := asn1.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	var sections []contentInfo
	if _, err := asn1.Unmarshal(file.Safe.Content, &sections); err != nil {
		return nil, err
	}
	var der []byte
	for _, section := range sections {
		bags, err := section.bags(password)
		if err != nil {
			return nil, err
		}
		for _, bag := range bags {
			if !slices.ContainsFunc(bag.Attributes, bagAttribute.marksTrust) {
				continue
			}
			var certificate struct {
				Type asn1.ObjectIdentifier
				DER  []byte `asn1:"tag:0,explicit"`
			}
			if _, err := asn1.Unmarshal(bag.Value.Bytes, &certificate); err != nil {
				return nil, err
			}
			der = append(der, certificate.DER...)
		}
	}
	return x509.ParseCertificates(der)
}

func (a bagAttribute) marksTrust() bool { return a.Type.String() == oidJavaTrusted }

func (c contentInfo) bags(password string) ([]safeBag, error) {
	plain, err := c.plainContent(password)
	if err != nil {
		return nil, err
	}
	var bags []safeBag
	_, err = asn1.Unmarshal(plain, &bags)
	return bags, err
}

func (c contentInfo) plainContent(password string) ([]byte, error) {
	if c.Type.String() != oidEncryptedData {
		var plain []byte
		_, err := asn1.Unmarshal(c.Content.Bytes, &plain)
		return plain, err
	}
	var encrypted struct {
		Version int
		Info    struct {
			Type   asn1.ObjectIdentifier
			Scheme pkix.AlgorithmIdentifier
			Data   []byte `asn1:"tag:0"`
		}
	}
	if _, err := asn1.Unmarshal(c.Content.Bytes, &encrypted); err != nil {
		return nil, err
	}
	return decrypt(encrypted.Info.Scheme, encrypted.Info.Data, password)
}
