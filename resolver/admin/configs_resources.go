package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// ListConfigResources lists what has configs, of the given kinds or of all, sorted
// by kind and name. Groups and client metrics are listed only if they have a config
// of their own. It needs Kafka 4.1, or 3.7 for client metrics alone.
func (c *Client) ListConfigResources(
	ctx context.Context, kinds ...kadm.ConfigResourceType,
) (kadm.ListedConfigResources, error) {
	req := kmsg.NewPtrListConfigResourcesRequest()
	for _, kind := range sortedSet(kinds) {
		req.ResourceTypes = append(req.ResourceTypes, int8(kind))
	}
	var resources []kadm.ConfigResource
	out := exchange(ctx, c, req, nil, func(out *outcomes, resp *kmsg.ListConfigResourcesResponse) {
		out.recordAll(resp.ErrorCode, nil)
		for _, r := range resp.ConfigResources {
			kind := kadm.ConfigResourceType(r.Type)
			if resp.Version == 0 {
				kind = kadm.ConfigResourceClientMetrics
			}
			resources = append(resources, kadm.ConfigResource{Name: r.Name, Type: kind})
		}
	})
	slices.SortFunc(resources, func(a, b kadm.ConfigResource) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
	return kadm.ListedConfigResources{Resources: resources, Err: out.err()}, out.err()
}

// describeNamedOrAll reads the named resources, or every resource of the kind.
func (c *Client) describeNamedOrAll(
	ctx context.Context, query configQuery, names []string,
) (kadm.ResourceConfigs, error) {
	if len(names) > 0 {
		return c.describeConfigs(ctx, query, names)
	}
	ctx, cancel := c.r.WithDeadline(ctx)
	defer cancel()
	names, err := c.resourceNames(ctx, query.kind)
	if err != nil {
		return nil, err
	}
	resources, err := c.describeConfigs(ctx, query, names)

	// A topic may have been deleted since it was listed.
	resources = filter(resources, func(r kadm.ResourceConfig) bool {
		return !errors.Is(r.Err, kerr.UnknownTopicOrPartition)
	})
	return resources, resolver.Ignore(err, kerr.UnknownTopicOrPartition)
}

func (c *Client) resourceNames(ctx context.Context, kind kadm.ConfigResourceType) ([]string, error) {
	switch kind {
	case kadm.ConfigResourceTopic:
		topics, err := c.fresh().ListTopicsWithInternal(ctx)
		return topics.Names(), err
	case kadm.ConfigResourceBroker, kadm.ConfigResourceBrokerLogger:
		ids, err := c.ListBrokerIDs(ctx)
		return brokerNames(ids), err
	default:
		listed, err := c.ListConfigResources(ctx, kind)
		return listed.Names(), err
	}
}
