package kafka

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Program is a Java program to run on a distribution's class path.
type Program struct {
	// Main is a class name, or the path of a .java file with no package
	// declaration, which is compiled once and cached.
	Main string
	Args []string
	// JVMArgs come after the defaults, and so override them.
	JVMArgs []string
	// Stock leaves the JVM's compiler, collector and heap as Java chooses them,
	// for measurements. Otherwise they are set for a quick start on few cores.
	Stock bool
}

// Command returns the program's command, not yet started. The process ends with
// ctx, or with the calling process.
func (d *Distribution) Command(ctx context.Context, p Program) (*exec.Cmd, error) {
	launcher, err := d.compile(ctx, "Launcher.java", launcherSource)
	if err != nil {
		return nil, err
	}
	classPath := []string{filepath.Join(d.dir, "*"), launcher}
	if class, ok := strings.CutSuffix(filepath.Base(p.Main), ".java"); ok {
		source, err := os.ReadFile(p.Main)
		if err != nil {
			return nil, err
		}
		classes, err := d.compile(ctx, class+".java", source)
		if err != nil {
			return nil, err
		}
		classPath, p.Main = append(classPath, classes), class
	}
	args := []string{
		"-cp", strings.Join(classPath, string(os.PathListSeparator)),
		"-Dfile.encoding=UTF-8", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
	}
	if !p.Stock {
		args = append(args, "-Xmx512m", "-Xmn64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
			"-XX:-UsePerfData", "-XX:MetaspaceSize=128m",
			"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-XX:-PrintWarnings")
	}
	args = slices.Concat(args, p.JVMArgs, []string{"Launcher", strconv.Itoa(os.Getpid()), p.Main}, p.Args)
	return exec.CommandContext(ctx, "java", args...), nil
}

// Run runs a class or a .java file to its end and returns its standard output.
// If it fails, the error holds its standard error.
func (d *Distribution) Run(ctx context.Context, main string, args ...string) (string, error) {
	cmd, err := d.Command(ctx, Program{Main: main, Args: args})
	if err != nil {
		return "", err
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %q: %w\n%s%s", main, args, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Tool runs one of Apache's tools by the name of its script, such as
// "kafka-consumer-groups", and returns its standard output.
func (d *Distribution) Tool(ctx context.Context, script string, args ...string) (string, error) {
	class, err := d.ToolClass(script)
	if err != nil {
		return "", err
	}
	return d.Run(ctx, class, args...)
}

// ToolClass returns the main class behind one of Apache's scripts.
func (d *Distribution) ToolClass(script string) (string, error) {
	const tools = "org.apache.kafka.tools."
	configs := tools + "ConfigCommand"
	if !d.AtLeast(4, 4) {
		configs = "kafka.admin.ConfigCommand"
	}
	acls := tools + "AclCommand"
	if !d.AtLeast(4, 0) {
		acls = "kafka.admin.AclCommand"
	}
	class, ok := map[string]string{
		"kafka-acls":                acls,
		"kafka-cluster":             tools + "ClusterTool",
		"kafka-configs":             configs,
		"kafka-console-consumer":    tools + "consumer.ConsoleConsumer",
		"kafka-consumer-groups":     tools + "consumer.group.ConsumerGroupCommand",
		"kafka-delete-records":      tools + "DeleteRecordsCommand",
		"kafka-features":            tools + "FeatureCommand",
		"kafka-get-offsets":         tools + "GetOffsetShell",
		"kafka-groups":              tools + "GroupsCommand",
		"kafka-leader-election":     tools + "LeaderElectionCommand",
		"kafka-log-dirs":            tools + "LogDirsCommand",
		"kafka-metadata-quorum":     tools + "MetadataQuorumCommand",
		"kafka-producer-perf-test":  tools + "ProducerPerformance",
		"kafka-reassign-partitions": tools + "reassign.ReassignPartitionsCommand",
		"kafka-share-groups":        tools + "consumer.group.ShareGroupCommand",
		"kafka-storage":             "kafka.tools.StorageTool",
		"kafka-streams-groups":      tools + "streams.StreamsGroupCommand",
		"kafka-topics":              tools + "TopicCommand",
		"kafka-transactions":        tools + "TransactionsCommand",
	}[script]
	if !ok {
		return "", fmt.Errorf("no class is known for %q: give its class to Run", script)
	}
	return class, nil
}
