package brokerlab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/brokerlab/internal/api"
)

// oldestRelease is the first whose clients the lab can serve, as it is for Kafka 4.
const oldestRelease = "2.1"

// atLeast compares two releases of Kafka by their first two numbers.
func atLeast(release, oldest string) bool {
	numbers := func(release string) []int {
		var major, minor int
		_, _ = fmt.Sscanf(strings.TrimPrefix(release, "v"), "%d.%d", &major, &minor) // kversion checks the form
		return []int{major, minor}
	}
	return slices.Compare(numbers(release), numbers(oldest)) >= 0
}

func checkRelease(release string) error {
	if release != "" && (kversion.FromString(release) == nil || !atLeast(release, oldestRelease)) {
		return fmt.Errorf("the lab can stand in for Kafka's releases from %s, such as 3.9, and not for %q",
			oldestRelease, release)
	}
	return nil
}

// inRelease narrows the versions of an API to those of a release, and reports whether any are left.
func inRelease(release *kversion.Versions, key kmsg.Key, v api.Versions) (api.Versions, bool) {
	if release == nil {
		return v, true
	}
	newest, ok := release.LookupMaxKeyVersion(key.Int16())
	v.Max = min(v.Max, newest)
	return v, ok && v.Min <= v.Max
}
