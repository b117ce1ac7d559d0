package codes

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRefusalCarriesItsCodeForEveryAPIAndVersion(t *testing.T) {
	var reader Reader
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		req := Sample(key)
		if req == nil {
			continue
		}
		for version := range req.MaxVersion() + 1 {
			req.SetVersion(version)
			decoded := req.ResponseKind()
			if err := decoded.ReadFrom(Refuse(req, 42).AppendTo(nil)); err != nil {
				t.Fatalf("%s v%d: %v", key.Name(), version, err)
			}
			if counts := reader.Append(nil, decoded); !strings.Contains(fmt.Sprint(counts), "{42 ") {
				t.Errorf("%s v%d has the codes %v", key.Name(), version, counts)
			}
		}
	}
}

func TestRefusalNamesEachItem(t *testing.T) {
	groups := Refuse(&kmsg.DescribeGroupsRequest{Groups: []string{"a", "b"}}, 16).(*kmsg.DescribeGroupsResponse).Groups
	if len(groups) != 2 || groups[1].Group != "b" || groups[1].ErrorCode != 16 || groups[1].State != "" {
		t.Errorf("groups: %+v", groups)
	}
	topics := Refuse(&kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}, 41).(*kmsg.DeleteTopicsResponse).Topics
	if len(topics) != 1 || *topics[0].Topic != "t" || topics[0].ErrorCode != 41 {
		t.Errorf("topics: %+v", topics)
	}
	found := Refuse(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}},
		15).(*kmsg.FindCoordinatorResponse).Coordinators
	if len(found) != 1 || found[0].Key != "g" || found[0].NodeID != -1 {
		t.Errorf("coordinators: %+v", found)
	}
}

func TestSplitCopesWithEveryAPI(t *testing.T) {
	for key := range int16(kmsg.MaxKey + 1) {
		req := kmsg.RequestForKey(key)
		if req == nil {
			continue
		}
		for _, message := range []any{req, req.ResponseKind()} {
			addItems(reflect.ValueOf(message).Elem())
			picked, others := Split(Pick{Group: "g", Topic: "t", Partitions: []int32{5}}, message)
			if picked != nil || others != message {
				t.Errorf("%T names nothing, and something was picked", message)
			}
		}
	}
}

// addItems gives each list inside v one zero item.
func addItems(v reflect.Value) {
	for field, value := range v.Fields() {
		if field.IsExported() && value.Kind() == reflect.Slice {
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
			if value.Index(0).Kind() == reflect.Struct {
				addItems(value.Index(0))
			}
		}
	}
}

func TestAPickAppliesToTheAPIsThatNameItsItems(t *testing.T) {
	keys := []kmsg.Key{kmsg.Produce, kmsg.Metadata, kmsg.Heartbeat, kmsg.OffsetFetch, kmsg.DescribeConfigs, kmsg.EndTxn}
	for want, pick := range map[string]Pick{
		"Produce Metadata Heartbeat OffsetFetch DescribeConfigs EndTxn": {},

		"Produce Metadata OffsetFetch DescribeConfigs": {Topic: "t"},

		"Heartbeat OffsetFetch": {Group: "g"},
		"Produce OffsetFetch":   {Topic: "t", Partitions: []int32{5}},
		"OffsetFetch":           {Group: "g", Topic: "t"},
	} {
		var got []string
		for _, key := range keys {
			if pick.AppliesTo(key) {
				got = append(got, key.Name())
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v applies to %v, want %s", pick, got, want)
		}
	}
}
