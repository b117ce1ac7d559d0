package clientconfig

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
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
	if strings.Contains(blocks[0][2], "Proc-Type:") {
		return nil, errOldEncryption
	}
	der, err := decodeBody(blocks[0][2])
	if err != nil {
		return nil, err
	}
	switch blocks[0][1] {
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(der)
	case "ENCRYPTED PRIVATE KEY":
		return decryptKey(der, password)
	}
	return x509.ParsePKCS8PrivateKey(der)
}

var errOldEncryption = errors.New("the key's encryption is not supported; convert it with: openssl pkcs8 -topk8 -v2 aes-256-cbc")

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
	case "1.2.840.113549.1.5.13": // PBES2
		key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	case "1.2.840.113549.1.12.1.3": // PBE-SHA1-3DES, the usual choice for Java, which long could not read PBES2
		key, err = decryptTripleDES(info.Algorithm.Parameters.FullBytes, info.Data, password)
	default:
		return nil, errOldEncryption
	}
	if err != nil {
		return nil, errPassword
	}
	return key, nil
}

func decryptTripleDES(parameters, data []byte, password string) (crypto.PrivateKey, error) {
	var pbe struct {
		Salt       []byte
		Iterations int
	}
	if _, err := asn1.Unmarshal(parameters, &pbe); err != nil {
		return nil, err
	}
	secret, err := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(password + "\x00"))
	if err != nil {
		return nil, err
	}
	const purposeKey, purposeIV = 1, 2
	block, err := des.NewTripleDESCipher(derivePKCS12(purposeKey, pbe.Salt, secret, pbe.Iterations, 24))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, derivePKCS12(purposeIV, pbe.Salt, secret, pbe.Iterations, des.BlockSize)).CryptBlocks(plain, data)
	return x509.ParsePKCS8PrivateKey(plain) // it stops before the padding
}

// derivePKCS12 is the key derivation of RFC 7292, appendix B.2, with SHA-1.
func derivePKCS12(purpose byte, salt, secret []byte, iterations, size int) []byte {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	input := slices.Concat(fill(salt), fill(secret))
	var out []byte
	for len(out) < size {
		sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		addend := fill(sum[:])
		for block := range slices.Chunk(input, v) {
			carry := 1
			for i := v - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return out[:size]
}
