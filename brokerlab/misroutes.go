package brokerlab

import (
	"fmt"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// ownerOf puts an item into words, and returns the node that owns it now, or -1.
func (l *Lab) ownerOf(item api.Item) (words string, owner int32) {
	image := l.ctl.Image()
	coordinator := func(topic string) int32 {
		if t := image.Topics.ByName(topic); t != nil {
			return t.Partitions[partitionOf(t, item.Name)].Leader
		}
		return metadata.NoBroker
	}
	switch item.Kind {
	case api.GroupItem:
		return "group " + item.Name, coordinator(metadata.OffsetsTopic)
	case api.TransactionItem:
		return "transactional id " + item.Name, coordinator(metadata.TransactionsTopic)
	case api.ShareStateItem:
		return "share partition " + item.Name, coordinator(metadata.ShareStateTopic)
	case api.BrokerItem:
		return fmt.Sprint("the configs of broker ", item.Number), item.Number
	case api.ControllerItem:
		return "the controller", image.Controller
	}
	owner = metadata.NoBroker
	if p := image.Partition(item.Name, item.Number); p != nil {
		owner = p.Leader
	}
	return fmt.Sprintf("partition %s/%d", item.Name, item.Number), owner
}
