package admin

import (
	"testing"
	"testing/synctest"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
)

// The lab's quorum cannot change, so this asks the read-back itself.
func TestAVoterWithAnotherDirectoryDoesNotCountAsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lab := labtest.Start(t, brokerlab.Config{InMemory: true, KRaft: true, Controllers: 1})
		client, err := Open(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		for id, want := range map[int32]visibility{brokerlab.FirstController: notWritten, 77: written} {
			read := client.voterReadBack(Voter{ID: id, DirectoryID: [16]byte{9}}, false)
			if got := read.atOwner(t.Context(), []resolver.Item{nodeItem(id)})[nodeItem(id)]; got != want {
				t.Errorf("voter %d: got %d, want %d", id, got, want)
			}
		}
	})
}
