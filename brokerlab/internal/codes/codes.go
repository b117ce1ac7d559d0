// Package codes reads and writes the error codes of any Kafka response. It
// relies on kmsg naming every such field ErrorCode.
package codes

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const codeField = "ErrorCode"

// Reader finds the error codes in responses. The zero value is ready for use.
type Reader struct {
	layouts [kmsg.MaxKey + 1]atomic.Pointer[layout]
}

// layout says which fields of a struct hold codes.
type layout struct {
	code  int // the field's index, or -1
	lists []list
}

type list struct {
	field int
	item  *layout
}

func layoutOf(t reflect.Type) *layout {
	l := &layout{code: -1}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Name == codeField:
			l.code = i
		case isStructList(f.Type):
			if item := layoutOf(f.Type.Elem()); item.code >= 0 || len(item.lists) > 0 {
				l.lists = append(l.lists, list{i, item})
			}
		}
	}
	return l
}

func isStructList(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

// Count is how often one code occurs in a response.
type Count struct {
	Code int16
	N    int
}

// Append adds the codes of resp, zero included, to counts, outermost first.
func (r *Reader) Append(counts []Count, resp kmsg.Response) []Count {
	v, cached := reflect.ValueOf(resp).Elem(), &r.layouts[resp.Key()]
	if cached.Load() == nil {
		cached.Store(layoutOf(v.Type()))
	}
	return cached.Load().count(counts, v)
}

func (l *layout) count(counts []Count, v reflect.Value) []Count {
	if l.code >= 0 {
		code := int16(v.Field(l.code).Int())
		if i := slices.IndexFunc(counts, func(c Count) bool { return c.Code == code }); i >= 0 {
			counts[i].N++
		} else {
			counts = append(counts, Count{code, 1})
		}
	}
	for _, nested := range l.lists {
		items := v.Field(nested.field)
		for i := range items.Len() {
			counts = nested.item.count(counts, items.Index(i))
		}
	}
	return counts
}
