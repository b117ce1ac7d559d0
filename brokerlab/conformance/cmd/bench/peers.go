package main

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
)

// Neither sarama nor the Java Admin client has a call for lag. Both are given
// the shortest way there that their batched calls offer: list, describe, fetch
// the commits, list the end offsets. Unlike kroute and kadm they skip the start offsets.

type saramaDialer dialFunc

func (dial saramaDialer) Dial(network, addr string) (net.Conn, error) {
	return dial(context.Background(), network, addr)
}

func newSarama(seeds []string, dial dialFunc) (sarama.ClusterAdmin, error) {
	cfg := sarama.NewConfig()
	cfg.Version = sarama.V3_9_0_0 // The default is too old for batched offset fetches.
	cfg.Net.Proxy.Enable, cfg.Net.Proxy.Dialer = true, saramaDialer(dial)
	return sarama.NewClusterAdmin(seeds, cfg)
}

func saramaLag(adm sarama.ClusterAdmin) entrant {
	return entrant{name: "sarama", call: func(context.Context) (outcome, error) {
		listed, err := adm.ListConsumerGroups()
		if err != nil {
			return outcome{}, err
		}
		everything := make(map[string]map[string][]int32, len(listed))
		for group := range listed {
			everything[group] = nil
		}
		_, describeErr := adm.DescribeConsumerGroups(slices.Collect(maps.Keys(listed)))
		commits, err := adm.ListConsumerGroupOffsetsBatch(everything)
		if err = cmp.Or(describeErr, err); err != nil {
			return outcome{}, err
		}
		latest := map[string]map[int32]int64{}
		for _, g := range commits {
			for topic, partitions := range g.Blocks {
				if latest[topic] == nil {
					latest[topic] = map[int32]int64{}
				}
				for p := range partitions {
					latest[topic][p] = sarama.OffsetNewest
				}
			}
		}
		ends, err := adm.ListOffsets(latest, nil)
		return outcome{answer: func(d *digest) {
			for group, g := range commits {
				for topic, partitions := range g.Blocks {
					for p, commit := range partitions {
						if end := ends[topic][p]; end != nil {
							d.addLag(group, topic, p, commit.Offset, end.Offset, end.Offset-commit.Offset)
						}
					}
				}
			}
		}}, err
	}}
}

//go:embed Lag.java
var javaLagSource []byte

// javaLag starts one JVM that stays warm between calls.
func (b *bench) javaLag(ctx context.Context, seeds []string) (e entrant, stop func(), err error) {
	d, err := kafka.Install(ctx, "")
	if err != nil {
		return e, nil, err
	}
	source := filepath.Join(b.dir, "Lag.java")
	if err := os.WriteFile(source, javaLagSource, 0o600); err != nil {
		return e, nil, err
	}
	cmd, err := d.Command(ctx, kafka.Program{Main: source, Args: []string{strings.Join(seeds, ",")}, Stock: true})
	if err != nil {
		return e, nil, err
	}
	java, err := converse(cmd)
	if err != nil {
		return e, nil, err
	}
	return entrant{name: "Java Admin", call: func(context.Context) (outcome, error) {
		var cost score
		var got digest
		err := java.ask(&cost.elapsed, &got.lines, &got.sum)
		return outcome{func(d *digest) { *d = got }, &cost}, err
	}}, java.close, nil
}
