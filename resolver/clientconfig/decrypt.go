package clientconfig

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

// The libraries for PKCS8 and PKCS12 keep their decryption to themselves, and each lacks a case that Java has.

const (
	oidPBES2      = "1.2.840.113549.1.5.13"
	oidTripleDES  = "1.2.840.113549.1.12.1.3"
	oidHMACSHA256 = "1.2.840.113549.2.9"
	oidAES256     = "2.16.840.1.101.3.4.1.42"
)

var (
	errEncryption = errors.New("its encryption is not supported")
	errCiphertext = errors.New("its encrypted data is damaged")
)

// decrypt undoes the password-based schemes that keytool and OpenSSL choose by default. It leaves the padding
// in place, since a reader of ASN.1 stops before it.
func decrypt(scheme pkix.AlgorithmIdentifier, data []byte, password string) ([]byte, error) {
	var block cipher.Block
	var iv []byte
	err := errEncryption
	switch scheme.Algorithm.String() {
	case oidPBES2:
		block, iv, err = aesCipher(scheme.Parameters.FullBytes, password)
	case oidTripleDES:
		block, iv, err = tripleDESCipher(scheme.Parameters.FullBytes, password)
	}
	if err != nil {
		return nil, err
	}
	if len(iv) != block.BlockSize() || len(data)%block.BlockSize() != 0 {
		return nil, errCiphertext
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
	return plain, nil
}

// aesCipher reads the parameters of PBES2, as in RFC 8018, appendix A.4.
func aesCipher(parameters []byte, password string) (block cipher.Block, iv []byte, err error) {
	var scheme struct {
		Derivation struct {
			Algorithm  asn1.ObjectIdentifier
			Parameters struct {
				Salt       []byte
				Iterations int
				KeyLength  int                      `asn1:"optional"`
				Hash       pkix.AlgorithmIdentifier `asn1:"optional"`
			}
		}
		Cipher struct {
			Algorithm asn1.ObjectIdentifier
			IV        []byte
		}
	}
	_, err = asn1.Unmarshal(parameters, &scheme)
	derivation := scheme.Derivation.Parameters
	if err != nil || derivation.Hash.Algorithm.String() != oidHMACSHA256 ||
		scheme.Cipher.Algorithm.String() != oidAES256 {
		return nil, nil, errEncryption
	}
	key, err := pbkdf2.Key(sha256.New, password, derivation.Salt, derivation.Iterations, 32)
	if err != nil {
		return nil, nil, err
	}
	block, err = aes.NewCipher(key)
	return block, scheme.Cipher.IV, err
}

func tripleDESCipher(parameters []byte, password string) (block cipher.Block, iv []byte, err error) {
	var scheme struct {
		Salt       []byte
		Iterations int
	}
	if _, err := asn1.Unmarshal(parameters, &scheme); err != nil {
		return nil, nil, errCiphertext
	}
	secret, err := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(password + "\x00"))
	if err != nil {
		return nil, nil, err
	}
	const purposeKey, purposeIV = 1, 2
	block, err = des.NewTripleDESCipher(derivePKCS12(purposeKey, scheme.Salt, secret, scheme.Iterations, 24))
	return block, derivePKCS12(purposeIV, scheme.Salt, secret, scheme.Iterations, des.BlockSize), err
}

// derivePKCS12 is the key derivation of RFC 7292, appendix B.2, with SHA-1.
func derivePKCS12(purpose byte, salt, secret []byte, iterations, size int) []byte {
	const v = sha1.BlockSize
	// fill repeats b up to a whole number of blocks.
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
				block[i] = byte(carry)
				carry >>= 8
			}
		}
	}
	return out[:size]
}
