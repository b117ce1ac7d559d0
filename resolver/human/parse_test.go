package human_test

import (
	"testing"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d": 168 * time.Hour, "1h30m": 90 * time.Minute, "1.5s": 1500 * time.Millisecond, "7 ms": 7 * time.Millisecond,
		"2w": 336 * time.Hour, "0s": 0,
	} {
		if got, err := human.ParseDuration(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "-1d", "6M", "1y", "1,5h", "7d!", "1h30", "99999w"} {
		if got, err := human.ParseDuration(text); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}

func TestParseRate(t *testing.T) {
	for text, want := range map[string]int64{"5": 5, "50MB": 50e6, "50mb": 50e6, "1KiB/s": 1024} {
		if got, err := human.ParseRate(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "1.5", "50M", "100Mb", "1Gb/s", "100Mbit", "100Mbps", "5MB/h"} {
		if got, err := human.ParseRate(text); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"50GiB": 50 << 30, "1.5 MB": 1500000, "1.5kib": 1536, "0B": 0} {
		if got, err := human.ParseSize(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "50G", "1.5B", "7d", "-1GiB", "99999999TiB"} {
		if got, err := human.ParseSize(text); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}
