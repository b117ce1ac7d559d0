package codes

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const sampleName = "sample"

func sampleID() [16]byte { return [16]byte{1} }

// Sample returns a request with one item in each list and a value for each name, or nil if key is no API.
func Sample(key kmsg.Key) kmsg.Request {
	req := key.Request()
	if req != nil {
		fillSample(reflect.ValueOf(req).Elem())
	}
	return req
}

func fillSample(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[kmsg.ConfigResourceType]():
		v.Set(reflect.ValueOf(kmsg.ConfigResourceTypeTopic))
	case v.Type() == reflect.TypeFor[[16]byte]():
		v.Set(reflect.ValueOf(sampleID()))
	case v.Type() == reflect.TypeFor[*string]():
		v.Set(reflect.ValueOf(new(sampleName)))
	case v.Kind() == reflect.String:
		v.SetString(sampleName)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillSample(v.Index(0))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fillSample(value)
			}
		}
	}
}

// AppliesTo reports whether a request of an API can name all that p asks for.
func (p Pick) AppliesTo(key kmsg.Key) bool {
	req := Sample(key)
	if req == nil {
		return false
	}
	samples := Pick{Group: sampleName, Topic: sampleName, TopicID: sampleID(), Partitions: []int32{0}}
	picked, _ := samples.split(reflect.ValueOf(req).Elem(), 0, p.subjects())
	return picked.IsValid()
}
