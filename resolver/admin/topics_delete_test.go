package admin_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
)

func (r *rig) topicID(name string) kadm.TopicID {
	state, _ := r.lab.Topic(name)
	return state.ID
}

func TestStalePlan_DeletingByIDSparesARecreatedTopic(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		planned := map[string]kadm.TopicID{}
		for _, name := range []string{"again", "gone", "kept", "same"} {
			r.topic(name, []int32{1})
			planned[name] = r.topicID(name)
		}
		planned["misnamed"] = planned["kept"]
		delete(planned, "kept")
		r.must(errOnly(r.DeleteTopics(r.ctx, "again", "gone")))
		r.topic("again", []int32{1})

		deleted, err := r.DeleteTopicsByID(r.ctx, planned)
		r.failures(err, "again UNKNOWN_TOPIC_ID", "gone UNKNOWN_TOPIC_OR_PARTITION",
			"misnamed UNKNOWN_TOPIC_OR_PARTITION")
		r.must(deleted["same"].Err)
		left, err := r.ListTopics(r.ctx)
		r.must(err)
		same(r, "topics", left.Names(), []string{"again", "kept"})
	})
}

func TestStalePlan_ATopicMadeAgainWhileTheDeleteTravels(t *testing.T) {
	onRig(t, brokerlab.Config{KRaft: true}, func(r *rig) {
		r.topic("t1", []int32{1})
		r.lab.Inject(brokerlab.Fault{Keys: []kmsg.Key{kmsg.DeleteTopics}, ClientID: rigClientID, Delay: time.Second})
		other := r.client(resolver.Config{})
		recreated := make(chan error, 1)
		time.AfterFunc(time.Second/2, func() {
			recreated <- errors.Join(errOnly(other.DeleteTopic(r.ctx, "t1")), r.lab.CreateTopic("t1", 2, 1, nil))
		})
		r.failures(errOnly(r.DeleteTopicsByID(r.ctx, map[string]kadm.TopicID{"t1": r.topicID("t1")})),
			"t1 UNKNOWN_TOPIC_ID")
		r.must(<-recreated)

		r.lose(kmsg.DeleteTopics, true)
		r.must(errOnly(r.DeleteTopicsByID(r.ctx, map[string]kadm.TopicID{"t1": r.topicID("t1")})))
	})
}
