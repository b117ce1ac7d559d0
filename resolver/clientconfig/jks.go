package clientconfig

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha1"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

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
