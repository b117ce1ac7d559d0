package change

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// The lab has no tiered storage to turn off.
func TestTurningRemoteStorageOffDeletesRecords(t *testing.T) {
	guard, _ := guardOf(kadm.ConfigResourceTopic, "remote.storage.enable")
	on, off := new("true"), new("false")
	for s, want := range map[shift]bool{
		{on, off}: true, {on, nil}: true, {nil, off}: true, {off, on}: false, {off, nil}: false,
	} {
		if got := guard.harms(s); got != want || guard.risk != DeletesRecords {
			t.Errorf("%s → %s: %v with the risk %s", guard.spell(s.from), guard.spell(s.to), got, guard.risk)
		}
	}
}
