package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
)

// fragileTopic needs both of its replicas, and is often hidden from the restricted user.
const fragileTopic = "fragile"

func (o *office) prepareVerdicts() {
	minISR := map[string]string{"min.insync.replicas": "2"}
	o.must(o.lab.CreateTopic(fragileTopic, 1, 2, minISR), o.lab.CreateTopic("guarded", 2, 3, minISR))
}

func (o *office) askForVerdicts(m *machine, rng *rand.Rand) {
	for range 6 {
		idle(rng, 4*time.Second)
		switch rng.IntN(3) {
		case 0:
			o.askHealth(m, rng.IntN(2) == 0)
		case 1:
			o.askStop(m, 1+rng.Int32N(brokers))
		default:
			o.askCaughtUp(m, rng)
		}
	}
}

// hasTooFew reports whether a partition would be offline or under min ISR with only some replicas in sync.
func hasTooFew(t brokerlab.TopicState, inSync []int32) bool {
	least, _ := strconv.Atoi(cmp.Or(t.Configs["min.insync.replicas"], "1"))
	return len(inSync) < least
}

func (m moment) hasPartition(match func(brokerlab.TopicState, brokerlab.PartitionState) bool) bool {
	return slices.ContainsFunc(m.Topics, func(t brokerlab.TopicState) bool {
		return slices.ContainsFunc(t.Partitions, func(p brokerlab.PartitionState) bool { return match(t, p) })
	})
}

// judgeVerdict accepts a verdict that was true at some moment of its call. For the metadata, that can be
// as long before as a broker lags. Whether a broker is out has to be known without delay.
func (o *office) judgeVerdict(c *call, verdict diagnose.Verdict, mayBeYes, mayBeNo func(moment) bool) {
	o.trace("%s: %v", c.name, verdict)
	moments := slices.Clone(o.history.since(c.start.Add(-longestDelay)))
	outs := o.history.since(c.start)
	if !slices.ContainsFunc(outs, func(m moment) bool { return m.out != outs[0].out }) {
		for i := range moments {
			moments[i].out = outs[0].out
		}
	}
	switch {
	case verdict == diagnose.Yes && !slices.ContainsFunc(moments, mayBeYes),
		verdict == diagnose.No && !slices.ContainsFunc(moments, mayBeNo):
		c.fault(wrongVerdict, "it says %v", verdict)
	}
}

func (o *office) askHealth(m *machine, strict bool) {
	var verdict diagnose.Verdict
	c := o.call(m, fmt.Sprint("health, strict ", strict), func(ctx context.Context) error {
		report, err := inspect.Health(ctx, m.client, inspect.HealthOptions{Strict: strict})
		if report != nil {
			verdict = report.Healthy
			o.trace("%+v", report.Findings)
		}
		return err
	})
	healthy := func(m moment) bool {
		suffers := m.hasPartition(func(t brokerlab.TopicState, p brokerlab.PartitionState) bool {
			behind := without(without(p.Replicas, p.ISR...), p.Adding...)
			return p.Leader < 0 || hasTooFew(t, p.ISR) || strict && len(behind) > 0
		})
		return m.out == 0 && len(m.Fenced) == 0 && !suffers
	}
	// A bad network looks like a bad broker, and a throttle can be worth a warning.
	o.judgeVerdict(c, verdict, healthy, func(m moment) bool { return !healthy(m) || m.disturbed || strict })
}

func (o *office) askStop(m *machine, broker int32) {
	var verdict diagnose.Verdict
	c := o.call(m, fmt.Sprint("check the stop of ", broker), func(ctx context.Context) error {
		check, err := inspect.CheckStop(ctx, m.client, inspect.StopOptions{IgnoreTopics: []string{"single"}}, broker)
		if check != nil {
			verdict = check.Safe
			o.trace("%+v", check.Findings)
		}
		return err
	})
	safe := func(m moment) bool {
		down := m.out == broker || slices.Contains(m.Fenced, broker)
		return down || !m.hasPartition(func(t brokerlab.TopicState, p brokerlab.PartitionState) bool {
			left := without(p.ISR, broker, m.out)
			return t.Name != "single" && slices.Contains(p.Replicas, broker) && hasTooFew(t, left)
		})
	}
	// With another broker out, or out of reach, the quorum may be what forbids the stop.
	o.judgeVerdict(c, verdict, safe, func(m moment) bool { return !safe(m) || m.disturbed })
}

// askCaughtUp sets the limit at the worst group's lag, or just under it.
func (o *office) askCaughtUp(m *machine, rng *rand.Rand) {
	groups := []string{steadyGroup(0), steadyGroup(1), steadyGroup(2)}
	query := inspect.LagQuery{Groups: groups}
	if rng.IntN(2) == 0 {
		// Kafka can hide steady-1, which the user may be denied, from a listing without a sign.
		groups = []string{steadyGroup(0), steadyGroup(2), steadyGroup(3)}
		query = inspect.LagQuery{Pattern: regexp.MustCompile(`^steady-[023]$`)}
	}
	var worst int64
	for _, group := range groups {
		var lag int64
		for p, at := range o.commits[group] {
			lag += o.ends[p] - at
		}
		worst = max(worst, lag)
	}
	limit := diagnose.LagLimit{MaxLag: worst - rng.Int64N(2)}
	var verdict diagnose.Verdict
	c := o.call(m, fmt.Sprint("caught up, by pattern ", query.Pattern != nil), func(ctx context.Context) error {
		sample, err := inspect.Lag(ctx, m.client, query)
		verdict = sample.CaughtUp(limit).Verdict
		return err
	})
	within := limit.MaxLag == worst
	o.judgeVerdict(c, verdict, func(moment) bool { return within }, func(moment) bool { return !within })
}
