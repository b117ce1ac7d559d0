package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/brokerlab"
)

const noLinger = "group.coordinator.append.linger.ms=0"

// start times the lab as Kafka was timed: until every broker lists all three.
func (b *bench) start(ctx context.Context, kafka *server) error {
	var lab *brokerlab.Lab
	stop := func(context.Context) error {
		if lab != nil {
			lab.Close()
		}
		return nil
	}
	var want digest
	for range 3 {
		want.addf("%d brokers", 3)
	}
	scores, err := race(ctx, time.Second, want,
		entrant{name: "lab", prepare: stop, call: func(ctx context.Context) (_ outcome, err error) {
			if lab, err = brokerlab.Start(brokerlab.Config{Brokers: 3, KRaft: true}); err != nil {
				return outcome{}, err
			}
			var got digest
			for _, addr := range lab.Addrs() {
				adm, err := kadm.NewOptClient(kgo.SeedBrokers(addr))
				if err != nil {
					return outcome{}, err
				}
				brokers, err := adm.ListBrokers(ctx)
				adm.Close()
				if err != nil {
					return outcome{}, err
				}
				got.addf("%d brokers", len(brokers))
			}
			return outcome{answer: func(d *digest) { *d = got }}, nil
		}})
	if err = errors.Join(err, stop(ctx)); err != nil {
		return err
	}
	b.faster(labTable, "Start 3 brokers", "lab", scores[0], score{name: kafka.name, elapsed: kafka.startTime}, 200)
	return nil
}

// idle runs last on its server, which then holds all the data of the run.
func (b *bench) idle(ctx context.Context, s *server) error {
	const span = 3 * time.Second
	if err := s.grow(ctx, usualGroups); err != nil {
		return err
	}
	time.Sleep(time.Second) // The last call's garbage is still being collected.
	before, err := s.cpuTime()
	if err != nil {
		return err
	}
	time.Sleep(span)
	after, err := s.cpuTime()
	if err != nil {
		return err
	}
	share := 100 * float64(after-before) / float64(span)
	b.add(row{
		table: labTable, work: "Idle, with 10,000 groups", server: s.name, ours: fmt.Sprintf("%.1f%% of a core", share),
	})
	return nil
}

func (b *bench) throughput(ctx context.Context) error {
	if !b.wants("throughput") {
		return nil
	}
	lab, err := startChild(ctx, "lab", dataset{}, "offsets.topic.replication.factor=1", noLinger)
	if err != nil {
		return err
	}
	defer lab.close()
	fake, err := startChild(ctx, "kfake", dataset{})
	if err != nil {
		return err
	}
	defer fake.close()
	for _, w := range []workload{metadataLoad, commitLoad, produceLoad} {
		scores, err := raceLoad(ctx, w, 1, 2*time.Second, lab, fake)
		if err != nil {
			return fmt.Errorf("%s throughput: %w", w, err)
		}
		b.addRates(string(w)+", one replica", scores, 0.7)
	}
	return nil
}

func (b *bench) replication(ctx context.Context, kafka *server) error {
	lab, err := startChild(ctx, "lab", dataset{})
	if err != nil {
		return err
	}
	defer lab.close()
	// The first race does not count: Java is still compiling Kafka.
	if _, err := raceLoad(ctx, produceLoad, 3, 10*time.Second, kafka); err != nil {
		return err
	}
	scores, err := raceLoad(ctx, produceLoad, 3, 4*time.Second, lab, kafka)
	if err != nil {
		return err
	}
	b.addRates("Produce, acks=all, three replicas", scores, 1)
	return nil
}

func (b *bench) addRates(work string, scores []score, bound float64) {
	ours, theirs := burst/scores[0].elapsed.Seconds(), burst/scores[1].elapsed.Seconds()
	b.add(row{
		labTable, work, "lab", figure(ours) + "/s", scores[1].name,
		figure(theirs) + "/s", times(ours / theirs), atLeast(ours/theirs, bound, "×"),
	})
}
