package transport

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// firstRelease names the Kafka release that brought a version of an API, such as
// "2.3", or gives "" if no release has it.
func firstRelease(key kmsg.Key, version int16) string {
	for _, release := range slices.Backward(kversion.VersionStrings()) { // They are listed newest first.
		newest, served := kversion.FromString(release).LookupMaxKeyVersion(key.Int16())
		if served && newest >= version {
			return strings.TrimPrefix(release, "v")
		}
	}
	return ""
}
