package cli_test

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/kroute/kroute/cli"
)

func ExampleRun() {
	code := cli.Run(context.Background(), []string{"rotues", "-o", "json"}, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: io.Discard})
	fmt.Println("exit", code)
	// Output:
	// {"complete":false,"results":[],"errors":[{"item":null,"broker":null,"code":"USAGE","message":"unknown command \"rotues\"; did you mean routes?"}]}
	// exit 2
}
