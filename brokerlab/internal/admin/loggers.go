package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

const rootLogger = "root"

// loggers stores levels for some of Kafka's loggers. As on Kafka, they belong to
// one run of one broker and never reach the controller.
type loggers struct {
	mu sync.Mutex
	// levels is empty for a logger that follows the root.
	levels map[string]string
}

func newLoggers() *loggers {
	return &loggers{levels: map[string]string{
		rootLogger: "INFO", "kafka": "", "kafka.authorizer.logger": "", "kafka.controller": "",
		"kafka.network.RequestChannel$": "", "kafka.request.logger": "", "kafka.server.KafkaApis": "",
		"kafka.server.ReplicaManager": "", "org.apache.kafka": "", "state.change.logger": "",
	}}
}

func (l *loggers) describe() (entries []configEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(l.levels)) {
		entries = append(entries, configEntry{
			Name: name, Value: new(cmp.Or(l.levels[name], l.levels[rootLogger])),
			Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig,
		})
	}
	return entries
}

func (l *loggers) alter(changes []controller.ConfigChange, validateOnly bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	levels, valid := maps.Clone(l.levels), []string{"FATAL", "ERROR", "WARN", "INFO", "DEBUG", "TRACE"}
	for _, change := range changes {
		_, exists := levels[change.Name]
		set := change.Op == kmsg.IncrementalAlterConfigOpSet
		switch {
		case !set && change.Op != kmsg.IncrementalAlterConfigOpDelete:
			return metadata.Refuse(kerr.InvalidRequest, "a logger's level can only be set or deleted")
		case !exists:
			return metadata.Refuse(kerr.InvalidConfig, "there is no logger %q", change.Name)
		case set && !slices.Contains(valid, change.Value):
			return metadata.Refuse(kerr.InvalidConfig, "unknown level %q: want one of %s",
				change.Value, strings.Join(valid, ", "))
		case set:
			levels[change.Name] = change.Value
		case change.Name == rootLogger:
			return metadata.Refuse(kerr.InvalidRequest, "the root logger must keep a level")
		default:
			levels[change.Name] = ""
		}
	}
	if !validateOnly {
		l.levels = levels
	}
	return nil
}
