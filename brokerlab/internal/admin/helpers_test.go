package admin_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
)

// fixture is a lab in memory, with franz-go's admin client on it.
type fixture struct {
	*testing.T
	lab    *brokerlab.Lab
	client *kgo.Client
	admin  *kadm.Client
}

func withLab(t *testing.T, cfg brokerlab.Config, test func(f fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cfg.InMemory = true
		f := fixture{T: t, lab: labtest.Start(t, cfg)}
		f.client = f.connect(f.lab.Addrs())
		f.admin = kadm.NewClient(f.client)
		test(f)
	})
}

func (f fixture) connect(seeds []string, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(seeds...),
		kgo.Dialer(f.lab.Dial), kgo.DisableClientMetrics())...)
	f.must(err)
	f.Cleanup(client.Close)
	return client
}

// broker returns a way to one broker that neither routes nor retries.
func (f fixture) broker(id int32) kmsg.Requestor {
	return f.connect([]string{f.lab.Addr(id)}, kgo.RequestRetries(0)).SeedBrokers()[0]
}

// ask sends req to one broker.
func ask[Response kmsg.Response](f fixture, id int32, req kmsg.Request) Response {
	f.Helper()
	resp, err := f.broker(id).Request(f.Context(), req)
	f.must(err)
	return resp.(Response)
}

func (f fixture) must(errs ...error) {
	f.Helper()
	if err := errors.Join(errs...); err != nil {
		f.Fatal(err)
	}
}

// hasCode checks an error code; want is nil for none.
func (f fixture) hasCode(what string, got int16, want *kerr.Error) {
	f.Helper()
	if err := kerr.TypedErrorForCode(got); err != want {
		f.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func equal[T any](f fixture, what string, got, want T) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// topic returns what one broker knows of a topic.
func (f fixture) topic(broker int32, name string) kmsg.MetadataResponseTopic {
	f.Helper()
	return ask[*kmsg.MetadataResponse](f, broker,
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).Topics[0]
}

func createRequest(name string, partitions int32, replicas int16) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{
		TimeoutMillis: 1000,
		Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: name, NumPartitions: partitions, ReplicationFactor: replicas,
		}},
	}
}
