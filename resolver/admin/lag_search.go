package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// The grid of ages that all groups share. The first ten steps are two seconds
// apart, and from there each is 10% older than the one before, up to ten years.
const (
	linearSteps = 10
	lastStep    = 184
	// lastRecentStep is about an hour.
	lastRecentStep = 64

	searchRounds = 4
	// trafficRound is the first round in which an outlier's age is roughly known.
	trafficRound = 2
)

// clockSkew is how far in the future a timestamp may lie and still count as now.
const clockSkew = time.Second

// strideOf gives the distance between the steps that a round probes.
func strideOf(round int) int { return [searchRounds]int{32, 8, 2, 1}[round] }

// ShortTail is the most offsets before the end of a log that are taken for
// transaction markers and aborted records, unless a fetch shows otherwise.
const ShortTail = 10

type ageGrid [lastStep + 1]time.Duration

func newAgeGrid() *ageGrid {
	grid := new(ageGrid)
	for step := 1; step <= lastStep; step++ {
		if step <= linearSteps {
			grid[step] = time.Duration(step) * 2 * ageSlack
		} else {
			grid[step] = (grid[step-1] + grid[step-1]/10).Truncate(time.Millisecond)
		}
	}
	return grid
}

// stepWithin returns the last step that is no older than age.
func (g *ageGrid) stepWithin(age time.Duration) int {
	return sort.Search(len(g), func(step int) bool { return g[step] > age }) - 1
}

// An ageSearch finds the ages of commits with ListOffsets alone.
//
// A probe asks for a partition's first record that is at most some age old. Every
// commit before that record is older and every other is not, so one probe serves
// all the groups on the partition. Each round probes the grid more finely, but only
// between the two probes that enclose some commit, and only for commits that may
// still be their group's oldest in the topic.
type ageSearch struct {
	client *Client
	groups []GroupLag
	now    time.Time
	grid   *ageGrid

	logs map[*PartitionLog]*searchedLog
	// topics holds those in which some group lags.
	topics map[string]*topicRetention
	// trafficSteps holds, by the index of a group, the step at which its outlier's traffic was probed.
	trafficSteps map[int]int
	fetched      fetchedRecords
	failed       []*resolver.ItemError
}

type searchedLog struct {
	*PartitionLog
	topic           *topicRetention
	lagging, failed bool

	// probes is sorted by step, so its offsets fall.
	probes []ageProbe
	wanted [lastStep + 1]bool
}

// An ageProbe is the first record that is no older than a step.
type ageProbe struct {
	step   int
	offset int64 // math.MaxInt64 if there is none
	age    time.Duration
}

func newAgeSearch(c *Client, groups []GroupLag) *ageSearch {
	s := &ageSearch{
		client: c, groups: groups, now: time.Now().Truncate(time.Millisecond), grid: newAgeGrid(),
		logs: map[*PartitionLog]*searchedLog{}, topics: map[string]*topicRetention{}, trafficSteps: map[int]int{},
	}
	for i := range groups {
		for _, p := range groups[i].Partitions {
			if p.Lag > 0 && p.PartitionLog != nil {
				s.logOf(p).lagging = true
			}
		}
	}
	return s
}

func (s *ageSearch) logOf(p PartitionLag) *searchedLog {
	log := s.logs[p.PartitionLog]
	if log == nil {
		if s.topics[p.Topic] == nil {
			s.topics[p.Topic] = &topicRetention{retention: -1, localRetention: Forever}
		}
		log = &searchedLog{PartitionLog: p.PartitionLog, topic: s.topics[p.Topic]}
		s.logs[p.PartitionLog] = log
	}
	return log
}

// enclosing returns the two probes between which an offset lies. Either may be nil.
func (log *searchedLog) enclosing(offset int64) (younger, older *ageProbe) {
	i := sort.Search(len(log.probes), func(i int) bool { return log.probes[i].offset <= offset })
	if i > 0 {
		younger = &log.probes[i-1]
	}
	if i < len(log.probes) {
		older = &log.probes[i]
	}
	return younger, older
}

