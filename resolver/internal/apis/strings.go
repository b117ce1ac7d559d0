package apis

import (
	"fmt"
	"math"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxStringBytes is the longest string that Kafka reads. It hangs up on a longer one.
const MaxStringBytes = math.MaxInt16

// LongStringError says that a string is too long for the wire. It leaves the
// string out, which may be a secret.
type LongStringError struct {
	Field string
	Bytes int
}

func (e *LongStringError) Error() string {
	return fmt.Sprintf("%s has %d bytes, and Kafka takes at most %d", e.Field, e.Bytes, MaxStringBytes)
}

// CheckStrings returns a [*LongStringError] if req holds a string that is too long.
func CheckStrings(req kmsg.Request) error {
	if long := findLongString(reflect.ValueOf(req)); long != nil {
		long.Field = kmsg.NameForKey(req.Key()) + long.Field
		return long
	}
	return nil
}

func findLongString(v reflect.Value) *LongStringError {
	switch v.Kind() {
	case reflect.String:
		if v.Len() > MaxStringBytes {
			return &LongStringError{Bytes: v.Len()}
		}
	case reflect.Pointer:
		return findLongString(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return nil // Records are bytes, which may be far longer.
		}
		for i := range v.Len() {
			if long := findLongString(v.Index(i)); long != nil {
				long.Field = fmt.Sprintf("[%d]%s", i, long.Field)
				return long
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if long := findLongString(v.Field(i)); long != nil {
				long.Field = "." + v.Type().Field(i).Name + long.Field
				return long
			}
		}
	}
	return nil
}
