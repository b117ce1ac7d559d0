package groups

import (
	"testing"
	"time"
)

func TestResetTimes(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.FixedZone("east", 3600))
	for _, tc := range []struct{ flag, value, want string }{
		{"to-datetime", "2026-03-01T09:00:00.250", "2026-03-01T09:00:00.25Z"},
		{"to-datetime", "2026-03-01T09:00:00.000+01:00", "2026-03-01T08:00:00Z"},
		{"to-datetime", "2026-03-01T09:00:00-0230", "2026-03-01T11:30:00Z"},
		{"to-datetime", "2026-03-01 09:00z", "2026-03-01T09:00:00Z"},
		{"to-datetime", "2026-03-01", "2026-03-01T00:00:00Z"},
		{"to-datetime", "01/03/2026", ""},
		{"to-datetime", "1969-12-31T23:59:59.999", ""},
		{"by-duration", "P1DT2H30M0.5S", "2026-03-01T08:29:59.5Z"},
		{"by-duration", "p1d", "2026-03-01T11:00:00Z"},
		{"by-duration", "90m", "2026-03-02T09:30:00Z"},
		{"by-duration", "1d1h", "2026-03-01T10:00:00Z"},
		{"by-duration", "P1M", ""},
		{"by-duration", "PT", ""},
		{"by-duration", "-1h", ""},
	} {
		o := resetOptions{datetime: tc.value}
		if tc.flag == "by-duration" {
			o = resetOptions{duration: tc.value}
		}
		_, err := o.target(now)
		if got := o.instant.Format(time.RFC3339Nano); (err != nil) != (tc.want == "") || err == nil && got != tc.want {
			t.Errorf("--%s %s gave %s, %v; want %q", tc.flag, tc.value, got, err, tc.want)
		}
	}
}