// probedAge is the age of the latest timestamp up to an offset. It is not usable
// if that timestamp lies in the future, or is missing or older than the grid.
func (s *ageSearch) probedAge(log *searchedLog, offset int64) (age Age, usable bool) {
	age = unknownAge()
	younger, older := log.enclosing(offset)
	switch {
	case older != nil && older.age <= -clockSkew, younger != nil && younger.step == lastStep:
		return age, false
	case older != nil && older.offset == offset:
		return exactAge(older.age), true
	}
	if older != nil {
		age.Max = max(older.age, 0)
	}
	if younger != nil {
		age.Min = min(s.grid[younger.step], age.Max)
	}
	return age, true
}

// retentionAge is what can be claimed of the first record that a group at offset gets.
func (s *ageSearch) retentionAge(log *searchedLog, offset int64) Age {
	age, _ := s.probedAge(log, offset)
	next, fetched := s.fetched.next[Position{log.Topic, log.Partition, offset}]
	switch {
	case fetched && next.none():
		return Age{}
	case fetched:
		own := s.ageOf(next)
		return Age{min(age.Min, own.Min), min(age.Max, own.Max)}
	case log.End-offset <= ShortTail && !s.fetched.endsInRecord[log.PartitionLog]:
		age.Min = 0
	case log.topic.compacted && age.Min < age.Max:
		// The record at offset may be gone, and the next one be the one that the younger probe found.
		switch younger, _ := log.enclosing(offset); {
		case younger == nil || younger.offset >= log.End:
		case younger.step == lastStep:
			// That is the first with a timestamp, and it is unread.
			age.Min = max(younger.age, 0)
		default:
			age.Min = min(age.Min, max(younger.age, 0))
		}
	}
	return age
}

func (s *ageSearch) ageOf(next nextRecord) Age {
	if next.timestamp.IsZero() || next.timestamp.Sub(s.now) >= clockSkew {
		return unknownAge()
	}
	return exactAge(s.now.Sub(next.timestamp))
}

// probeRecent is the first round, which asks the same of every log.
func (s *ageSearch) probeRecent(ctx context.Context) {
	for _, log := range s.logs {
		for step := strideOf(0); step <= lastRecentStep; step += strideOf(0) {
			log.wanted[step] = true
		}
	}
	s.sendProbes(ctx)
}

// refine runs the other rounds. One that finds nothing to ask sends nothing.
func (s *ageSearch) refine(ctx context.Context) {
	for round := 1; round < searchRounds; round++ {
		for i := range s.groups {
			for _, rows := range s.groups[i].Topics() {
				s.wantProbes(rows, round)
			}
			if round == trafficRound {
				s.wantTraffic(i)
			}
		}
		s.sendProbes(ctx)
	}
}

// wantProbes chooses the probes for one group's rows in one topic.
func (s *ageSearch) wantProbes(rows []PartitionLag, round int) {
	stride := strideOf(round)
	var oldest time.Duration
	for _, p := range rows {
		if log := s.logs[p.PartitionLog]; log != nil && p.Lag > 0 {
			oldest = max(oldest, s.retentionAge(log, p.Position().Offset).Min)
		}
	}
	for _, p := range rows {
		log := s.logs[p.PartitionLog]
		if log == nil || p.Lag <= 0 {
			continue
		}
		offset := p.Position().Offset
		probed, usable := s.probedAge(log, offset)
		if !usable || probed.narrow() || (Age{oldest, s.retentionAge(log, offset).Max}).narrow() {
			continue
		}
		first := stride
		if younger, _ := log.enclosing(offset); younger != nil {
			first += younger.step / stride * stride
		}
		// A probe that reached tiered storage would make the broker download segments.
		last := s.grid.stepWithin(min(probed.Max-1, log.topic.localRetention))
		if round == 1 {
			// The few commits that are older still are left to the next round.
			last = min(last, s.grid.stepWithin(log.topic.likelyOldest())+stride)
		}
		for step := first; step <= last; step += stride {
			log.wanted[step] = true
		}
	}
}

