// Command kroute administers Apache Kafka clusters.
package main

import (
	"os"

	"github.com/kroute/kroute/cli"
)

func main() { os.Exit(cli.Main()) }
