package metadata

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

func shareGroupDefs() []Def {
	return []Def{
		boolean("errors.deadletterqueue.copy.record.enable", false),
		text("errors.deadletterqueue.topic.name", "").obeying(notReserved),
		text("share.auto.offset.reset", "latest").obeying(resetStrategy),
		integer("share.delivery.count.limit", 5, 2).from("group.share.delivery.count.limit"),
		integer("share.heartbeat.interval.ms", 5000, 1).from("group.share.heartbeat.interval.ms"),
		text("share.isolation.level", "read_uncommitted", "read_committed", "read_uncommitted"),
		integer("share.partition.max.record.locks", 2000, 100).from("group.share.partition.max.record.locks"),
		integer("share.record.lock.duration.ms", 30000, 1000).from("group.share.record.lock.duration.ms"),
		boolean("share.renew.acknowledge.enable", true),
		integer("share.session.timeout.ms", 45000, 1).from("group.share.session.timeout.ms"),
	}
}

func shareBrokerDefs() []Def {
	return append(readOnly(
		integer("group.share.delivery.count.limit", 5, 2).upTo(10),
		integer("group.share.heartbeat.interval.ms", 5000, 1),
		integer("group.share.max.delivery.count.limit", 10, 5).upTo(25),
		integer("group.share.max.heartbeat.interval.ms", 15000, 1),
		integer("group.share.max.partition.max.record.locks", 4000, 2000).upTo(10000),
		integer("group.share.max.record.lock.duration.ms", 60000, 30000).upTo(3600000),
		integer("group.share.max.session.timeout.ms", 60000, 1),
		integer("group.share.max.share.sessions", 2000, 1),
		integer("group.share.max.size", 200, 1).upTo(1000),
		integer("group.share.min.delivery.count.limit", 2, 2).upTo(5),
		integer("group.share.min.heartbeat.interval.ms", 5000, 1),
		integer("group.share.min.partition.max.record.locks", 100, 100).upTo(2000),
		integer("group.share.min.record.lock.duration.ms", 15000, 1000).upTo(30000),
		integer("group.share.min.session.timeout.ms", 45000, 1),
		integer("group.share.partition.max.record.locks", 2000, 100).upTo(10000),
		integer("group.share.record.lock.duration.ms", 30000, 1000).upTo(3600000),
		integer("group.share.session.timeout.ms", 45000, 1),
		integer("share.coordinator.append.linger.ms", -1, -1),
		integer("share.coordinator.load.buffer.size", 5*mebibyte, 1),
		short("share.coordinator.state.topic.min.isr", 2, 1),
		integer("share.coordinator.state.topic.num.partitions", 50, 1),
		short("share.coordinator.state.topic.replication.factor", 3, 1),
		integer("share.coordinator.state.topic.segment.bytes", 100*mebibyte, mebibyte),
		integer("share.coordinator.threads", 1, 1).upTo(maxThreads),
		integer("share.coordinator.write.timeout.ms", 5000, 1),
	),
		boolean("errors.deadletterqueue.auto.create.topics.enable", false),
		text("errors.deadletterqueue.topic.name.prefix", "dlq."),
	)
}

// IsShareMemberID reports whether a share consumer may call itself id.
func IsShareMemberID(id string) bool {
	const uuidLength = 36
	return id != "" && utf8.RuneCountInString(id) <= uuidLength
}

func notReserved(topic string) error {
	if strings.HasPrefix(topic, "__") {
		return errors.New("want a topic whose name does not start with __")
	}
	return nil
}

func resetStrategy(value string) error {
	if _, ok := ResetAge(value); !ok && value != "earliest" && value != "latest" {
		return errors.New("want earliest, latest or a duration such as by_duration:PT1H")
	}
	return nil
}

var byDuration = regexp.MustCompile(`^by_duration:(?i:P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d*)?)S)?)?)$`)

// ResetAge returns the ISO 8601 duration in a value of share.auto.offset.reset, if it has one.
func ResetAge(strategy string) (age time.Duration, ok bool) {
	parts := byDuration.FindStringSubmatch(strategy)
	if parts == nil || strings.HasSuffix(strings.ToUpper(strategy), "T") {
		return 0, false
	}
	var total float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if count, err := strconv.ParseFloat(parts[i+1], 64); err == nil {
			total += count * float64(unit)
			ok = true
		}
	}
	return time.Duration(math.Min(total, float64(forever))), ok
}
