package lab

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/cli/internal/app"
)

// envPassword holds the password of the lab's users. With a user's name as its suffix, it holds that user's own.
const envPassword = "KROUTE_LAB_PASSWORD"

// setupOptions are the flags that make a lab fit a user's own clients.
type setupOptions struct {
	users                       []string
	features                    map[string]string
	certFile, keyFile, clientCA string
}

func (o *setupOptions) flags(config *brokerlab.Config) []cli.Flag {
	return []cli.Flag{
		app.Each("topic", "a topic to start with, as `NAME:PARTITIONS[:REPLICAS]`", func(text string) error {
			topic, err := parseTopic(text)
			config.Topics = append(config.Topics, topic)
			return err
		}),
		app.List(&o.users, "user", "require SASL, and admit the user with this `NAME`"),
		app.String(&o.certFile, "tls-cert", "speak TLS, with the certificate chain in this PEM `FILE`"),
		app.String(&o.keyFile, "tls-key", "the PEM `FILE` with the certificate's private key"),
		app.String(&o.clientCA, "tls-client-ca", "require client certificates from an authority in this PEM `FILE`"),
		app.String(&config.Release, "as-version",
			"serve only the API versions of this `RELEASE` of Kafka, such as 3.6"),
		app.KeyValues(&o.features, "feature", "the level at which a feature starts, as `NAME=LEVEL`"),
		app.Parsed("listen", "the IPv4 `HOST` address that the brokers listen on (default: 127.0.0.1)",
			func(text string) (err error) {
				config.Listen, err = parseListen(text)
				return err
			}),
		app.String(&config.Advertise, "advertise",
			"the `HOST` that the brokers tell clients, such as host.docker.internal"),
	}
}

func parseTopic(text string) (brokerlab.Topic, error) {
	name, counts, _ := strings.Cut(text, ":")
	partitionsText, replicasText, hasReplicas := strings.Cut(counts, ":")
	partitions, err := strconv.ParseInt(partitionsText, 10, 32)
	if err != nil || partitions < 1 {
		return brokerlab.Topic{}, app.Usagef("--topic %q needs a number of partitions from 1, such as orders:3", text)
	}
	topic := brokerlab.Topic{Name: name, Partitions: int32(partitions)}
	if hasReplicas {
		replicas, err := strconv.ParseInt(replicasText, 10, 16)
		if err != nil || replicas < 1 {
			return topic, app.Usagef("--topic %q needs a number of replicas from 1, such as orders:3:2", text)
		}
		topic.ReplicationFactor = int16(replicas)
	}
	return topic, nil
}

// parseListen looks no name up, so that the flag alone says which network can reach the lab.
func parseListen(text string) (netip.Addr, error) {
	if strings.EqualFold(text, "localhost") {
		text = "127.0.0.1"
	}
	addr, err := netip.ParseAddr(text)
	if err != nil || !addr.Is4() {
		return addr, app.Usagef("--listen takes an IPv4 address without a port, such as 0.0.0.0, not %q", text)
	}
	return addr, nil
}

// complete adds to config what the flags name: passwords, certificates and levels.
func (o *setupOptions) complete(in app.Input, config *brokerlab.Config) (err error) {
	config.Users = map[string]string{}
	for _, user := range o.users {
		if config.Users[user], err = passwordOf(user); err != nil {
			return err
		}
	}
	config.Features = map[string]int16{}
	for name, text := range o.features {
		level, err := strconv.ParseInt(text, 10, 16)
		if err != nil {
			return app.Usagef("--feature %s: the level must be a number, not %q", name, text)
		}
		config.Features[name] = int16(level)
	}
	config.TLS, err = o.loadTLS(in)
	return err
}

func passwordOf(user string) (string, error) {
	own := envPassword + "_" + strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(user))
	password := cmp.Or(os.Getenv(own), os.Getenv(envPassword))
	if password == "" {
		return "", app.Usagef("--user %q needs a password in the environment: set %s or %s", user, own, envPassword)
	}
	return password, nil
}

func (o *setupOptions) loadTLS(in app.Input) (*tls.Config, error) {
	if o.certFile == "" && o.keyFile == "" && o.clientCA == "" {
		return nil, nil
	}
	if o.certFile == "" || o.keyFile == "" {
		return nil, app.Usagef("TLS needs both --tls-cert and --tls-key")
	}
	chain, chainErr := in.ReadFile(o.certFile)
	key, keyErr := in.ReadFile(o.keyFile)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, app.Usagef("--tls-cert %s with --tls-key %s: %w", o.certFile, o.keyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if o.clientCA == "" {
		return config, nil
	}
	authorities, err := in.ReadFile(o.clientCA)
	if err != nil {
		return nil, err
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, app.Usagef("--tls-client-ca %s holds no PEM certificate", o.clientCA)
	}
	return config, nil
}
