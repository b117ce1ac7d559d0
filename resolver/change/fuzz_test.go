package change_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/change"
)

// FuzzUndoChanges gives any changes a valid checksum. What is then read must be stored again as it was
// read, and planning it may fail but not panic.
func FuzzUndoChanges(f *testing.F) {
	f.Add(`{"quotas":[{"entity":{"user":null},"key":"producer_byte_rate","before":5,"after":null}],
		"rules":[{"resource_type":"TOPIC","resource":"t","pattern":"LITERAL","principal":"User:a","host":"*",
			"operation":"READ","permission":"ALLOW","before":true}],
		"configs":[{"resource_type":2,"name":"t","key":"retention.ms","before":"1","after":null}]}`)
	f.Add(`{"groups":[{"group":"g","type":"classic","offsets":[{"topic":"t","partition":0,"before":{"offset":1}}]}],
		"moves":[{"topic":"t","partition":0,"before":[2],"after":[1],"log_dirs":[{"broker":1,"before":"/a"}]}]}`)
	f.Add(`{"quotas":[{}],"rules":[{}],"configs":[{}],"groups":[{"offsets":[{}]}],"moves":[{},{"log_dirs":[{}]}]}`)
	f.Fuzz(func(t *testing.T, changes string) {
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(changes)) != nil {
			return
		}
		file := fmt.Sprintf(`{"version":2,"sha256":"%x","changes":%s}`, sha256.Sum256(compact.Bytes()), changes)
		undo, err := change.ParseUndo([]byte(file))
		if err != nil {
			return
		}
		// A rule that lacks a field is stored with the name UNKNOWN, which is refused. No plan has such a rule.
		once, _ := undo.MarshalJSON()
		if again, err := change.ParseUndo(once); err == nil {
			if twice, _ := again.MarshalJSON(); !bytes.Equal(once, twice) {
				t.Errorf("%s is stored again as %s", once, twice)
			}
		} else if !bytes.Contains(once, []byte("UNKNOWN")) {
			t.Errorf("%s is refused: %v", once, err)
		}
		onCluster(t, func(c *cluster) {
			c.must(c.lab.CreateTopic("t", 1, 1, nil))
			if plan, err := undo.Plan(c.ctx, c.client); plan == nil && err == nil {
				c.Error("there is neither a plan nor an error")
			}
		})
	})
}

// FuzzThrottleRecord checks that no record makes a move or its release write anything but a throttle.
func FuzzThrottleRecord(f *testing.F) {
	f.Add(throttleRecordV1)
	f.Add(`{"version":2,"rates":[{"broker":1,"key":"log.retention.ms","value":"1","before":"1"}],
		"replicas":[{"topic":"t","key":"cleanup.policy","added":["compact"]}]}`)
	f.Fuzz(func(t *testing.T, record string) {
		if !json.Valid([]byte(record)) {
			return // It would only waste a lab.
		}
		onMoveRig(t, brokerlab.Config{}, func(r *moveRig) {
			r.must(r.lab.CreateTopic("t", 1, 1, nil))
			defer r.lab.Watch(func(m brokerlab.Metadata) {
				for _, configs := range []map[string]string{m.Topics[0].Configs, m.BrokerConfigs[1],
					m.BrokerConfigs[2]} {
					for key := range configs {
						if !strings.Contains(key, ".throttled.") && !strings.HasPrefix(key, "replica.alter.log.dirs.") {
							r.Errorf("%s was written", key)
						}
					}
				}
			})()
			moves := r.plan(moveOf(r.here, 1000, "t", on(1, 2)))
			path := filepath.Join(r.here.Dir, "throttle-"+moves.ClusterID+".json")
			r.must(os.WriteFile(path, []byte(record), 0o600))
			// Either may refuse the record.
			_ = moves.Apply(r.ctx)
			_, _ = moves.ReleaseThrottle(r.ctx)
		})
	})
}
