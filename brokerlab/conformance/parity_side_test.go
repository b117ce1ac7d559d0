package conformance

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A side is one play of a scenario, on the lab or on Kafka. It sends each
// request to the broker that the scenario names, on a new connection, at the
// newest version that both clusters serve. It never routes or retries.
type side struct {
	t       *testing.T
	kind    string
	cluster parityCluster
	suffix  string
	// since reports whether the Kafka under test is at least this release. It
	// gives the same answer on both sides.
	since    func(major, minor int) bool
	versions map[kmsg.Key]int16
	user     string
	// version overrides versions unless it is -1.
	version int16
	record  *parityRecord
}

type parityRecord struct {
	mu    sync.Mutex
	notes []string
	asked map[apiVersion]bool
}

type apiVersion struct {
	key     kmsg.Key
	version int16
}

func newSide(
	t *testing.T, kind string, c parityCluster, suffix string, versions map[kmsg.Key]int16, since func(int, int) bool,
) *side {
	return &side{t, kind, c, suffix, since, versions, parityAdmin, -1, &parityRecord{asked: map[apiVersion]bool{}}}
}

// as returns the side as another user sees it.
func (s *side) as(user string) *side {
	other := *s
	other.user = user
	return &other
}

// at returns the side with a fixed request version.
func (s *side) at(version int16) *side {
	other := *s
	other.version = version
	return &other
}

// name returns a name that is the same on both sides and in no other scenario.
func (s *side) name(prefix string) string { return prefix + "-" + s.suffix }

// note records a line that must be the same on both sides.
func (s *side) note(format string, args ...any) {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	s.record.notes = append(s.record.notes, strings.ReplaceAll(fmt.Sprintf(format, args...), "-"+s.suffix, ""))
}

// stamp sets the version of a request that is about to be sent.
func (s *side) stamp(req kmsg.Request) {
	s.record.mu.Lock()
	defer s.record.mu.Unlock()
	if req.SetVersion(s.version); s.version < 0 {
		req.SetVersion(s.versions[kmsg.Key(req.Key())])
	}
	s.record.asked[apiVersion{kmsg.Key(req.Key()), req.GetVersion()}] = true
}

// send returns a broker's response. It is safe for concurrent use.
func (s *side) send(broker int32, req kmsg.Request) (kmsg.Response, error) {
	conn, err := dialWire(s.cluster.addrs[broker-1])
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.logIn(s.user); err != nil {
		return nil, err
	}
	s.stamp(req)
	return conn.roundTrip(req)
}

// ask returns a broker's response, or fails the test.
func (s *side) ask(broker int32, req kmsg.Request) kmsg.Response {
	s.t.Helper()
	resp, err := s.send(broker, req)
	if err != nil {
		s.t.Fatalf("%s: %s to broker %d: %v", s.kind, kmsg.NameForKey(req.Key()), broker, err)
	}
	return resp
}

// must is ask for a step that is set-up, so that any error code fails the test.
func (s *side) must(broker int32, req kmsg.Request) kmsg.Response {
	s.t.Helper()
	resp := s.ask(broker, req)
	if err := firstKafkaError(resp); err != nil {
		s.t.Fatalf("%s: %s to broker %d: %v", s.kind, kmsg.NameForKey(req.Key()), broker, err)
	}
	return resp
}

// compare sends a request and notes the [outline] of the response, or that the
// broker closed the connection, in which case it returns nil.
func (s *side) compare(label string, broker int32, req kmsg.Request, fields ...string) kmsg.Response {
	s.t.Helper()
	resp, err := s.send(broker, req)
	switch {
	case errors.Is(err, errHungUp):
		s.note("%s: connection closed", label)
	case err != nil:
		s.t.Fatalf("%s: %s: %v", s.kind, label, err)
	default:
		s.note("%s: %s", label, outline(resp, fields...))
	}
	return resp
}

// await polls a broker until the response satisfies ready, and returns it.
func (s *side) await(broker int32, req kmsg.Request, ready func(kmsg.Response) bool) (resp kmsg.Response) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("%s on broker %d of %s", kmsg.NameForKey(req.Key()), broker, s.kind),
		func() (err error) {
			if resp, err = s.send(broker, req); err == nil && !ready(resp) {
				err = fmt.Errorf("not yet: %.2000s", fmt.Sprintf("%s %+v", outline(resp), resp))
			}
			return err
		})
	return resp
}

// errorFree is a condition for await.
func errorFree(resp kmsg.Response) bool { return firstKafkaError(resp) == nil }

// showing returns a condition for await: the outline with these fields holds text.
func showing(text string, fields ...string) func(kmsg.Response) bool {
	return func(resp kmsg.Response) bool { return strings.Contains(outline(resp, fields...), text) }
}

func not(condition func(kmsg.Response) bool) func(kmsg.Response) bool {
	return func(resp kmsg.Response) bool { return !condition(resp) }
}

// outline spells out the error codes of a response and the named fields, at any
// depth. Lists of structs are sorted, since brokers owe no order. It panics if
// the response's type has no field of such a name.
func outline(resp kmsg.Response, fields ...string) string {
	for _, name := range fields {
		if !hasField(reflect.TypeOf(resp), name) {
			panic(fmt.Sprintf("%T has no field %s", resp, name))
		}
	}
	return outlineValue(reflect.ValueOf(resp), fields)
}

func hasField(t reflect.Type, name string) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return hasField(t.Elem(), name)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Name == name || hasField(field.Type, name) {
				return true
			}
		}
	}
	return false
}

func outlineValue(v reflect.Value, fields []string) string {
	var parts []string
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
		return "null"
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for _, item := range v.Seq2() {
			parts = append(parts, outlineValue(item, fields))
		}
		slices.Sort(parts)
		return "[" + strings.Join(parts, " ") + "]"
	case v.Kind() != reflect.Struct:
		return fmt.Sprint(v)
	}
	for field, value := range v.Fields() {
		wanted := func(name string) bool { return field.Name == name || hasField(field.Type, name) }
		switch {
		case strings.HasSuffix(field.Name, "ErrorCode") && value.Int() != 0:
			parts = append(parts, kerr.TypedErrorForCode(int16(value.Int())).Message)
		case wanted("ErrorCode") && field.Name != "ErrorCode", slices.ContainsFunc(fields, wanted):
			parts = append(parts, field.Name+":"+outlineValue(value, fields))
		}
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// controller returns a broker that accepts the controller's requests.
func (s *side) controller() int32 {
	if s.since(4, 0) {
		return 1
	}
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	return s.as(parityAdmin).at(-1).ask(1, req).(*kmsg.MetadataResponse).ControllerID
}

// topic creates a topic with these replicas for its partitions, and returns its
// name and id once every broker knows it and its leaders serve it.
func (s *side) topic(prefix string, configs map[string]string, replicas ...[]int32) (string, [16]byte) {
	s.t.Helper()
	s, name := s.at(-1), s.name(prefix)
	s.must(s.controller(), createRequest(assignedTopic(name, configs, replicas...)))
	var id [16]byte
	for _, broker := range parityBrokers() {
		id = s.await(broker, metadataRequest(name), errorFree).(*kmsg.MetadataResponse).Topics[0].TopicID
	}
	for p, brokers := range replicas {
		s.await(brokers[0], listOffsetsRequest(name, int32(p), -1), errorFree)
	}
	return name, id
}

func parityBrokers() []int32 { return []int32{1, 2, 3} }
