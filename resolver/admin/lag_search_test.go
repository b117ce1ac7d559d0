package admin

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestTheSearchStaysOutOfTieredStorage(t *testing.T) {
	rows := []PartitionLag{NewPartitionLag(PartitionLog{Topic: "t", End: 1000}, 100)}
	s := newAgeSearch(nil, []GroupLag{{Partitions: rows}})
	*s.topics["t"] = retentionOf(kadm.ResourceConfig{Configs: []kadm.Config{
		{Key: "cleanup.policy", Value: new("delete")}, {Key: "retention.ms", Value: new("2592000000")},
		{Key: "remote.storage.enable", Value: new("true")}, {Key: "local.retention.ms", Value: new("86400000")},
	}})

	// Every probe finds a record after the commit.
	log := s.logs[rows[0].PartitionLog]
	for round := 1; round < searchRounds; round++ {
		s.wantProbes(rows, round)
		for _, request := range s.takeWanted() {
			step := request.probes[request.items[0]].step
			at, _ := log.find(step)
			log.probes = slices.Insert(log.probes, at, ageProbe{step, 500, s.grid[step]})
		}
	}
	backlog := s.backlogs()[0]
	_, expiryKnown := backlog.ExpiresIn()
	if age := backlog.Age; age.Min > 24*time.Hour || age.Min < 21*time.Hour || age.Max != Forever || expiryKnown {
		t.Errorf("got %v, want from just under a day up, and no expiry", age)
	}
}
