package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// A server is three brokers outside this process, and the data they hold so far.
type server struct {
	name  string
	seeds []string
	close func()
	dataset
	// replicas is the replication factor of the dataset's topics, if that is not 1.
	replicas int16
	login    []kgo.Opt
	cpuTime  func() (time.Duration, error)

	// These are set only for real Kafka.
	kafka     *kafka.Cluster
	tls       *tls.Config
	startTime time.Duration
}

func startKafka(ctx context.Context, dir string, data dataset) (*server, error) {
	// Download and compile first, so that the start is timed alone.
	d, err := kafka.Install(ctx, "")
	if err != nil {
		return nil, err
	}
	keystore := filepath.Join(dir, "broker.pem")
	trust, err := writeKeystore(keystore)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	began := time.Now()
	c, err := kafka.Start(ctx, kafka.Config{
		Stock:     true,
		JVMArgs:   func(int32) []string { return []string{"-Xms1g", "-Xmx1g"} },
		Listeners: map[string]string{"TLS": "SSL", "LOGIN": "SASL_SSL"},
		Properties: map[string]string{
			"ssl.keystore.type":                           "PEM",
			"ssl.keystore.location":                       keystore,
			"listener.name.login.sasl.enabled.mechanisms": "SCRAM-SHA-256",
			"listener.name.login.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram." +
				"ScramLoginModule required;",

			"offsets.topic.num.partitions":       "50",
			"replica.fetch.wait.max.ms":          "500",
			"broker.session.timeout.ms":          "60000",
			"controller.quorum.fetch.timeout.ms": "30000",
		},
	})
	if err != nil {
		return nil, err
	}
	s := &server{
		name: "Kafka " + d.Version, seeds: c.Addrs(), close: func() { c.Close() },
		dataset: data, kafka: c, tls: trust, cpuTime: c.CPUTime, startTime: time.Since(began),
	}
	if err := c.AwaitCoordinators(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// startChild runs this program again as a "lab" or a "kfake". Settings are the lab's, as name=value.
func startChild(ctx context.Context, kind string, data dataset, settings ...string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child, err := converse(exec.CommandContext(ctx, self, append([]string{"-serve", kind}, settings...)...))
	if err != nil {
		return nil, err
	}
	var seeds string
	if _, err := fmt.Fscanln(child.out, &seeds); err != nil {
		child.close()
		return nil, fmt.Errorf("starting the %s: %w", kind, err)
	}
	return &server{name: kind, seeds: strings.Split(seeds, ","), close: child.close, dataset: data,
		cpuTime: func() (cpu time.Duration, err error) {
			err = child.ask(&cpu)
			return cpu, err
		}}, nil
}

// runServer is the child's side: it prints its addresses, then its CPU time for
// each line of input, and ends with the input.
func runServer(kind string, settings []string) error {
	if kind == "kfake" {
		fake, err := kfake.NewCluster(kfake.NumBrokers(3))
		if err != nil {
			return err
		}
		fmt.Println(strings.Join(fake.ListenAddrs(), ","))
	} else {
		cfg := brokerlab.Config{
			Brokers: 3, KRaft: true, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"},
		}
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			cfg.Settings[name] = value
		}
		lab, err := brokerlab.Start(cfg)
		if err != nil {
			return err
		}
		fmt.Println(strings.Join(lab.Addrs(), ","))
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			return err
		}
		fmt.Println(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return nil
}

// A conversation is a child process that answers each line with a line.
type conversation struct {
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func converse(cmd *exec.Cmd) (*conversation, error) {
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &conversation{cmd, in, bufio.NewReader(out)}, cmd.Start()
}

func (c *conversation) ask(answers ...any) error {
	if _, err := fmt.Fprintln(c.in); err != nil {
		return err
	}
	_, err := fmt.Fscanln(c.out, answers...)
	return err
}

func (c *conversation) close() {
	_ = c.cmd.Process.Kill() // It fails only if the child has ended.
	_ = c.cmd.Wait()         // It reports the kill.
}
