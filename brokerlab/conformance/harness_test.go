package conformance

import (
	"strings"
	"testing"
)

func TestApacheToolSeesWhatGoProduced(t *testing.T) {
	c := sharedCluster(t)
	topic := newTopic(t, c, 2, 3)
	produceRecords(t, c.Addrs(), topic, 3, 5)
	out, err := c.Tool(patientContext(t), "kafka-get-offsets", "--bootstrap-server", c.Bootstrap(), "--topic", topic)
	if want := topic + ":0:3\n" + topic + ":1:5"; err != nil || strings.TrimSpace(out) != want {
		t.Fatalf("got %q, %v; want %q", out, err, want)
	}
}
