package clientconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	certificates, err := p.trustedIn(store, password.value)
	if err == nil && len(certificates) == 0 {
		err = errors.New("holds no certificate")
	}
	p.check(store, blamePassword(err, password))
	return poolOf(certificates)
}

func (p *settings) trustedIn(store setting, password string) ([]*x509.Certificate, error) {
	if info, err := os.Stat(store.value); err == nil && info.IsDir() {
		return trustedInDirectory(store.value)
	}
	data := p.content(store)
	switch kindOf(data) {
	case storeJKS:
		return trustedInJKS(data, password)
	case storePKCS12:
		return trustedInPKCS12(data, password)
	case storePEM:
		return certificatesInPEM(data)
	}
	return nil, errUnknownStore
}

// trustedInDirectory reads the files that OpenSSL would: those named by a hash, as in 5ed36f99.0. In a
// directory with none, it reads the files that are named as certificates.
func trustedInDirectory(dir string) ([]*x509.Certificate, error) {
	files := os.DirFS(dir)
	var names []string
	for _, pattern := range []string{strings.Repeat("[0-9a-f]", 8) + ".[0-9]*", "*.pem", "*.crt"} {
		matches, err := fs.Glob(files, pattern)
		if err != nil {
			return nil, err
		}
		names = append(names, matches...)
		if len(names) > 0 && !strings.HasPrefix(pattern, "*") {
			break
		}
	}
	var trusted []*x509.Certificate
	for _, name := range names {
		// Like OpenSSL, pass over a link that leads nowhere and a file that holds something else.
		data, _ := readFile(filepath.Join(dir, name))
		certificates, _ := certificatesInPEM(data)
		trusted = append(trusted, certificates...)
	}
	return trusted, nil
}

// identity returns the client's certificate, or nil if the file names none.
func (p *settings) identity() *tls.Certificate {
	store := p.get("ssl.keystore.location")
	storePassword := p.get("ssl.keystore.password")
	keyPassword := p.get("ssl.key.password")
	key := p.either(p.get("ssl.keystore.key", "ssl.key.pem"), p.get("ssl.key.location"))
	chain := p.either(p.get("ssl.keystore.certificate.chain", "ssl.certificate.pem"), p.get("ssl.certificate.location"))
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
	i := indexOfCertificate(signer, certificates)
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

// indexOfCertificate returns the position of the key's own certificate, or -1.
func indexOfCertificate(key crypto.Signer, certificates []*x509.Certificate) int {
	return slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(key.Public())
	})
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
