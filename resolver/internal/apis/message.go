package apis

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ShallowCopy copies the struct behind a request or response.
func ShallowCopy[M interface{ Key() int16 }](m M) M {
	original := reflect.ValueOf(m)
	if original.Kind() != reflect.Pointer {
		return m
	}
	copied := reflect.New(original.Type().Elem())
	copied.Elem().Set(original.Elem())
	return copied.Interface().(M)
}

// TopCode gives a reply's top-level error code, which kmsg has no method for.
func TopCode(resp kmsg.Response) int16 {
	if v := reflect.Indirect(reflect.ValueOf(resp)); v.Kind() == reflect.Struct {
		if code := v.FieldByName("ErrorCode"); code.CanInt() {
			return int16(code.Int())
		}
	}
	return 0
}
