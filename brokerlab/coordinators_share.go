package brokerlab

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/brokerlab/coordinator"
	"github.com/kroute/kroute/brokerlab/internal/controller"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
	"github.com/kroute/kroute/brokerlab/internal/share"
	"github.com/kroute/kroute/brokerlab/internal/sharestate"
)

func (b *broker) startShareCoordinator(static metadata.Config) *sharestate.Service {
	rtConfig := runtimeConfig[*sharestate.Shard](
		b, metadata.ShareStateTopic, sharestate.Codec{}, static.Int("share.coordinator.load.buffer.size"))
	rtConfig.NewShard = sharestate.NewShard
	rtConfig.Threads = int(static.Int("share.coordinator.threads"))
	rtConfig.Linger = static.Duration("share.coordinator.append.linger.ms")
	rtConfig.WriteTimeout = static.Duration("share.coordinator.write.timeout.ms")
	rt := coordinator.New(rtConfig)
	b.onStop(rt.Close)
	return &sharestate.Service{
		Runtime: rt, Authorize: b.authorize, Image: b.image,
		Partitions: b.partitionCount(metadata.ShareStateTopic,
			static.Int("share.coordinator.state.topic.num.partitions")),
	}
}

// serveShareConsumers lets share groups consume the partitions that the broker
// leads. It returns the broker's way to the share coordinators.
func (b *broker) serveShareConsumers() *sharestate.Client {
	client := sharestate.NewClient(sharestate.Broker{
		Image: b.image, Request: b.peers.Request,
		CreateTopic: func() { b.createCoordinatorTopic(metadata.ShareStateTopic) },
	})
	b.shares = &share.Manager{
		Broker: b.id, Replicas: b.replicas, State: client, Image: b.image, Authorize: b.authorize, Log: b.log,
		BrokerConfig: func() metadata.Config { return b.image().BrokerConfig(b.id, b.settings) },
		CreateTopic:  b.createDeadLetterTopic,
	}
	b.shares.Register(b.mux)
	b.onStop(client.Close)
	return client
}

func (b *broker) createDeadLetterTopic(name string, configs metadata.Settings) error {
	err := b.lab.ctl.CreateTopic(controller.NewTopic{Name: name, Partitions: -1, ReplicationFactor: -1,
		Configs: configs})
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}
