// Kafka runs a real Apache Kafka cluster on loopback until it is interrupted,
// and prints its bootstrap address.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

func main() {
	var cfg kafka.Config
	flag.StringVar(&cfg.Version, "version", "", "Kafka release (default $KAFKA_VERSION, or "+kafka.DefaultVersion+")")
	flag.IntVar(&cfg.Nodes, "nodes", 3, "number of nodes")
	flag.BoolVar(&cfg.Authorizer, "acls", false, "turn the authorizer on")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(cfg); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(cfg kafka.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Fprintln(os.Stderr, "Starting Kafka; the first run downloads it.")
	c, err := kafka.Start(ctx, cfg)
	if err != nil {
		return err
	}
	fmt.Println(c.Bootstrap())
	fmt.Fprintf(os.Stderr, "Kafka %s is up. Ctrl-C ends it and removes its data.\n", c.Version)
	<-ctx.Done()
	return c.Close()
}