// wantTraffic probes every partition of an outlier's topic at one step, which
// lies before the outlier's commit and is coarse so that groups share it.
func (s *ageSearch) wantTraffic(group int) {
	outlier, others, found := s.groups[group].Outlier()
	if !found || s.logs[outlier.PartitionLog] == nil {
		return
	}
	log := s.logs[outlier.PartitionLog]
	age, _ := s.probedAge(log, outlier.Position().Offset)
	stride := strideOf(trafficRound - 1)
	step := (max(s.grid.stepWithin(age.Max-1), 0)/stride + 1) * stride
	if step > s.grid.stepWithin(log.topic.localRetention) {
		return
	}
	s.trafficSteps[group] = step
	for _, p := range append(others, outlier) {
		s.logOf(p).wanted[step] = true
	}
}

func (s *ageSearch) trafficOf(group int) *OutlierTraffic {
	step, probed := s.trafficSteps[group]
	if !probed {
		return nil
	}
	outlier, others, _ := s.groups[group].Outlier()
	traffic := &OutlierTraffic{Window: s.grid[step]}
	for _, p := range append(others, outlier) {
		log := s.logs[p.PartitionLog]
		i, found := log.find(step)
		if !found {
			return nil
		}
		traffic.Written = max(log.End-log.probes[i].offset, 0)
		traffic.OthersMean += traffic.Written
	}
	// The outlier came last, so Written is its own.
	traffic.OthersMean = (traffic.OthersMean - traffic.Written) / int64(len(others))
	return traffic
}

func (log *searchedLog) find(step int) (int, bool) {
	return slices.BinarySearchFunc(log.probes, step, func(p ageProbe, step int) int {
		return cmp.Compare(p.step, step)
	})
}

// A probeRequest is the probes of one request, which may name a partition only once.
type probeRequest struct {
	items  []resolver.Item
	probes map[resolver.Item]sentProbe
}

type sentProbe struct {
	log  *searchedLog
	step int
}

// takeWanted puts each log's first wanted probe into the first request, and so on.
func (s *ageSearch) takeWanted() []probeRequest {
	logs := slices.SortedFunc(maps.Values(s.logs), func(a, b *searchedLog) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	var requests []probeRequest
	for _, log := range logs {
		item := resolver.PartitionItem(log.Topic, log.Partition)
		next := 0
		for step, wanted := range log.wanted {
			if !wanted || log.failed {
				continue
			}
			if _, known := log.find(step); known {
				continue
			}
			if next == len(requests) {
				requests = append(requests, probeRequest{probes: map[resolver.Item]sentProbe{}})
			}
			requests[next].items = append(requests[next].items, item)
			requests[next].probes[item] = sentProbe{log, step}
			next++
		}
		clear(log.wanted[:])
	}
	return requests
}

// sendProbes sends the wanted probes back to back, in one round trip. A log that
// fails is not probed again, so a silent leader holds up only one round.
func (s *ageSearch) sendProbes(ctx context.Context) {
	ctx, cancel := steps.Share(ctx, 0.5)
	defer cancel()
	p := s.client.newPipeline()
	for _, request := range s.takeWanted() {
		req := offsetQuery{}.request(ctx, request.items)
		for _, topic := range req.Topics {
			for i := range topic.Partitions {
				step := request.probes[resolver.PartitionItem(topic.Topic, topic.Partitions[i].Partition)].step
				topic.Partitions[i].Timestamp = max(s.now.Add(-s.grid[step]).UnixMilli(), 0)
			}
		}
		answer := func(item resolver.Item, listed *kmsg.ListOffsetsResponseTopicPartition) {
			sent := request.probes[item]
			probe := ageProbe{sent.step, listed.Offset, s.now.Sub(time.UnixMilli(listed.Timestamp))}
			if listed.Offset < 0 {
				probe.offset = math.MaxInt64
			}
			at, _ := sent.log.find(sent.step)
			sent.log.probes = slices.Insert(sent.log.probes, at, probe)
		}
		fail := func(item resolver.Item, broker int32, err error) {
			if log := request.probes[item].log; log != nil && !log.failed {
				log.failed = true
				err = fmt.Errorf("searching the log by time: %w", err)
				s.failed = append(s.failed, &resolver.ItemError{Item: item, Broker: broker, Err: err})
			}
		}
		p.sendListOffsets(ctx, offsetQuery{}, req, answer, fail, func() {})
	}
	p.run()
}
