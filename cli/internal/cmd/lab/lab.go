// Package lab holds the commands that run, break and load the in-process cluster.
package lab

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/cli/internal/app"
)

// The lab's default ports are not Kafka's, so that nothing meant for a local
// Kafka reaches it by accident.
const (
	defaultPort     = 19092
	defaultHTTPPort = 19080
)

// Commands returns the family's commands.
func Commands() []*app.Command { return []*app.Command{serveCommand(), faultCommand(), loadCommand()} }

func urlFlag(url *string) cli.Flag {
	*url = fmt.Sprint("http://127.0.0.1:", defaultHTTPPort)
	return app.String(url, "http", "the `URL` that kroute lab printed")
}

// refuseCluster stops a lab command that was pointed at a cluster, which it would otherwise ignore.
func refuseCluster(in app.Input) error {
	if flag := in.NamedCluster(); flag != "" {
		return app.Usagef("this command works on the lab only, and takes no --%s", flag)
	}
	return nil
}

// findLab makes sure, with a read, that a lab is what answers at url.
func findLab(ctx context.Context, url string) (*labhttp.Client, error) {
	lab, err := labhttp.NewClient(url)
	if err != nil {
		return nil, app.Usagef("--http: %w", err)
	}
	if err := lab.Check(ctx); err != nil {
		return nil, fmt.Errorf("%w; start one with kroute lab, or name it with --http", err)
	}
	return lab, nil
}
