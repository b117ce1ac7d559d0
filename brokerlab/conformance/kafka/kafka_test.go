package kafka_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

func TestBadConfigIsNamed(t *testing.T) {
	for want, cfg := range map[string]kafka.Config{
		`"latest" is not a Kafka version`:     {Version: "latest"},
		`"jmx" is not group:artifact:version`: {Artifacts: []string{"jmx"}},
		"1 to 9 nodes, not -1":                {Nodes: -1},
	} {
		if _, err := kafka.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", cfg, err, want)
		}
	}
}

func TestMissingJavaIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := kafka.Start(t.Context(), kafka.Config{}); err == nil || !strings.Contains(err.Error(), "needs a JDK") {
		t.Fatalf("got %v", err)
	}
}

func TestNodeThatCannotStartShowsWhy(t *testing.T) {
	_, err := kafka.Start(t.Context(), kafka.Config{
		Nodes: 1, JVMArgs: func(int32) []string { return []string{"-XX:+NoSuchOption"} },
	})
	if err == nil || !strings.Contains(err.Error(), "node 1 exited") || !strings.Contains(err.Error(), "NoSuchOption") {
		t.Fatalf("got %v", err)
	}
}

// TestJavaEndsWithItsParent runs itself as that parent, and kills it.
func TestJavaEndsWithItsParent(t *testing.T) {
	const parentMode = "KROUTE_TEST_SCRATCH"
	if os.Getenv(parentMode) != "" {
		d, err := kafka.Install(t.Context(), "")
		if err != nil {
			t.Fatal(err)
		}
		java, err := d.Command(t.Context(), kafka.Program{Main: "testdata/Sleeper.java",
			JVMArgs: []string{"-Dlauncher.scratch=" + os.Getenv(parentMode)}})
		if err != nil {
			t.Fatal(err)
		}
		java.Stdout = os.Stdout
		t.Fatal(java.Run())
	}

	scratch := filepath.Join(t.TempDir(), "scratch")
	if err := os.MkdirAll(filepath.Join(scratch, "data"), 0o755); err != nil {
		t.Fatal(err)
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.Stdout = append(os.Environ(), parentMode+"="+scratch), w
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	out := bufio.NewReader(r)
	if line, err := out.ReadString('\n'); line != "asleep\n" {
		rest, _ := io.ReadAll(out)
		t.Fatalf("got %q, %v: %s", line, err, rest)
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // It reports the kill.

	// The pipe ends when its last writer, the JVM, does.
	if err := r.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(out); err != nil {
		t.Fatalf("the JVM outlived its parent: %v", err)
	}
	if _, err := os.Stat(scratch); !os.IsNotExist(err) {
		t.Errorf("its files outlived it: %v", err)
	}
}
