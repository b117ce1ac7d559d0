package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

const (
	// widthTopics is the usual size. There are ten groups for each topic.
	widthTopics     = 100
	widthPartitions = 12
	widthTimeout    = 2 * time.Minute

	// The user's name is also the password. Only a user who has logged in may have tokens.
	widthUser = "bench"
)

func widthLogin() sasl.Mechanism { return plain.Auth{User: widthUser, Pass: widthUser}.AsMechanism() }

// A widthLab is a running `kroute lab`, as another process needs to know it.
type widthLab struct {
	Topics int
	Seeds  []string
	HTTP   string
	// Addresses lead to the brokers through a wire.
	Addresses map[string]string
	// Token is the id of the delegation token, once there is one.
	Token string

	binary, properties string
}

func (l widthLab) data() dataset { return dataset{l.Topics, widthPartitions, 10 * l.Topics} }

// startWidthLab gives a lab with the dataset, a member in every tenth group, and an
// open transaction in the first partition of every tenth topic.
func (b *bench) startWidthLab(ctx context.Context, binary string, topics int) (l widthLab, stop func(), err error) {
	l = widthLab{Topics: topics, binary: binary, properties: filepath.Join(b.dir, "client.properties")}
	properties := fmt.Sprintf("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"+
		"sasl.username=%s\nsasl.password=%[1]s\n", widthUser)
	if err := os.WriteFile(l.properties, []byte(properties), 0o600); err != nil {
		return l, nil, err
	}
	args := strings.Fields("lab --scenario empty --kraft --brokers 4 --port 0 --http-port 0 -o json --user " +
		widthUser)
	for _, setting := range []string{
		noLinger, "group.initial.rebalance.delay.ms=0", "log.dirs=/a,/b", "super.users=User:" + widthUser,
		"allow.everyone.if.no.acl.found=false", "delegation.token.secret.key=for-the-benchmark",
	} {
		args = append(args, "--config", setting)
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(os.Environ(), "KROUTE_LAB_PASSWORD="+widthUser)
	child, err := converse(cmd)
	if err != nil {
		return l, nil, err
	}
	var ready struct{ Bootstrap, HTTP string }
	if err = json.NewDecoder(child.out).Decode(&ready); err == nil {
		l.Seeds, l.HTTP = strings.Split(ready.Bootstrap, ","), ready.HTTP
		err = l.fill(ctx)
	}
	if err != nil {
		child.close()
		return l, nil, fmt.Errorf("setting up the lab: %w", err)
	}
	return l, child.close, nil
}

func (l widthLab) fill(ctx context.Context) error {
	s := &server{
		seeds: l.Seeds, dataset: dataset{topics: l.Topics, partitions: widthPartitions},
		replicas: 2, login: []kgo.Opt{kgo.SASL(widthLogin())},
	}
	if err := s.grow(ctx, l.data().groups); err != nil {
		return err
	}
	if err := s.addMembers(ctx); err != nil {
		return err
	}
	for t := 0; t < l.Topics; t += 10 {
		if err := l.openTransaction(ctx, topicName(t)); err != nil {
			return err
		}
	}
	return nil
}

// openTransaction leaves a transaction open that is named after its topic.
func (l widthLab) openTransaction(ctx context.Context, topic string) error {
	cl, err := kgo.NewClient(kgo.SeedBrokers(l.Seeds...), kgo.SASL(widthLogin()), kgo.TransactionalID(topic),
		kgo.TransactionTimeout(15*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer cl.Close()
	if err := cl.BeginTransaction(); err != nil {
		return err
	}
	return cl.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()
}

// commandLine completes a line with the program and the way to the lab.
func (l widthLab) commandLine(line string) []string {
	args := append([]string{l.binary, "--timeout", widthTimeout.String()}, strings.Fields(line)...)
	if strings.Contains(line, l.HTTP) || strings.HasSuffix(line, " --lab") {
		return args
	}
	for advertised, reachable := range l.Addresses {
		args = append(args, "--map-address", advertised+"="+reachable)
	}
	return append(args, "-b", strings.Join(l.Seeds, ","), "--command-config", l.properties)
}

// run runs a command that is not measured.
func (l widthLab) run(ctx context.Context, line string) ([]byte, error) {
	args := l.commandLine(line)
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("kroute %.80s: %w: %.2000s", line, err, &stderr)
	}
	return out, nil
}

func (l widthLab) findToken(ctx context.Context) (string, error) {
	out, err := l.run(ctx, "list-tokens -o json")
	if err != nil {
		return "", err
	}
	var listed struct {
		Results []struct {
			ID string `json:"token_id"`
		}
	}
	if json.Unmarshal(out, &listed) != nil || len(listed.Results) != 1 {
		return "", fmt.Errorf("one token was made, and these are listed: %s", out)
	}
	return listed.Results[0].ID, nil
}
