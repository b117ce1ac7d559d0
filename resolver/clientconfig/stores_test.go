package clientconfig

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type party struct {
	key  *ecdsa.PrivateKey
	cert *x509.Certificate
}

// issue makes a certificate that is its own issuer if by is nil.
func issue(name string, by *party) *party {
	p := &party{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour),
		IsCA: strings.HasSuffix(name, "ca"), BasicConstraintsValid: true,
	}}
	by = cmp.Or(by, p)
	der := must(x509.CreateCertificate(rand.Reader, p.cert, by.cert, &p.key.PublicKey, by.key))
	p.cert = must(x509.ParseCertificate(der))
	return p
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (p *party) pem() string { return asPEM("CERTIFICATE", p.cert.Raw) }

func (p *party) stored() keystore.Certificate {
	return keystore.Certificate{Type: "X509", Content: p.cert.Raw}
}

func asJKS(fill func(keystore.KeyStore) error) []byte {
	store := keystore.New()
	var b bytes.Buffer
	return must(&b, cmp.Or(fill(store), store.Store(&b, []byte("store-secret")))).Bytes()
}

// tripleDESKey lifts the encrypted key out of a PKCS12 file, which uses the same scheme.
func tripleDESKey(p *party, password string) []byte {
	file := must(pkcs12.LegacyDES.Encode(p.key, p.cert, nil, password))
	_, rest, _ := bytes.Cut(file, must(asn1.Marshal(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2})))
	var bag asn1.RawValue
	must(asn1.Unmarshal(rest, &bag))
	return bag.Bytes
}

// cutKey is an AES-encrypted key that has lost half a block.
func cutKey(p *party, password string) []byte {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	must(asn1.Unmarshal(must(pkcs8.MarshalPrivateKey(p.key, []byte(password), nil)), &info))
	info.Data = info.Data[8:]
	return must(asn1.Marshal(info))
}

// serveTLS starts a server that is called "broker" and needs a client certificate from ca.
func serveTLS(t *testing.T, ca *party) string {
	broker := issue("broker", ca)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{broker.cert.Raw}, PrivateKey: broker.key}},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: poolOf([]*x509.Certificate{ca.cert}),
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func connectTLS(t *testing.T, url, name, properties string) error {
	cfg, err := Load(writeFile(t, "security.protocol=SSL\n"+properties))
	if err != nil {
		return err
	}
	cfg.TLS.ServerName = name
	client := http.Client{Transport: &http.Transport{TLSClientConfig: cfg.TLS, DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// stores are one client's key and one CA, in every format, as lines of a properties file.
type stores struct {
	t                  *testing.T
	ca, middle, client *party
	url                string

	keyJKS, trustJKS, keyP12, trustP12 string // These are paths.
	chain, encryptedKey                string // These are PEM.
	trust, identity, stranger          string // These are lines.
}

const (
	nameless      = "ssl.endpoint.identification.algorithm=\n"
	keyPassword   = "ssl.key.password=key-secret\n"
	storePassword = "ssl.keystore.password=store-secret\n"
	trustPassword = "ssl.truststore.password=store-secret\n"
)

func line(key, value string) string {
	return key + "=" + strings.ReplaceAll(strings.TrimSpace(value), "\n", " \\\n  ") + "\n"
}

func keyStore(path string) string   { return line("ssl.keystore.location", path) }
func trustStore(path string) string { return line("ssl.truststore.location", path) }

func (p *party) pkcs8() []byte { return must(x509.MarshalPKCS8PrivateKey(p.key)) }

func newStores(t *testing.T) *stores {
	s := &stores{t: t, ca: issue("ca", nil)}
	s.middle = issue("middle-ca", s.ca)
	s.client = issue("client", s.middle)
	s.url = serveTLS(t, s.ca)
	s.chain = s.client.pem() + s.middle.pem()
	encrypted := must(pkcs8.MarshalPrivateKey(s.client.key, []byte("key-secret"), nil))
	s.encryptedKey = asPEM("ENCRYPTED PRIVATE KEY", encrypted)
	s.keyJKS = writeFile(t, asJKS(func(store keystore.KeyStore) error {
		chain := []keystore.Certificate{s.client.stored(), s.middle.stored(), s.ca.stored()}
		entry := keystore.PrivateKeyEntry{PrivateKey: s.client.pkcs8(), CertificateChain: chain}
		return store.SetPrivateKeyEntry("me", entry, []byte("key-secret"))
	}))
	s.trustJKS = writeFile(t, asJKS(func(store keystore.KeyStore) error {
		return store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: s.ca.stored()})
	}))
	// The first certificate is not the key's own, as when keytool imported the CA first.
	others := []*x509.Certificate{s.middle.cert, s.client.cert}
	s.keyP12 = writeFile(t, must(pkcs12.Modern.Encode(s.client.key, s.ca.cert, others, "store-secret")))
	s.trustP12 = writeFile(t, must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{s.ca.cert}, "store-secret")))
	s.trust = line("ssl.ca.location", writeFile(t, s.ca.pem()))
	s.identity = keyStore(s.keyP12) + storePassword
	s.stranger = s.identity + line("ssl.truststore.certificates", issue("other-ca", nil).pem())
	return s
}

