package clientconfig

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
)

// encoding/pem needs line breaks, which PEM loses inside a properties file.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

func decodeBody(body string) ([]byte, error) {
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(body), ""))
	if err != nil {
		return nil, errors.New("holds a PEM block that is not base64")
	}
	return der, nil
}

func certificatesInPEM(data []byte) ([]*x509.Certificate, error) {
	var all []byte
	for _, block := range pemBlock.FindAllStringSubmatch(decodeText(data), -1) {
		if block[1] == "CERTIFICATE" {
			der, err := decodeBody(block[2])
			if err != nil {
				return nil, err
			}
			all = append(all, der...)
		}
	}
	if all == nil {
		return nil, errors.New("holds no whole PEM certificate")
	}
	return x509.ParseCertificates(all)
}

func keyInPEM(data []byte, password string) (crypto.PrivateKey, error) {
	blocks := slices.DeleteFunc(pemBlock.FindAllStringSubmatch(decodeText(data), -1), func(block []string) bool {
		return !strings.HasSuffix(block[1], "PRIVATE KEY")
	})
	if len(blocks) != 1 {
		return nil, fmt.Errorf("holds %d PEM private keys, and must hold one", len(blocks))
	}
	kind, body := blocks[0][1], blocks[0][2]
	if strings.Contains(body, "Proc-Type:") {
		return decryptTraditionalKey(kind, body, password)
	}
	der, err := decodeBody(body)
	if err != nil {
		return nil, err
	}
	return parseKey(kind, der, password)
}

func parseKey(kind string, der []byte, password string) (crypto.PrivateKey, error) {
	switch kind {
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(der)
	case "ENCRYPTED PRIVATE KEY":
		return decryptKey(der, password)
	}
	return x509.ParsePKCS8PrivateKey(der)
}

// traditionalBody matches a key as "openssl rsa -aes256 -traditional" writes it: a cipher and its IV, then base64.
var traditionalBody = regexp.MustCompile(`(?s)DEK-Info:\s*(\S+)\s(.*)`)

func decryptTraditionalKey(kind, body, password string) (crypto.PrivateKey, error) {
	parts := traditionalBody.FindStringSubmatch(body)
	if parts == nil {
		return nil, errDamagedKey
	}
	encrypted, err := decodeBody(parts[2])
	if err != nil {
		return nil, err
	}
	block := &pem.Block{Headers: map[string]string{"DEK-Info": parts[1]}, Bytes: encrypted}
	//nolint:staticcheck // The format is open to a padding oracle, but a file that is read once answers nobody.
	der, err := x509.DecryptPEMBlock(block, []byte(password))
	if err != nil && !errors.Is(err, x509.IncorrectPasswordError) {
		return nil, err
	}
	// A wrong password does not always spoil the padding.
	key, err := parseKey(kind, der, password)
	if err != nil {
		return nil, errPassword
	}
	return key, nil
}

var errKeyEncryption = errors.New("the key's encryption is not supported; " +
	"convert it with: openssl pkcs8 -topk8 -v2 aes-256-cbc")

var errDamagedKey = errors.New("the encrypted key is damaged")

func decryptKey(der []byte, password string) (key crypto.PrivateKey, err error) {
	defer func() {
		if recover() != nil { // CBC panics on an IV or data of the wrong length, and pkcs8 checks neither
			key, err = nil, errDamagedKey
		}
	}()
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errDamagedKey
	}
	switch info.Algorithm.Algorithm.String() {
	case oidPBES2:
		key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	case oidTripleDES:
		// This is the usual choice for Java, which long could not read PBES2.
		var plain []byte
		if plain, err = decrypt(info.Algorithm, info.Data, password); errors.Is(err, errCiphertext) {
			return nil, errDamagedKey
		}
		key, err = x509.ParsePKCS8PrivateKey(plain)
	default:
		return nil, errKeyEncryption
	}
	if err != nil {
		return nil, errPassword
	}
	return key, nil
}
