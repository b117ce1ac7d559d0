package sasl

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"hash"
	"slices"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// exchange takes the client's next message and returns the server's. Once the
// client has proven who it is, who is not zero.
type exchange func(message []byte) (challenge []byte, who login, err error)

// login is who a client has proven to be.
type login struct {
	principal string
	byToken   bool
}

// errCredentials does not say which of the two was wrong.
var errCredentials = errors.New("invalid user name or password")

func (l Listener) newExchange(mechanism string) exchange {
	switch mechanism {
	case "SCRAM-SHA-256":
		return l.scram(metadata.ScramSHA256)
	case "SCRAM-SHA-512":
		return l.scram(metadata.ScramSHA512)
	}
	return l.plain
}

// plain reads the one message of RFC 4616.
func (l Listener) plain(message []byte) ([]byte, login, error) {
	fields := strings.SplitN(string(message), "\x00", 4)
	if len(fields) != 3 {
		return nil, login{}, errors.New("the message is not three fields")
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	want, ok := l.Passwords[user]
	if !ok || subtle.ConstantTimeCompare([]byte(want), []byte(password)) != 1 {
		return nil, login{}, errCredentials
	}
	return nil, login{principal: "User:" + user}, checkActAs(actAs, user)
}

func checkActAs(actAs, user string) error {
	if actAs != "" && actAs != user {
		return errors.New("a user cannot act as another")
	}
	return nil
}

func (l Listener) scram(mechanism metadata.Mechanism) exchange {
	var who login
	lookUp := func(name string) (scram.StoredCredentials, error) {
		find := l.userCredential
		if who.byToken {
			find = l.tokenCredential
		}
		principal, c, err := find(name, mechanism)
		who.principal = principal
		return scram.StoredCredentials{
			KeyFactors: scram.KeyFactors{Salt: string(c.Salt), Iters: int(c.Iterations)},
			StoredKey:  c.StoredKey, ServerKey: c.ServerKey,
		}, err
	}
	server, _ := scram.HashGeneratorFcn(hashOf(mechanism)).NewServer(lookUp) // never fails
	conversation := server.NewConversation()
	return func(message []byte) ([]byte, login, error) {
		if who.principal == "" { // the first message says whether its name is a token's id
			who.byToken = slices.Contains(strings.Split(string(message), ","), "tokenauth=true")
		}
		challenge, err := conversation.Step(string(message))
		switch {
		case err != nil:
			return nil, login{}, errCredentials
		case !conversation.Valid():
			return []byte(challenge), login{}, nil
		}
		return []byte(challenge), who, checkActAs(conversation.AuthzID(), conversation.Username())
	}
}

// userCredential returns a user's principal and secret.
func (l Listener) userCredential(user string, mechanism metadata.Mechanism) (string, metadata.Credential, error) {
	c, ok := l.Image().Credentials[metadata.CredentialKey{User: user, Mechanism: mechanism}]
	if !ok {
		return "", c, errCredentials
	}
	return "User:" + user, c, nil
}

// tokenIterations is the iteration count of Kafka's SCRAM credentials for tokens.
const tokenIterations = 4096

// tokenCredential returns a delegation token's owner and secret.
func (l Listener) tokenCredential(id string, mechanism metadata.Mechanism) (string, metadata.Credential, error) {
	t, ok := l.Image().Tokens[id]
	if !ok || t.Expired() {
		return "", metadata.Credential{}, errCredentials
	}
	password := base64.StdEncoding.EncodeToString(t.HMAC(l.Config.String(metadata.TokenSecret)))
	c, err := CredentialFor(mechanism, password, tokenIterations)
	return t.Owner, c, err
}

func hashOf(mechanism metadata.Mechanism) func() hash.Hash {
	if mechanism == metadata.ScramSHA512 {
		return sha512.New
	}
	return sha256.New
}

// Credential derives the keys of RFC 5802 from a salted password.
func Credential(mechanism metadata.Mechanism, salt, saltedPassword []byte, iterations int32) metadata.Credential {
	newHash := hashOf(mechanism)
	sign := func(text string) []byte {
		mac := hmac.New(newHash, saltedPassword)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	stored := newHash()
	stored.Write(sign("Client Key"))
	return metadata.Credential{
		Salt: append([]byte(nil), salt...), StoredKey: stored.Sum(nil),
		ServerKey: sign("Server Key"), Iterations: iterations,
	}
}

// CredentialFor salts a password and derives its keys.
func CredentialFor(mechanism metadata.Mechanism, password string, iterations int32) (metadata.Credential, error) {
	newHash, salt := hashOf(mechanism), []byte(rand.Text())
	salted, err := pbkdf2.Key(newHash, password, salt, int(iterations), newHash().Size())
	return Credential(mechanism, salt, salted, iterations), err
}
