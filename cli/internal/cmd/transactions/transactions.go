// Package transactions holds the commands for transactions and producers.
package transactions

import (
	"strconv"
	"time"

	"github.com/kroute/kroute/cli/internal/app"
)

// Commands returns the family's commands.
func Commands() []*app.Command {
	return []*app.Command{
		listCommand(), describeCommand(), describeProducersCommand(), findHangingCommand(),
		abortCommand(), terminateCommand(),
	}
}

// durationOrCount reads a duration, or a bare number in the unit that Apache's
// flag of the same name has.
func durationOrCount(flag, value, unit string) (time.Duration, error) {
	withUnit := value
	if _, err := strconv.ParseUint(value, 10, 64); err == nil {
		withUnit += unit
	}
	d, err := time.ParseDuration(withUnit)
	if err != nil || d < 0 {
		return 0, app.Usagef("--%s needs a duration such as 15m, not %q", flag, value)
	}
	return d, nil
}
