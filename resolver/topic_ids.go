package resolver

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/internal/apis"
)

// topicNames gives the names of topics by their ids.
type topicNames map[[16]byte]string

// withTopicIDs serves a caller who names topics and pins a version that has only
// ids. It returns a copy of req with the ids, or nil if it has disposed of the items.
func (c *call) withTopicIDs(ctx context.Context, p pending, req kmsg.Request) (kmsg.Request, topicNames) {
	req, refs := apis.CopyWithTopics(req)
	var lacking []Item
	for _, ref := range refs {
		if *ref.ID == [16]byte{} {
			lacking = append(lacking, TopicItem(*ref.Name))
		}
	}
	var found map[Item]foundTopic
	if len(lacking) > 0 {
		var err error
		if found, err = c.r.metadata.get(ctx, lacking); err != nil {
			c.redispatch(ctx, p, err)
			return nil, nil
		}
	}
	names := topicNames{}
	for _, ref := range refs {
		if *ref.ID == [16]byte{} {
			topic := found[TopicItem(*ref.Name)]
			if topic.err != nil {
				c.fail(p, fmt.Errorf("finding the id of topic %q: %w", *ref.Name, topic.err))
				return nil, nil
			}
			*ref.ID = topic.routes.id
		}
		names[*ref.ID] = *ref.Name
	}
	return req, names
}

// fillIn puts the names back into a reply, whose items are known by them.
func (names topicNames) fillIn(resp kmsg.Response) {
	if len(names) > 0 {
		for _, ref := range apis.Topics(resp) {
			*ref.Name = names[*ref.ID]
		}
	}
}
