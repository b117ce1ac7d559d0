package admin

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// topicRetention is how a topic gets rid of its records.
type topicRetention struct {
	// retention is -1 if unknown, and Forever if nothing is deleted by time.
	retention time.Duration
	// localRetention is the age from which records may be in tiered storage only.
	localRetention         time.Duration
	sizeLimited, compacted bool
}

// readRetention fills in the topics that it can read.
func (r *BacklogReader) readRetention(ctx context.Context, topics map[string]*topicRetention) error {
	var names []string
	var failed []*resolver.ItemError
	for name := range topics {
		if r.denied(denial{name, kmsg.ACLOperationDescribeConfigs}) {
			item := resolver.ConfigItem(kadm.ConfigResourceTopic, name)
			failed = append(failed, item.Failed(kerr.TopicAuthorizationFailed))
		} else {
			names = append(names, name)
		}
	}
	var err error
	if len(names) > 0 {
		var resources kadm.ResourceConfigs
		query := configQuery{kind: kadm.ConfigResourceTopic, keys: []string{
			"cleanup.policy", "retention.ms", "retention.bytes", "remote.storage.enable", "local.retention.ms",
		}}
		resources, err = r.client.describeConfigs(ctx, query, names)
		for _, resource := range resources {
			r.noteIfDenied(denial{resource.Name, kmsg.ACLOperationDescribeConfigs}, resource.Err)
			if resource.Err == nil {
				*topics[resource.Name] = retentionOf(resource)
			}
		}
	}
	return resolver.Wrap(resolver.Join(err, resolver.Partial(failed)), "reading the retention")
}

// likelyOldest is the age that hardly any record of the topic exceeds. A segment
// stays until its newest record expires, which can take twice the retention.
func (t *topicRetention) likelyOldest() time.Duration {
	const kafkaDefault = 7 * 24 * time.Hour
	if t.retention < 0 {
		return 2 * kafkaDefault
	}
	return 2 * min(max(t.retention, kafkaDefault), Forever/2)
}

func retentionOf(resource kadm.ResourceConfig) topicRetention {
	value := func(key string) string {
		config, _ := FindConfig(resource, key)
		return config.MaybeValue()
	}
	policies := strings.Split(strings.ReplaceAll(value("cleanup.policy"), " ", ""), ",")
	t := topicRetention{retention: Forever, localRetention: Forever, compacted: slices.Contains(policies, "compact")}
	if _, hasPolicy := FindConfig(resource, "cleanup.policy"); !hasPolicy {
		t.retention = -1
	}
	if slices.Contains(policies, "delete") {
		t.retention = retentionTime(value("retention.ms"))
		size, err := strconv.ParseInt(value("retention.bytes"), 10, 64)
		t.sizeLimited = err == nil && size >= 0
	}
	if local := retentionTime(value("local.retention.ms")); local >= 0 && value("remote.storage.enable") == "true" {
		t.localRetention = local
	}
	return t
}

// retentionTime reads milliseconds, where a negative number sets no limit. It
// returns -1 for what is no number.
func retentionTime(value string) time.Duration {
	millis, err := strconv.ParseInt(value, 10, 64)
	switch {
	case err != nil:
		return -1
	case millis < 0 || millis >= Forever.Milliseconds():
		return Forever
	}
	return time.Duration(millis) * time.Millisecond
}
