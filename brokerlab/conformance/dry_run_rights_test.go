package conformance

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkDryRunRights has a user who may see everything that a write needs, and not make it.
func checkDryRunRights(r adminRig) {
	topic := newTopic(r.T, r.cluster, 1, 1)
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 5, -1)
	r.must(errorOf(r.CommitOffsets(r.Context(), "dry-old", offsets)))
	r.grant("carol", kadm.OpRead, kmsg.ACLResourceTypeTopic, topic)
	r.grant("carol", kadm.OpDescribe, kmsg.ACLResourceTypeGroup, "dry-")
	r.grant("carol", kadm.OpDescribe, kmsg.ACLResourceTypeCluster, "kafka-cluster")

	create := "reset-offsets dry-new --create --to-earliest --yes --topic " + topic
	for _, line := range []string{
		create,
		"reset-offsets dry-old --to-earliest --yes --topic " + topic,
		"delete-offsets dry-old --yes --topic " + topic,
		"delete-groups dry-old --yes",
		"delete-topics --yes " + topic,
		"create-acls --allow-principal User:carol --operation all --topic " + topic,
	} {
		for _, mode := range [][]string{{"--dry-run"}, nil} {
			run := r.krouteAs("carol", slices.Concat(strings.Fields(line), mode, []string{"-o", "json"})...)
			if run.Exit != 1 || !strings.Contains(run.Stdout, "_AUTHORIZATION_FAILED") {
				r.Errorf("%s %s gives %+v", line, mode, run)
			}
		}
	}

	r.grant("carol", kadm.OpRead, kmsg.ACLResourceTypeGroup, "dry-new")
	if run := r.krouteAs("carol", strings.Fields(create+" --dry-run")...); run.Exit != 0 {
		r.Errorf("with the right, the dry run gives %+v", run)
	}
}
