package cli

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// Bytes allocated stand in for time, since work that is quadratic in errors copies or formats them again and again.
func TestReportingMissingTopicsIsLinear(t *testing.T) {
	for line, prefix := range map[string]string{
		"delete-topics --yes": "", "create-partitions --partitions 2": "", "delete-records --offset 1 --yes": "",
		"list-topics": "", "describe-topics": "", "list-offsets": "",
		"describe-configs": "--topic=", "alter-configs --set segment.ms=1h": "--topic=",
	} {
		onBench(t, nil, func(t *testing.T, b *bench) {
			allocated := func(topics int) uint64 {
				args := strings.Fields(line + " -o json")
				for i := range topics {
					args = append(args, fmt.Sprint(prefix, "missing-", i))
				}
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				code, stdout, _ := b.run(args...)
				runtime.ReadMemStats(&after)
				if named := strings.Count(stdout, `"code":"UNKNOWN_TOPIC_OR_PARTITION"`); code != 1 || named != topics {
					t.Errorf("%s: exit %d, and %d of %d topics are named", line, code, named, topics)
				}
				return after.TotalAlloc - before.TotalAlloc
			}
			if few, many := allocated(500), allocated(5000); many > 20*few {
				t.Errorf("%s: 500 topics take %d bytes, and 5,000 take %d", line, few, many)
			}
		})
	}
}