// pemFiles gives librdkafka's lines for this key.
func (s *stores) pemFiles(key string) string {
	return s.trust + line("ssl.certificate.location", writeFile(s.t, s.chain)) +
		line("ssl.key.location", writeFile(s.t, key))
}

func (s *stores) traditionalKey() string {
	der := must(x509.MarshalECPrivateKey(s.client.key))
	//nolint:staticcheck // This is the format under test.
	block := must(x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", der, []byte("key-secret"), x509.PEMCipherAES256))
	return string(pem.EncodeToMemory(block))
}

// caDirectory gives the lines for a directory with these files.
func (s *stores) caDirectory(files map[string]string) string {
	dir := s.t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			s.t.Fatal(err)
		}
	}
	return s.identity + line("ssl.ca.location", dir)
}

func TestStoresThatWork(t *testing.T) {
	s := newStores(t)
	savedOnWindows := "\ufeff" + strings.ReplaceAll(s.chain+s.encryptedKey, "\n", "\r\n")
	tripleDES := asPEM("ENCRYPTED PRIVATE KEY", tripleDESKey(s.client, "key-secret"))
	for _, c := range []struct{ name, host, properties string }{
		{"JKS key", "broker", s.trust + keyStore(s.keyJKS) + storePassword + keyPassword},
		{"JKS trust", "broker", s.identity + trustStore(s.trustJKS) + trustPassword},
		{"JKS trust with no password", "broker", s.identity + trustStore(s.trustJKS)},
		{"PKCS12 called JKS", "broker", s.identity + trustStore(s.trustP12) + trustPassword +
			"ssl.truststore.type=JKS"},
		{"PEM store", "broker", s.trust + keyStore(writeFile(t, savedOnWindows)) + keyPassword +
			"ssl.keystore.type=PEM"},
		{"inline PEM", "broker", line("ssl.truststore.certificates", s.ca.pem()) +
			line("ssl.keystore.key", asPEM("PRIVATE KEY", s.client.pkcs8())) +
			line("ssl.keystore.certificate.chain", s.chain)},
		{"librdkafka's inline PEM", "broker", s.identity + line("ssl.ca.pem", s.ca.pem())},
		{"EC key", "broker", s.pemFiles(asPEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(s.client.key))))},
		{"3DES key", "broker", s.pemFiles(tripleDES) + keyPassword},
		{"traditionally encrypted key", "broker", s.pemFiles(s.traditionalKey()) + keyPassword},
		{"hashed directory", "broker", s.caDirectory(map[string]string{"5ed36f99.0": s.ca.pem(), "0badf00d.0": "x"})},
		{"plain directory", "broker", s.caDirectory(map[string]string{"ca.crt": s.ca.pem(), "key.pem": tripleDES})},
		{"TLS 1.2 suite", "broker", s.trust + s.identity + "ssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"},
		{"name not checked", "other", s.trust + s.identity + nameless},
		{"nothing checked", "other", s.stranger + "enable.ssl.certificate.verification=false"},
	} {
		if err := connectTLS(t, s.url, c.host, c.properties); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestStoresThatFail(t *testing.T) {
	s := newStores(t)
	cutShort := asPEM("ENCRYPTED PRIVATE KEY", cutKey(s.client, "key-secret"))
	unhashed := map[string]string{"5ed36f99.0": issue("other-ca", nil).pem(), "ca.pem": s.ca.pem()}
	for _, c := range []struct{ name, want, properties string }{
		{"wrong CA", "unknown authority", s.stranger},
		{"wrong CA, name not checked", "unknown authority", s.stranger + nameless},
		{"suite left out", "suites leaves out", s.trust + s.identity + "ssl.cipher.suites=TLS_AES_256_GCM_SHA384"},
		{"a PKCS12 key's chain is not trusted", "unknown authority", s.identity + trustStore(s.keyP12) + trustPassword},
		{"a JKS key's chain is not trusted", "unknown authority", s.identity + trustStore(s.keyJKS)},
		{"a file that OpenSSL would skip is not trusted", "unknown authority", s.caDirectory(unhashed)},
		{"empty directory", "holds no certificate", s.caDirectory(nil)},
		{"JKS cut short", "is damaged", trustStore(writeFile(t, must(os.ReadFile(s.trustJKS))[:100]))},
		{"AES key cut short", "is damaged", s.pemFiles(cutShort) + keyPassword},
		{"JKS password", "truststore.password is wrong", trustStore(s.trustJKS) + "ssl.truststore.password=bad-secret"},
		{"JKS key password", "needs ssl.key.password", keyStore(s.keyJKS) + storePassword},
		{"PKCS12 password", "keystore.password is wrong", keyStore(s.keyP12) + "ssl.keystore.password=bad-secret"},
		{"PEM password", "ssl.key.password is wrong", s.pemFiles(s.encryptedKey) + "ssl.key.password=bad-secret"},
		{"traditional password", "password is wrong", s.pemFiles(s.traditionalKey()) + "ssl.key.password=bad-secret"},
		{"stores swapped", "holds 0 private keys", keyStore(s.trustJKS)},
		{"another's key", "matches none", s.pemFiles(asPEM("PRIVATE KEY", s.ca.pkcs8()))},
	} {
		err := connectTLS(t, s.url, "broker", c.properties)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "-secret") {
			t.Errorf("%s gives %v, want %q", c.name, err, c.want)
		}
	}
	err := connectTLS(t, s.url, "other", s.trust+s.identity)
	if err == nil || !strings.Contains(err.Error(), "valid for broker, not other") {
		t.Errorf("a wrong name gives %v", err)
	}
}

// TestOnePKCS12IsBothStores reads files that keytool made, with its present encryption and with an older one.
// Each holds the key of "client", with "issuer" in its chain, and "trusted" as a certificate of its own.
func TestOnePKCS12IsBothStores(t *testing.T) {
	for _, path := range []string{"testdata/both-aes.p12", "testdata/both-3des.p12"} {
		var names []string
		for _, certificate := range must(trustedInPKCS12(must(os.ReadFile(path)), "store-secret")) {
			names = append(names, certificate.Subject.CommonName)
		}
		if !slices.Equal(names, []string{"trusted", "client"}) {
			t.Errorf("%s trusts %q", path, names)
		}
		cfg := mustLoad(t, "security.protocol=SSL\n"+keyStore(path)+storePassword+trustStore(path)+trustPassword)
		if own := cfg.TLS.Certificates[0]; own.Leaf.Subject.CommonName != "client" || len(own.Certificate) != 2 {
			t.Errorf("%s presents %v in a chain of %d", path, own.Leaf.Subject, len(own.Certificate))
		}
	}
}
