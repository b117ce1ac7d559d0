package human

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a duration such as "7d", "1h30m" or "1.5s". Its units are
// ms, s, m, h, d and w, in lower case, since M could mean months.
func ParseDuration(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	total, ok := sumOfUnits(text, map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day,
	})
	if !ok {
		return 0, errors.New("write a duration such as 7d or 1h30m, in ms, s, m, h, d or w, below 290 years")
	}
	return total, nil
}

// ParseSize reads a number of bytes such as "50GiB" or "1.5 MB", in any letter
// case. A bare G is refused, since it could mean either of the two.
func ParseSize(text string) (int64, error) {
	total, ok := sumOfUnits(strings.ToLower(text), map[string]int64{
		"b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	})
	if !ok {
		return 0, errors.New("write a whole number of bytes such as 50GiB, in B, KiB, MiB, GiB, TiB, kB, MB, GB or TB")
	}
	return total, nil
}

// ParseRate reads bytes a second, as a plain number or a size such as "50MB" or "50MB/s".
// It refuses "50Mb", which in a rate often means megabits.
func ParseRate(text string) (int64, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if bits.MatchString(text) {
		return 0, errors.New("that reads as bits; write bytes a second, with a capital B")
	}
	n, err := ParseSize(strings.TrimSuffix(text, "/s"))
	if err != nil {
		return 0, errors.New("write a whole number of bytes a second, such as 50000000, 50MB or 48MiB")
	}
	return n, nil
}

var bits = regexp.MustCompile(`[KMGT]i?b|bit|bps`)

// quantity matches a number and its unit at the start of a text.
var quantity = regexp.MustCompile(`^\s*(\d{1,19}(?:\.\d{1,19})?) ?([a-z]+)\s*`)

// sumOfUnits adds up quantities exactly. It fails unless the sum is a whole number that fits.
func sumOfUnits[N ~int64](text string, units map[string]N) (N, bool) {
	sum := new(big.Rat)
	for {
		match := quantity.FindStringSubmatch(text)
		if match == nil || units[match[2]] == 0 {
			return 0, false
		}
		number, _ := new(big.Rat).SetString(match[1]) // The pattern allows only numbers.
		sum.Add(sum, number.Mul(number, big.NewRat(int64(units[match[2]]), 1)))
		text = text[len(match[0]):]
		if text == "" {
			return N(sum.Num().Int64()), sum.IsInt() && sum.Num().IsInt64()
		}
	}
}
