package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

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

func appendStrings(dst []byte, list []string) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(list))
	for _, s := range list {
		dst = kbin.AppendCompactString(dst, s)
	}
	return dst
}

func readStrings(b *kbin.Reader) (list []string) {
	for range b.CompactArrayLen() {
		list = append(list, b.CompactString())
	}
	return list
}
