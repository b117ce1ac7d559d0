package metadata

import (
	"fmt"
	"slices"
)

// CordonedDirs is the broker config that closes log directories to new replicas.
const CordonedDirs = "cordoned.log.dirs"

// CheckCordon says why a broker with these settings cannot cordon the listed directories.
func CheckCordon(statics Settings, list string) error {
	cordoned, dirs := split(list, ","), StaticConfig(statics).List("log.dirs")
	if slices.Equal(cordoned, []string{"*"}) {
		return nil
	}
	for _, dir := range cordoned {
		if !slices.Contains(dirs, dir) {
			return fmt.Errorf("%s must be * or some of log.dirs, and %q is not one of %v", CordonedDirs, dir, dirs)
		}
	}
	return nil
}
