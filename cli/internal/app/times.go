package app

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

// ParseTime reads ISO 8601. A time with no zone is UTC, as in Apache's tool.
func ParseTime(value string) (time.Time, error) {
	value = strings.Replace(strings.ToUpper(strings.TrimSpace(value)), " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, value); err == nil {
				return t, nil
			}
		}
	}
	t, err := time.Parse(time.DateOnly, value)
	if err != nil {
		return t, errors.New(
			"write a time as 2026-03-01T09:00:00, with optional milliseconds and a zone such as Z or +01:00")
	}
	return t, nil
}

// ParseLookBack reads a duration as Java writes it (PnDTnHnMnS), as Go does, or with days and weeks.
func ParseLookBack(value string) (time.Duration, error) {
	iso := regexp.MustCompile(`^P(?:(\d{1,5})D)?(?:T((?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?))?$`)
	if m := iso.FindStringSubmatch(strings.ToUpper(value)); m != nil {
		value = strings.ToLower(m[2])
		if days, err := strconv.Atoi(m[1]); err == nil {
			value = strconv.Itoa(24*days) + "h" + value
		}
	}
	d, err := time.ParseDuration(value)
	if err != nil {
		d, err = human.ParseDuration(value)
	}
	if err != nil || d < 0 {
		return 0, errors.New("write a duration that is not negative, as P1DT2H30M or 1d2h30m")
	}
	return d, nil
}
