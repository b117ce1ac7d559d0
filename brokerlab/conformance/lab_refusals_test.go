package conformance

import (
	"fmt"
	"reflect"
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
	for key := range int16(kmsg.MaxKey + 1) {
		req := kmsg.RequestForKey(key)
		if req == nil {
			continue
		}
		nameOneOfEach(reflect.ValueOf(req).Elem())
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

// nameOneOfEach gives each list in a request one item, and each optional name a value.
func nameOneOfEach(request reflect.Value) {
	for field, value := range request.Fields() {
		switch {
		case field.Type == reflect.TypeFor[*string]():
			value.Set(reflect.ValueOf(new("name")))
		case field.Type.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
			if value.Index(0).Kind() == reflect.Struct {
				nameOneOfEach(value.Index(0))
			}
		}
	}
}
