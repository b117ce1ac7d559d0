package transport

import (
	"sort"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// firstRelease names the Kafka release that brought a version of an API, such as
// "2.3", or gives "" if no release has it.
func firstRelease(key kmsg.Key, version int16) string {
	releases := kversion.VersionStrings() // They are listed newest first.
	// kversion builds each release's table anew from all earlier ones, so few of them are looked at.
	having := sort.Search(len(releases), func(i int) bool {
		newest, served := kversion.FromString(releases[i]).LookupMaxKeyVersion(key.Int16())
		return !served || newest < version
	})
	if having == 0 {
		return ""
	}
	return strings.TrimPrefix(releases[having-1], "v")
}
