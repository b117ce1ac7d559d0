package inspect

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/internal/steps"
)

// ConfigScope is some resources of one kind. A broker is named by its id, and
// the defaults of all brokers by "".
type ConfigScope struct {
	Kind  kadm.ConfigResourceType
	Names []string
}

// ConfigQuery says what [DescribeConfigs] is to read.
type ConfigQuery struct {
	// With no scope and no pattern, the query covers every topic, every broker and
	// the brokers' defaults.
	Scopes []ConfigScope
	// TopicPattern adds the topics in whose name it finds a match.
	TopicPattern *regexp.Regexp
	// Keys are shown wherever their value comes from. Without any, a resource shows
	// what is set on itself, or with All also what it inherits.
	Keys []string
	All  bool
}

// ConfigResource is a resource with its configs, sorted by key. It holds no secret.
type ConfigResource struct {
	Kind    kadm.ConfigResourceType
	Name    string
	Configs []kadm.Config
}

// DescribeConfigs returns the resources that could be read, in the order of the
// scopes. Every broker means those that hold a replica too, so one that is down
// is named in the error.
func DescribeConfigs(ctx context.Context, client *admin.Client, query ConfigQuery) ([]ConfigResource, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	listed, listErr := query.listedScopes(ctx, client)
	scopes := slices.Concat(listed, query.Scopes)

	described := make([]kadm.ResourceConfigs, len(scopes))
	var reads []func(context.Context) error
	for i, scope := range scopes {
		if len(scope.Names) == 0 {
			continue
		}
		reads = append(reads, func(ctx context.Context) (err error) {
			described[i], err = client.DescribeConfigKeys(ctx, scope.Kind, query.Keys, scope.Names...)
			if i < len(listed) { // A topic may have been deleted since it was listed.
				return resolver.Ignore(err, kerr.UnknownTopicOrPartition)
			}
			return err
		})
	}
	err := steps.Parallel(ctx, reads...)

	var resources []ConfigResource
	for i, scope := range scopes {
		if scope.Kind == kadm.ConfigResourceBroker { // The names are numbers, so 10 follows 9.
			slices.SortStableFunc(described[i], func(a, b kadm.ResourceConfig) int { return len(a.Name) - len(b.Name) })
		}
		for _, resource := range described[i] {
			if resource.Err == nil {
				resources = append(resources, query.choose(scope.Kind, resource))
			}
		}
	}
	return resources, resolver.Join(listErr, err)
}

// listedScopes returns the resources that the query covers without naming them.
func (q ConfigQuery) listedScopes(ctx context.Context, client *admin.Client) ([]ConfigScope, error) {
	if len(q.Scopes) > 0 && q.TopicPattern == nil {
		return nil, nil
	}
	metadata, err := fresh(client).Metadata(ctx)
	if len(metadata.Brokers) == 0 {
		return nil, err
	}
	topics := ConfigScope{Kind: kadm.ConfigResourceTopic, Names: metadata.Topics.Names()}
	if q.TopicPattern != nil {
		topics.Names = slices.DeleteFunc(topics.Names, func(name string) bool {
			return !q.TopicPattern.MatchString(name)
		})
		return []ConfigScope{topics}, nil
	}
	brokers, err := BrokerScope(metadata, client.UnseenHolders(ctx)...)
	brokers.Names = append(brokers.Names, "")
	return []ConfigScope{topics, brokers}, err
}

// BrokerScope returns the live brokers. Its error names those that hold a replica
// of the metadata's topics and are down, since their configs cannot be read. unseen
// are the [admin.Client.UnseenHolders], which count too.
func BrokerScope(metadata kadm.Metadata, unseen ...int32) (ConfigScope, error) {
	scope := ConfigScope{Kind: kadm.ConfigResourceBroker}
	live := metadata.Brokers.NodeIDs()
	for _, id := range live {
		scope.Names = append(scope.Names, strconv.Itoa(int(id)))
	}
	var down []*resolver.ItemError
	holders := append(replicaHolders(metadata.Topics.Sorted()), unseen...)
	slices.Sort(holders)
	for _, id := range slices.Compact(holders) {
		if !slices.Contains(live, id) {
			item := resolver.ConfigItem(scope.Kind, strconv.Itoa(int(id)))
			cause := resolver.Refusef(resolver.ErrUnreachable, "it holds replicas, and is not among the live brokers")
			down = append(down, &resolver.ItemError{Item: item, Broker: id, Err: cause})
		}
	}
	return scope, resolver.Partial(down)
}

func (q ConfigQuery) choose(kind kadm.ConfigResourceType, resource kadm.ResourceConfig) ConfigResource {
	chosen := ConfigResource{Kind: kind, Name: resource.Name}
	own := admin.OwnSource(kind, resource.Name)
	for _, config := range resource.Configs {
		if slices.Contains(q.Keys, config.Key) || len(q.Keys) == 0 && (q.All || config.Source == own) {
			chosen.Configs = append(chosen.Configs, admin.HideSecret(config))
		}
	}
	slices.SortFunc(chosen.Configs, func(a, b kadm.Config) int { return cmp.Compare(a.Key, b.Key) })
	return chosen
}
