package group

import "time"

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// nullable is the inverse of text.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
