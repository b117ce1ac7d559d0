package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
)

// Deleting 10,000 groups saves an undo file that is larger than any other input may be.
func TestALargeUndoFileIsRead(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of size")
	}
	onSampleCluster(t, brokerlab.Config{KRaft: true}, func(c *sampleCluster) {
		_, stdout, _ := c.run("delete-groups", "billing", "--yes", "-o", "json")
		var deleted struct {
			File string `json:"undo_file"`
		}
		c.check(json.Unmarshal([]byte(stdout), &deleted))
		data, err := os.ReadFile(deleted.File)
		c.check(err)
		c.check(os.WriteFile(deleted.File, append(data, bytes.Repeat([]byte(" "), 64<<20)...), 0o600))

		code, stdout, stderr := c.run("undo", deleted.File, "--yes")
		if code != 0 || !strings.Contains(stdout, "reverted") {
			c.t.Errorf("exit %d\n%s%s", code, stdout, stderr)
		}
		code, _, stderr = c.run("reassign-partitions", deleted.File)
		if code != 2 || !strings.Contains(stderr, "over the limit of 64 MiB") {
			c.t.Errorf("as another kind of input: exit %d\n%s", code, stderr)
		}
	})
}
