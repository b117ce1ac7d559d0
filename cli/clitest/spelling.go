package clitest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// These keys were released before the rules of [CheckSpelling], and stay as they are. Add none.
const (
	releasedTimes     = "sampled_at certificate_expires time"
	releasedDurations = "seconds timeout_ms round_trip_ms p50_ms p99_ms total_ms request_queue_ms local_ms " +
		"remote_ms response_queue_ms send_ms"
	releasedOptional = "next adding_replicas removing_replicas size_at_least old_log_dirs log_dirs time " +
		"topic broker group"
	releasedBlanks = "name protocol_type rack new_leader"
)

// freeText are the keys that show what a user wrote, which can be empty.
const freeText = "key value metadata"

var soundsLikeATime = regexp.MustCompile(`(^|_)(at|time|date|since|age|duration|timeout|` +
	`ms|millis|milliseconds|nanos|nanoseconds|secs|minutes|hours|days)$`)

// CheckSpelling holds a command's JSON to the rules under Output in docs/cli.md. Other output passes.
func CheckSpelling(stdout string) error {
	var faults []error
	for line := range strings.Lines(stdout) {
		var envelope map[string]any
		if json.Unmarshal([]byte(line), &envelope) == nil && envelope["complete"] != nil {
			faults = append(faults, checkValue("", "", envelope))
		}
	}
	return errors.Join(faults...)
}

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

func checkValue(path, key string, value any) error {
	var faults []error
	if fault := misspelling(key, value); fault != "" {
		faults = append(faults, fmt.Errorf("%s is %#v, but %s", path, value, fault))
	}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if key != "configs" { // Its keys and values are Kafka's.
				faults = append(faults, checkValue(path+"."+name, name, field))
			}
		}
	case []any:
		for _, element := range value {
			faults = append(faults, checkValue(path+"[]", "", element))
		}
		faults = append(faults, checkSameKeys(path, value))
	}
	return errors.Join(faults...)
}

func misspelling(key string, value any) string {
	const year2000, year2300 = 946e9, 1e13 // in Unix milliseconds
	number, isNumber := value.(float64)
	text, isText := value.(string)
	_, notATime := time.Parse(time.RFC3339, text)
	switch {
	case among(releasedTimes, key), among(releasedDurations, key), isText && among(freeText, key):
		return ""
	case strings.HasSuffix(key, "timestamp") || strings.HasSuffix(key, "_seconds"):
		if value != nil && !isNumber {
			return "a time or a duration is a number"
		}
	case notATime == nil, number > year2000 && number < year2300 && !strings.HasSuffix(key, "bytes"),
		soundsLikeATime.MatchString(key):
		return "a time is Unix milliseconds in a key that ends in timestamp, and a duration's key ends in _seconds"
	}
	if (number == -1 || isText && text == "") && !among(releasedBlanks, key) {
		return "what is absent or unknown is null"
	}
	return ""
}

func checkSameKeys(path string, list []any) error {
	counts := map[string]int{}
	for _, element := range list {
		object, _ := element.(map[string]any)
		for key := range object {
			counts[key]++
		}
	}
	for key, count := range counts {
		if count < len(list) && !among(releasedOptional, key) {
			return fmt.Errorf("only some of %s have %s, but what is absent is null", path, key)
		}
	}
	return nil
}
