package cli

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

func runAgainst(ctx context.Context, lab *brokerlab.Lab, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = Run(ctx, append([]string{"-b", lab.Addr(1), "--timeout=1m"}, args...), Streams{In: strings.NewReader(""), Out: &out, Err: &errs})
	return code, out.String(), errs.String()
}

func TestANameCannotDriveTheTerminal(t *testing.T) {
	const name, escaped = "red\x1b[31m\nrow", `red\x1b[31m\nrow`
	lab := labtest.Start(t, brokerlab.Config{})
	client, err := kgo.NewClient(kgo.SeedBrokers(lab.Addrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := lab.Coordinator(name); err != nil {
		t.Fatal(err)
	}
	if err := lab.CreateTopic("t", 1, 1, nil); err != nil {
		t.Fatal(err)
	}
	if err := kadm.NewClient(client).CommitAllOffsets(t.Context(), name, kadm.Offsets{"t": {0: {Topic: "t", LeaderEpoch: -1}}}); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"list-groups"}, {"describe-groups"}, {"lag", "-o", "tsv"}, {"route", "DescribeGroups", name, "--explain"},
		{"describe-groups", name + "-absent"}, {"delete-groups", name}, {name},
	} {
		_, stdout, stderr := runAgainst(t.Context(), lab, args...)
		if all := stdout + stderr; !strings.Contains(all, escaped) || strings.Contains(all, "\x1b") || strings.Contains(all, "\nrow") {
			t.Errorf("%q prints %q", args, all)
		}
	}
	var listed struct{ Results []struct{ Group string } }
	_, stdout, _ := runAgainst(t.Context(), lab, "list-groups", "-o", "json")
	if err := json.Unmarshal([]byte(stdout), &listed); err != nil || len(listed.Results) != 1 || listed.Results[0].Group != name {
		t.Errorf("the JSON is %s, %v", stdout, err)
	}
}

func TestAnInterruptedWriteSaysThatItsOutcomeIsUnknown(t *testing.T) {
	lab := labtest.Start(t, brokerlab.Config{})
	ctx, interrupt := context.WithCancel(t.Context())
	lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Drop: true, Match: func(kmsg.Request) bool {
		interrupt()
		return true
	}})
	code, stdout, stderr := runAgainst(ctx, lab, "create-topics", "t", "-o", "json")
	if code != exitInterrupted || !strings.Contains(stdout, `"code":"OUTCOME_UNKNOWN"`) || !strings.Contains(stderr, "outcome unknown") {
		t.Errorf("exit %d\n%s%s", code, stdout, stderr)
	}
}
