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
	p.cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, p.cert, by.cert, &p.key.PublicKey, by.key))))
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
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: cfg.TLS, DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestStores(t *testing.T) {
	ca := issue("ca", nil)
	middle := issue("middle-ca", ca)
	client := issue("client", middle)
	url := serveTLS(t, ca)
	inline := func(s string) string { return strings.ReplaceAll(strings.TrimSpace(s), "\n", " \\\n  ") + "\n" }
	var (
		key       = must(x509.MarshalPKCS8PrivateKey(client.key))
		chain     = client.pem() + middle.pem()
		encrypted = asPEM("ENCRYPTED PRIVATE KEY", must(pkcs8.MarshalPrivateKey(client.key, []byte("key-secret"), nil)))
		keyJKS    = writeFile(t, asJKS(func(s keystore.KeyStore) error {
			return s.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: []keystore.Certificate{client.stored(), middle.stored(), ca.stored()}}, []byte("key-secret"))
		}))
		trustJKS = writeFile(t, asJKS(func(s keystore.KeyStore) error {
			return s.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: ca.stored()})
		}))
		// The first certificate is not the key's own, as when keytool imported the CA first.
		keyP12   = writeFile(t, must(pkcs12.Modern.Encode(client.key, ca.cert, []*x509.Certificate{middle.cert, client.cert}, "store-secret")))
		trustP12 = writeFile(t, must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.cert}, "store-secret")))

		trust    = "\nssl.ca.location=" + writeFile(t, ca.pem()) + "\n"
		identity = "\nssl.keystore.location=" + keyP12 + "\nssl.keystore.password=store-secret\n"
		rdkafka  = trust + "ssl.certificate.location=" + writeFile(t, chain) + "\nssl.key.location="
		stranger = identity + "ssl.truststore.certificates=" + inline(issue("other-ca", nil).pem())
		nameless = "ssl.endpoint.identification.algorithm=\n"
	)
	for _, c := range []struct{ name, properties, host, fails string }{
		{name: "JKS key", properties: trust + "ssl.keystore.location=" + keyJKS + "\nssl.keystore.password=store-secret\nssl.key.password=key-secret"},
		{name: "JKS trust", properties: identity + "ssl.truststore.location=" + trustJKS + "\nssl.truststore.password=store-secret"},
		{name: "JKS trust with no password", properties: identity + "ssl.truststore.location=" + trustJKS},
		{name: "PKCS12 called JKS", properties: identity + "ssl.truststore.type=JKS\nssl.truststore.location=" + trustP12 + "\nssl.truststore.password=store-secret"},
		{name: "PEM store", properties: trust + "ssl.keystore.type=PEM\nssl.key.password=key-secret\nssl.keystore.location=" + writeFile(t, "\ufeff"+strings.ReplaceAll(chain+encrypted, "\n", "\r\n"))},
		{name: "inline PEM", properties: "ssl.truststore.certificates=" + inline(ca.pem()) + "ssl.keystore.key=" + inline(asPEM("PRIVATE KEY", key)) + "ssl.keystore.certificate.chain=" + inline(chain)},
		{name: "EC key", properties: rdkafka + writeFile(t, asPEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(client.key))))},
		{name: "3DES key", properties: rdkafka + writeFile(t, asPEM("ENCRYPTED PRIVATE KEY", tripleDESKey(client, "key-secret"))) + "\nssl.key.password=key-secret"},
		{name: "TLS 1.2 suite", properties: trust + identity + "ssl.cipher.suites=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"},
		{name: "name not checked", properties: trust + identity + nameless, host: "other"},
		{name: "nothing checked", properties: stranger + "enable.ssl.certificate.verification=false", host: "other"},

		{name: "wrong name", properties: trust + identity, host: "other", fails: "valid for broker, not other"},
		{name: "wrong CA", properties: stranger, fails: "unknown authority"},
		{name: "wrong CA, name not checked", properties: stranger + nameless, fails: "unknown authority"},
		{name: "suite left out", properties: trust + identity + "ssl.cipher.suites=TLS_AES_256_GCM_SHA384", fails: "ssl.cipher.suites leaves out"},
		{name: "a PKCS12 key's chain is not trusted", properties: identity + "ssl.truststore.location=" + keyP12 + "\nssl.truststore.password=store-secret", fails: "holds a private key"},
		{name: "a JKS key's chain is not trusted", properties: identity + "ssl.truststore.location=" + keyJKS, fails: "unknown authority"},
		{name: "JKS cut short", properties: "ssl.truststore.location=" + writeFile(t, must(os.ReadFile(trustJKS))[:100]), fails: "is damaged"},
		{name: "AES key cut short", properties: rdkafka + writeFile(t, asPEM("ENCRYPTED PRIVATE KEY", cutKey(client, "key-secret"))) + "\nssl.key.password=key-secret", fails: "is damaged"},
		{name: "JKS store password", properties: "ssl.truststore.location=" + trustJKS + "\nssl.truststore.password=bad-secret", fails: "ssl.truststore.password is wrong"},
		{name: "JKS key password", properties: "ssl.keystore.location=" + keyJKS + "\nssl.keystore.password=store-secret", fails: "needs ssl.key.password"},
		{name: "PKCS12 password", properties: "ssl.keystore.location=" + keyP12 + "\nssl.keystore.password=bad-secret", fails: "ssl.keystore.password is wrong"},
		{name: "PEM password", properties: rdkafka + writeFile(t, encrypted) + "\nssl.key.password=bad-secret", fails: "ssl.key.password is wrong"},
		{name: "stores swapped", properties: "ssl.keystore.location=" + trustJKS, fails: "holds 0 private keys"},
		{name: "another's key", properties: rdkafka + writeFile(t, asPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(ca.key)))), fails: "matches none"},
	} {
		t.Run(c.name, func(t *testing.T) {
			err := connectTLS(t, url, cmp.Or(c.host, "broker"), c.properties)
			if (err == nil) != (c.fails == "") || err != nil && (!strings.Contains(err.Error(), c.fails) || strings.Contains(err.Error(), "-secret")) {
				t.Errorf("got %v, want %q", err, c.fails)
			}
		})
	}
}
