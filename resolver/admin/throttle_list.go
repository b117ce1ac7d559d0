package admin

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// ThrottleRates returns the lower of the two replication rates in force, in bytes a
// second, for each of the named brokers that has one. With none named it covers all.
func (c *Client) ThrottleRates(ctx context.Context, brokers ...int32) (map[int32]int64, error) {
	keys := []string{leaderRateKey, followerRateKey}
	resources, err := c.DescribeConfigKeys(ctx, kadm.ConfigResourceBroker, keys, brokerNames(brokers)...)
	rates := map[int32]int64{}
	for _, r := range resources {
		id, idErr := strconv.ParseInt(r.Name, 10, 32)
		for _, config := range r.Configs {
			// Kafka shows "no limit" as the largest number, which needs 64 bits.
			rate, rateErr := strconv.ParseInt(config.MaybeValue(), 10, 63)
			if lowest, seen := rates[int32(id)]; idErr == nil && rateErr == nil && (!seen || rate < lowest) {
				rates[int32(id)] = rate
			}
		}
	}
	return rates, err
}

// ThrottledTopics returns, sorted, those of the topics that list throttled replicas.
// With none named it covers all. A topic that does not exist lists none.
func (c *Client) ThrottledTopics(ctx context.Context, topics ...string) ([]string, error) {
	resources, err := c.DescribeConfigKeys(ctx, kadm.ConfigResourceTopic, listKeys(), topics...)
	var throttled []string
	for _, r := range resources {
		if slices.ContainsFunc(r.Configs, func(config kadm.Config) bool { return config.MaybeValue() != "" }) {
			throttled = append(throttled, r.Name)
		}
	}
	return sortedSet(throttled), resolver.Ignore(err, kerr.UnknownTopicOrPartition)
}
