package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/brokerlab/internal/codes"
)

// TestJavaReadsTheLabsRefusals checks the answers that injected faults give. franz-go
// accepts a null where the protocol allows none, and the Java client does not.
func TestJavaReadsTheLabsRefusals(t *testing.T) {
	var responses strings.Builder
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		req := codes.Sample(key)
		if req == nil {
			continue
		}
		for version := range req.MaxVersion() + 1 {
			req.SetVersion(version)
			refusal := codes.Refuse(req, kerr.RequestTimedOut.Code)
			fmt.Fprintf(&responses, "%d %d %x\n", key, version, refusal.AppendTo(nil))
		}
	}
	java, err := distribution(t).Command(patientContext(t), kafka.Program{Main: "testdata/ReadResponses.java"})
	if err != nil {
		t.Fatal(err)
	}
	java.Stdin, java.Stderr = strings.NewReader(responses.String()), t.Output()
	out, err := java.Output()
	if err != nil || !regexp.MustCompile(`^read \d{3}\n$`).Match(out) {
		t.Errorf("%v\n%s", err, out)
	}
}
