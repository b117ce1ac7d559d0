package inspect_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/inspect"
)

// Some servers answer DescribeConfigs without min.insync.replicas, and with no error.
func TestAFilterOnAMinimumThatIsNotListedSaysSo(t *testing.T) {
	onSite(t, brokerlab.Config{}, func(s *site) {
		s.topic("t", 2, on(1, 2, 3))
		s.must(s.StopBroker(3))
		s.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Answer: func(req kmsg.Request) kmsg.Response {
			resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
			resp.Resources = []kmsg.DescribeConfigsResponseResource{
				{ResourceType: kadm.ConfigResourceTopic, ResourceName: "t"},
			}
			return resp
		}})
		query := inspect.TopicQuery{Only: inspect.PartitionFilter{UnderMinISR: true}}
		topics, err := inspect.DescribeTopics(s.t.Context(), s.inspector(), query)
		if len(topics) != 1 || !errors.Is(err, resolver.ErrMissing) {
			t.Errorf("got %+v, %v", topics, err)
		}
	})
}

func TestIdleTopicsKeepThoseThatCannotBeJudged(t *testing.T) {
	onSite(t, brokerlab.Config{}, func(s *site) {
		for _, name := range []string{"busy", "emptied", "never", "old"} {
			s.topic(name, 1, on(1))
		}
		s.topic("offline", 1, on(3))
		s.write("old", -1)
		s.commit("reader", "old", 0)
		time.Sleep(2 * time.Hour)
		for _, name := range []string{"busy", "emptied", "offline"} {
			s.write(name, -1)
		}
		everything := kadm.Offsets{"emptied": {0: {Topic: "emptied", At: admin.UpToEnd}}}
		_, err := s.operator.DeleteRecords(s.t.Context(), everything)
		s.must(err, s.StopBroker(3))

		query := inspect.TopicListQuery{IdleFor: time.Hour}
		query.ExcludeInternal = true
		topics, err := inspect.ListTopics(s.t.Context(), s.inspector(), query)
		var got string
		for _, topic := range topics {
			got += fmt.Sprintf("%s: %s %v; ", topic.Topic, topic.Idle, topic.Usage.Readers)
		}
		const want = "emptied: cannot tell []; never: yes []; offline: cannot tell []; old: yes [reader]; "
		if got != want || err == nil {
			t.Errorf("got %q, %v\nwant %q and an error", got, err, want)
		}
	})
}
