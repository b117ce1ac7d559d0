package conformance

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// Each outside client logs in to a lab, writes one record with each codec to
// labTopic, and reads them all back.
const labTopic, labUser, labPassword = "round-trip", "app", "app-secret"

func labCodecs() []string { return []string{"none", "gzip", "snappy", "lz4", "zstd"} }

// labValue is long enough for every client to find compression worthwhile.
func labValue(codec string) string { return strings.Repeat(codec, 50) }

func startClientLab(t *testing.T) *brokerlab.Lab {
	lab := labtest.Start(t, brokerlab.Config{
		Users:    map[string]string{labUser: labPassword},
		Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"},
	})
	if err := lab.CreateTopic(labTopic, 3, 3, nil); err != nil {
		t.Fatal(err)
	}
	return lab
}

func checkLabValues(t *testing.T, got []string) {
	t.Helper()
	var want []string
	for _, codec := range labCodecs() {
		want = append(want, labValue(codec))
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("read back %q, want %q", got, want)
	}
}

func TestKcatUsesTheLab(t *testing.T) {
	bootstrap := strings.Join(startClientLab(t).Addrs(), ",")
	kcat := func(input string, args ...string) string {
		cmd := exec.CommandContext(patientContext(t), "kcat", append([]string{
			"-b", bootstrap, "-X", "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=PLAIN",
			"-X", "sasl.username=" + labUser, "-X", "sasl.password=" + labPassword,
		}, args...)...)
		var stderr strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("kcat (Debian package kcat) %q: %v\n%s", args, err, &stderr)
		}
		return string(out)
	}
	for _, codec := range labCodecs() {
		kcat(labValue(codec)+"\n", "-P", "-t", labTopic, "-z", codec, "-X", "enable.idempotence=true")
	}
	checkLabValues(t, strings.Fields(kcat("", "-C", "-t", labTopic, "-e", "-q")))
	checkLabValues(t,
		strings.Fields(kcat("", "-X", "auto.offset.reset=earliest", "-c", "5", "-q", "-G", "readers", labTopic)))
}

func TestSaramaUsesTheLab(t *testing.T) {
	addrs := startClientLab(t).Addrs()
	config := func() *sarama.Config {
		c := sarama.NewConfig()
		c.Net.SASL.Enable, c.Net.SASL.User, c.Net.SASL.Password = true, labUser, labPassword
		c.Producer.Return.Successes, c.Producer.RequiredAcks = true, sarama.WaitForAll
		return c
	}
	consumer, err := sarama.NewConsumer(addrs, config())
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	var values []string
	for _, codec := range labCodecs() {
		c := config()
		if err := c.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
			t.Fatal(err)
		}
		producer, err := sarama.NewSyncProducer(addrs, c)
		if err != nil {
			t.Fatal(err)
		}
		partition, offset, err := producer.SendMessage(&sarama.ProducerMessage{
			Topic: labTopic, Key: sarama.StringEncoder(codec), Value: sarama.StringEncoder(labValue(codec)),
		})
		if err := errors.Join(err, producer.Close()); err != nil {
			t.Fatal(err)
		}
		reader, err := consumer.ConsumePartition(labTopic, partition, offset)
		if err != nil {
			t.Fatal(err)
		}
		select {
		case message := <-reader.Messages():
			values = append(values, string(message.Value))
		case <-patientContext(t).Done():
			t.Fatalf("no record came at %d/%d", partition, offset)
		}
		if err := reader.Close(); err != nil {
			t.Fatal(err)
		}
	}
	checkLabValues(t, values)
}

func TestTheJavaClientUsesTheLab(t *testing.T) {
	java, bootstrap := distribution(t), strings.Join(startClientLab(t).Addrs(), ",")
	out, err := java.Run(patientContext(t), "testdata/LabRoundTrip.java", bootstrap, labTopic, labUser, labPassword)
	if err != nil {
		t.Fatal(err)
	}
	checkLabValues(t, strings.Fields(out))
}
