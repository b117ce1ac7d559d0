package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// DefaultVersion is the release that runs when KAFKA_VERSION is not set.
const DefaultVersion = "4.4.0"

//go:embed Launcher.java
var launcherSource []byte

var (
	versionPattern  = regexp.MustCompile(`^(\d{1,3})\.(\d{1,3})\.\d+$`)
	artifactPattern = regexp.MustCompile(`^([\w.-]+):([\w.-]+):([\w.-]+)$`)
)

// A Distribution is the jars of one Kafka release, ready to run.
type Distribution struct {
	Version      string
	major, minor int
	dir          string
}

// Install returns a release, downloading it unless it is cached. An empty
// version means KAFKA_VERSION, or else [DefaultVersion]. Artifacts, each written
// group:artifact:version, join the class path with their dependencies.
func Install(ctx context.Context, version string, artifacts ...string) (*Distribution, error) {
	d := &Distribution{Version: cmp.Or(version, os.Getenv("KAFKA_VERSION"), DefaultVersion)}
	m := versionPattern.FindStringSubmatch(d.Version)
	if m == nil {
		return nil, fmt.Errorf("%q is not a Kafka version such as %s", d.Version, DefaultVersion)
	}
	d.major, _ = strconv.Atoi(m[1])
	d.minor, _ = strconv.Atoi(m[2])
	if err := need("java", "javac"); err != nil {
		return nil, err
	}
	var err error
	d.dir, err = resolve(ctx, "kafka-"+d.Version, append([]string{
		"org.apache.kafka:kafka_2.13:" + d.Version,
		"org.apache.kafka:kafka-tools:" + d.Version,
		"org.slf4j:slf4j-simple:1.7.36",
	}, artifacts...))
	if err != nil {
		return nil, err
	}
	return d, nil
}

// AtLeast reports whether the release is major.minor or later.
func (d *Distribution) AtLeast(major, minor int) bool {
	return d.major > major || d.major == major && d.minor >= minor
}

// ZooKeeper reports whether clusters of this release run in ZooKeeper mode.
func (d *Distribution) ZooKeeper() bool { return !d.AtLeast(4, 0) }

// Jar returns the path of one artifact, written group:artifact:version, and
// downloads it unless it is cached. Use it for agents, which stay off the class path.
func Jar(ctx context.Context, artifact string) (string, error) {
	dir, err := resolve(ctx, "jar", []string{artifact})
	if err != nil {
		return "", err
	}
	_, name, _ := strings.Cut(artifact, ":")
	return filepath.Join(dir, strings.ReplaceAll(name, ":", "-")+".jar"), nil
}

// resolve returns a directory that holds the artifacts and all they depend on.
func resolve(ctx context.Context, name string, artifacts []string) (string, error) {
	var pom strings.Builder
	pom.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>kroute</groupId>" +
		"<artifactId>conformance</artifactId><version>1</version><dependencies>\n")
	for _, a := range artifacts {
		m := artifactPattern.FindStringSubmatch(a)
		if m == nil {
			return "", fmt.Errorf("artifact %q is not group:artifact:version", a)
		}
		fmt.Fprintf(&pom,
			"<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			m[1], m[2], m[3])
	}
	pom.WriteString("</dependencies></project>\n")
	return cached(name, "pom.xml", []byte(pom.String()), func(dir string) error {
		return build(ctx, dir, "mvn", "--batch-mode", "--quiet",
			"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
			"-DincludeScope=runtime", "-DoutputDirectory=.",
			// Kafka 3 brings a logging back end of its own, which would compete with ours.
			"-DexcludeArtifactIds=slf4j-reload4j")
	})
}

// compile returns a directory that holds the classes of one source file.
func (d *Distribution) compile(ctx context.Context, file string, source []byte) (string, error) {
	return cached("classes-"+filepath.Base(d.dir), file, source, func(dir string) error {
		return build(ctx, dir, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "--release", "17",
			"-encoding", "UTF-8", "-cp", filepath.Join(d.dir, "*"), "-d", ".", file)
	})
}

// cached returns the cache directory for one input file, filling it first if it
// is missing. The directory appears by a rename, so it is never seen half made,
// and processes that race for it both succeed.
func cached(name, file string, content []byte, fill func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root = filepath.Join(root, "kroute")
	sum := sha256.Sum256(content)
	dir := filepath.Join(root, fmt.Sprintf("%s-%x", name, sum[:6]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	tmp, err := os.MkdirTemp(root, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tmp)
	if err := os.WriteFile(filepath.Join(tmp, file), content, 0o644); err != nil {
		return "", err
	}
	if err := fill(tmp); err != nil {
		return "", fmt.Errorf("preparing %s: %w", name, err)
	}
	if err := os.Rename(tmp, dir); err != nil {
		if _, statErr := os.Stat(dir); statErr != nil {
			return "", err
		}
	}
	return dir, nil
}

func build(ctx context.Context, dir, program string, args ...string) error {
	if err := need(program); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func need(programs ...string) error {
	for _, p := range programs {
		if _, err := exec.LookPath(p); err != nil {
			return fmt.Errorf("running Apache Kafka needs a JDK (17 or later) and Maven on PATH: %w", err)
		}
	}
	return nil
}
