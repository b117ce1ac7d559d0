package cli

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver/admin"
)

// parseResetTarget reads a target flag that names no file. Numbers are always
// decimal: an offset with a leading zero must not turn octal.
func parseResetTarget(flag, value string, now time.Time) (resetTarget, error) {
	switch flag {
	case "to-earliest":
		return resetTarget{to: admin.ToEarliest()}, nil
	case "to-latest":
		return resetTarget{to: admin.ToLatest()}, nil
	case "to-current":
		return resetTarget{to: admin.ToCurrent()}, nil
	case "from-group":
		return resetTarget{to: admin.ToGroup(value), namesPartitions: true}, nil
	case "to-offset":
		offset, err := strconv.ParseInt(value, 10, 64)
		if err != nil || offset < 0 {
			return resetTarget{}, errors.New("an offset is a whole number from 0; see also --to-earliest, --to-latest and --shift-by")
		}
		return resetTarget{to: admin.ToOffset(offset)}, nil
	case "shift-by":
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return resetTarget{}, errors.New("not a whole number")
		}
		return resetTarget{to: admin.ShiftBy(n)}, nil
	case "by-duration":
		d, err := parseLookBack(value)
		if err != nil {
			return resetTarget{}, err
		}
		return timeTarget(now.Add(-d))
	}
	t, err := parseDatetime(value)
	if err != nil {
		return resetTarget{}, err
	}
	return timeTarget(t)
}

func timeTarget(t time.Time) (resetTarget, error) {
	if t.UnixMilli() < 0 {
		return resetTarget{}, errors.New("that is before 1970; use --to-earliest")
	}
	t = t.UTC().Truncate(time.Millisecond)
	return resetTarget{to: admin.ToTime(t), instant: t}, nil
}

// parseDatetime reads ISO 8601. A time with no zone is UTC, as in Apache's tool.
func parseDatetime(value string) (time.Time, error) {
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
		return time.Time{}, errors.New("write a time as 2026-03-01T09:00:00, with optional milliseconds and a zone such as Z or +01:00")
	}
	return t, nil
}

// parseLookBack reads a duration as Java writes it (PnDTnHnMnS) or as Go does.
func parseLookBack(value string) (time.Duration, error) {
	iso := regexp.MustCompile(`^P(?:(\d{1,5})D)?(?:T((?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?))?$`)
	if m := iso.FindStringSubmatch(strings.ToUpper(value)); m != nil {
		value = strings.ToLower(m[2])
		if days, err := strconv.Atoi(m[1]); err == nil {
			value = strconv.Itoa(24*days) + "h" + value
		}
	}
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return 0, errors.New("write a duration that is not negative, as P1DT2H30M or 26h30m")
	}
	return d, nil
}
