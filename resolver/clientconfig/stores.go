package clientconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

type storeKind int

const (
	storeUnknown storeKind = iota
	storeJKS
	storePKCS12
	storePEM
)

var errUnknownStore = errors.New("is not a JKS, PKCS12 or PEM store")

func kindOf(data []byte) storeKind {
	switch {
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return storeJKS
	case strings.Contains(decodeText(data), "-----BEGIN "):
		return storePEM
	case bytes.HasPrefix(data, []byte{0x30}): // an ASN.1 sequence
		return storePKCS12
	}
	return storeUnknown
}

// roots returns the trusted certificates, or nil for the system's.
func (p *settings) roots() *x509.CertPool {
	java := p.either(p.get("ssl.truststore.location"), p.get("ssl.truststore.certificates"))
	rdkafka := p.either(p.get("ssl.ca.location"), p.get("ssl.ca.pem"))
	if rdkafka.value == "probe" {
		rdkafka = setting{}
	}
	password := p.get("ssl.truststore.password")
	if store := p.agree(java, rdkafka); store.isSet() {
		return p.trust(store, password)
	}
	return nil
}

func (p *settings) trust(store, password setting) *x509.CertPool {
	var certificates []*x509.Certificate
	err := errUnknownStore
	switch data := p.content(store); kindOf(data) {
	case storeJKS:
		certificates, err = trustedInJKS(data, password.value)
	case storePKCS12:
		certificates, err = trustedInPKCS12(data, password.value)
	case storePEM:
		certificates, err = certificatesInPEM(data)
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("holds no certificate")
	}
	p.check(store, blamePassword(err, password))
	return poolOf(certificates)
}

// trustedInPKCS12 refuses a store with a key. Java trusts only the certificates that such a store
// marks, and the key's own; the library reads no marks beside a key.
func trustedInPKCS12(data []byte, password string) ([]*x509.Certificate, error) {
	certificates, err := pkcs12.DecodeTrustStore(data, password)
	if err == nil || errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return certificates, err
	}
	if _, _, _, keyErr := pkcs12.DecodeChain(data, password); keyErr == nil {
		err = errors.New("holds a private key")
	}
	return nil, fmt.Errorf("%w; a PKCS12 trust store must hold trusted certificates and no key, "+
		"so export them with keytool -exportcert -rfc and name that PEM file", err)
}

// identity returns the client's certificate, or nil if the file names none.
func (p *settings) identity() *tls.Certificate {
	var (
		store         = p.get("ssl.keystore.location")
		storePassword = p.get("ssl.keystore.password")
		keyPassword   = p.get("ssl.key.password")
		key           = p.either(p.get("ssl.keystore.key", "ssl.key.pem"), p.get("ssl.key.location"))
		chain         = p.either(p.get("ssl.keystore.certificate.chain", "ssl.certificate.pem"), p.get("ssl.certificate.location"))
	)
	switch {
	case key.isSet() && !chain.isSet():
		p.failf(key, "needs its certificate, in ssl.keystore.certificate.chain or ssl.certificate.location")
	case chain.isSet() && !key.isSet():
		p.failf(chain, "needs its key, in ssl.keystore.key or ssl.key.location")
	case key.isSet():
		p.either(store, key)
		certificates, err := certificatesInPEM(p.content(chain))
		p.check(chain, err)
		private, err := keyInPEM(p.content(key), keyPassword.value)
		p.check(key, blamePassword(err, keyPassword))
		return p.pair(key, private, certificates)
	case store.isSet():
		private, certificates, err := openKeyStore(p.content(store), storePassword, keyPassword)
		p.check(store, err)
		return p.pair(store, private, certificates)
	}
	return nil
}

func openKeyStore(data []byte, storePassword, keyPassword setting) (crypto.PrivateKey, []*x509.Certificate, error) {
	switch kindOf(data) {
	case storeJKS:
		return keyInJKS(data, storePassword, keyPassword)
	case storePKCS12:
		key, first, others, err := pkcs12.DecodeChain(data, storePassword.value)
		return key, append([]*x509.Certificate{first}, others...), blamePassword(err, storePassword)
	case storePEM:
		key, keyErr := keyInPEM(data, keyPassword.value)
		certificates, err := certificatesInPEM(data)
		return key, certificates, cmp.Or(blamePassword(keyErr, keyPassword), err)
	}
	return nil, nil, errUnknownStore
}

// pair finds the key's certificate and its issuers. A store may hold them in
// any order, among certificates that it merely trusts.
func (p *settings) pair(source setting, key crypto.PrivateKey, certificates []*x509.Certificate) *tls.Certificate {
	signer, ok := key.(crypto.Signer)
	if p.err != nil || !ok {
		p.failf(source, "holds a key that cannot sign")
		return nil
	}
	i := slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if i < 0 {
		p.failf(source, "the key matches none of the certificates")
		return nil
	}
	identity := &tls.Certificate{PrivateKey: key, Leaf: certificates[i]}
	for i >= 0 {
		current := certificates[i]
		identity.Certificate = append(identity.Certificate, current.Raw)
		certificates = slices.Delete(certificates, i, i+1)
		i = slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubject, current.RawIssuer) && !c.Equal(current)
		})
	}
	return identity
}

var errPassword = errors.New("wrong password")

// blamePassword names the key to correct, if err is about a password.
func blamePassword(err error, password setting) error {
	switch {
	case !errors.Is(err, errPassword) && !errors.Is(err, pkcs12.ErrIncorrectPassword):
		return err
	case password.isSet():
		return fmt.Errorf("%s is wrong, or the store is damaged", password.key)
	}
	return fmt.Errorf("is encrypted, and needs %s", cmp.Or(password.key, "to be plain PEM"))
}

func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	if body := len(data) - sha1.Size; password == "" && body > 0 {
		// Given no password, Java reads the store without checking its seal.
		// The library always checks, so seal the store anew for no password.
		seal := sha1.Sum(append([]byte("Mighty Aphrodite"), data[:body]...))
		data = slices.Concat(data[:body], seal[:])
	}
	store := keystore.New(keystore.WithOrderedAliases())
	switch {
	case store.Load(bytes.NewReader(data), []byte(password)) == nil:
		return store, nil
	case password == "":
		return store, errors.New("is damaged or cut short")
	}
	return store, errPassword
}

// trustedInJKS returns what Java trusts in a store: its certificate entries,
// and the first certificate of each key.
func trustedInJKS(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var trusted []keystore.Certificate
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = append(trusted, chain[0])
		}
	}
	return parseJKSCertificates(trusted)
}

func keyInJKS(data []byte, storePassword, keyPassword setting) (crypto.PrivateKey, []*x509.Certificate, error) {
	store, err := openJKS(data, storePassword.value)
	if err != nil {
		return nil, nil, blamePassword(err, storePassword)
	}
	aliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if len(aliases) != 1 {
		return nil, nil, fmt.Errorf("holds %d private keys, and must hold one", len(aliases))
	}
	entry, err := store.GetPrivateKeyEntry(aliases[0], []byte(cmp.Or(keyPassword.value, storePassword.value)))
	if err != nil {
		return nil, nil, blamePassword(errPassword, keyPassword)
	}
	key, keyErr := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	chain, err := parseJKSCertificates(entry.CertificateChain)
	return key, chain, cmp.Or(keyErr, err)
}

func parseJKSCertificates(stored []keystore.Certificate) ([]*x509.Certificate, error) {
	var der []byte
	for _, c := range stored {
		der = append(der, c.Content...)
	}
	return x509.ParseCertificates(der)
}
