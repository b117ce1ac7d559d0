package cli_test

import (
	"context"
	"fmt"
	"os"

	"github.com/kroute/kroute/cli"
)

func ExampleRun() {
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stdout}
	code := cli.Run(context.Background(), []string{"rotues"}, streams)
	fmt.Println("exit", code)
	// Output:
	// kroute: unknown command "rotues"; did you mean routes?
	// exit 2
}
