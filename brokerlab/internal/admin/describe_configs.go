package admin

import (
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

type configEntry = kmsg.DescribeConfigsResponseResourceConfig

func (h *Handlers) describeConfigs(r *api.Request, req *kmsg.DescribeConfigsRequest) {
	resp, image := kmsg.NewPtrDescribeConfigsResponse(), h.broker.Image()
	for _, wanted := range req.Resources {
		selected := func(name string) bool {
			return len(wanted.ConfigNames) == 0 || slices.Contains(wanted.ConfigNames, name)
		}
		resource := metadata.Resource{Kind: wanted.ResourceType, Name: wanted.ResourceName}
		entries, err := h.configsOf(r, image, resource, selected)
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: wanted.ResourceType, ResourceName: wanted.ResourceName,
		}
		result.ErrorCode, result.ErrorMessage = metadata.Wire(err)
		for _, entry := range entries {
			if !req.IncludeSynonyms {
				entry.ConfigSynonyms = nil
			}
			if selected(entry.Name) {
				result.Configs = append(result.Configs, entry)
			}
		}
		resp.Resources = append(resp.Resources, result)
	}
	r.Reply(resp)
}

// configsOf returns at least the selected configs of a resource.
func (h *Handlers) configsOf(
	r *api.Request, image *metadata.Image, resource metadata.Resource, selected func(string) bool,
) ([]configEntry, error) {
	if err := h.checkConfigAccess(r, kmsg.ACLOperationDescribeConfigs, resource); err != nil {
		return nil, err
	}
	if err := h.checkOwnBroker(r, resource); err != nil {
		return nil, err
	}
	switch resource.Kind {
	case kmsg.ConfigResourceTypeTopic:
		if err := metadata.CheckTopicName(resource.Name); err != nil {
			return nil, err
		}
		t := image.Topics.ByName(resource.Name)
		if t == nil {
			return nil, metadata.Refuse(kerr.UnknownTopicOrPartition, "there is no topic %q", resource.Name)
		}
		return describeAll(h.config(image).Topic(t), selected), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		if resource.Name == "" {
			return nil, metadata.Refuse(kerr.InvalidRequest, "the group's name is empty")
		}
		return describeAll(h.config(image).Group(image, resource.Name), selected), nil
	case kmsg.ConfigResourceTypeBrokerLogger:
		return h.loggers.describe(), nil
	}
	if resource.Name == "" {
		return describeBrokerDefaults(image), nil
	}
	return h.describeBroker(image, selected), nil
}

// checkOwnBroker refuses another broker's configs and loggers.
func (h *Handlers) checkOwnBroker(r *api.Request, resource metadata.Resource) error {
	if resource.Kind != kmsg.ConfigResourceTypeBrokerLogger &&
		(resource.Kind != kmsg.ConfigResourceTypeBroker || resource.Name == "") {
		return nil
	}
	if resource.Name == strconv.Itoa(int(h.broker.ID)) {
		return nil
	}
	id, err := strconv.ParseInt(resource.Name, 10, 32)
	if err != nil {
		return metadata.Refuse(kerr.InvalidRequest, "%q is not a broker id", resource.Name)
	}
	r.Misroute(api.Item{Kind: api.BrokerItem, Number: int32(id)})
	return metadata.Refuse(kerr.InvalidRequest, "this is broker %d, and only broker %s serves its own configs",
		h.broker.ID, resource.Name)
}

// describeBroker adds the broker's id and listeners to its static settings.
func (h *Handlers) describeBroker(image *metadata.Image, selected func(string) bool) []configEntry {
	own := metadata.BrokerResource(h.broker.ID)
	statics := metadata.Settings{}
	maps.Copy(statics, h.broker.Statics)
	maps.Copy(statics, h.broker.Listeners())
	statics["broker.id"], statics["node.id"] = own.Name, own.Name
	config := image.BrokerConfig(h.broker.ID, statics)
	entries := describeAll(config, selected)
	for _, name := range slices.Sorted(maps.Keys(image.Overrides[own])) {
		if config.Schema().Def(name) == nil {
			entries = append(entries, describeUnknown(name, kmsg.ConfigSourceDynamicBrokerConfig))
		}
	}
	return entries
}

// describeBrokerDefaults lists only the defaults that were set.
func describeBrokerDefaults(image *metadata.Image) (entries []configEntry) {
	config := image.BrokerConfig(metadata.NoBroker, nil)
	for _, name := range slices.Sorted(maps.Keys(image.Overrides[metadata.BrokerDefaults()])) {
		if d := config.Schema().Def(name); d != nil {
			entry := describe(config, d)
			entry.ConfigSynonyms = entry.ConfigSynonyms[:1]
			entries = append(entries, entry)
		} else {
			entries = append(entries, describeUnknown(name, kmsg.ConfigSourceDynamicDefaultBrokerConfig))
		}
	}
	return entries
}

// describeUnknown hides the value, which could be a plug-in's secret.
func describeUnknown(name string, source kmsg.ConfigSource) configEntry {
	return configEntry{
		Name: name, ReadOnly: true, Source: source, IsSensitive: true,
		ConfigSynonyms: []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: name, Source: source}},
	}
}

func describeAll(config metadata.Config, selected func(string) bool) (entries []configEntry) {
	for _, d := range config.Schema().Defs() {
		if !selected(d.Name) {
			continue
		}
		if entry := describe(config, d); entry.Value != nil || !d.HiddenUntilSet {
			entries = append(entries, entry)
		}
	}
	return entries
}

func describe(config metadata.Config, d *metadata.Def) configEntry {
	shown := func(value string) *string {
		if d.Sensitive() {
			return nil
		}
		return &value
	}
	entry := configEntry{
		Name: d.Name, ReadOnly: d.ReadOnly, Source: kmsg.ConfigSourceDefaultConfig,
		IsSensitive: d.Sensitive(), ConfigType: d.Type,
	}
	if value, _, ok := config.Lookup(d.Name); ok {
		entry.Value = shown(value)
	}
	for s := range config.Synonyms(d.Name) {
		entry.ConfigSynonyms = append(entry.ConfigSynonyms,
			kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: s.Name, Value: shown(s.Value), Source: s.Source,
			})
	}
	if len(entry.ConfigSynonyms) > 0 {
		entry.Source = entry.ConfigSynonyms[0].Source
	}
	return entry
}

func (h *Handlers) listConfigResources(r *api.Request, req *kmsg.ListConfigResourcesRequest) {
	resp, image := kmsg.NewPtrListConfigResourcesResponse(), h.broker.Image()
	defer r.Reply(resp)
	// Version 0 lists client metrics subscriptions, of which the lab has none.
	resp.ErrorCode = metadata.Code(h.checkCluster(r, kmsg.ACLOperationDescribeConfigs))
	if resp.ErrorCode != 0 || r.Version == 0 {
		return
	}
	kinds := slices.Compact(slices.Sorted(slices.Values(req.ResourceTypes)))
	if len(kinds) == 0 {
		kinds = []int8{
			int8(kmsg.ConfigResourceTypeTopic), int8(kmsg.ConfigResourceTypeBroker),
			int8(kmsg.ConfigResourceTypeBrokerLogger), int8(kmsg.ConfigResourceTypeGroupConfig),
		}
	}
	for _, kind := range kinds {
		names, ok := resourceNames(image, kmsg.ConfigResourceType(kind))
		if !ok {
			resp.ErrorCode, resp.ConfigResources = kerr.UnsupportedVersion.Code, nil
			return
		}
		for _, name := range names {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{
				Name: name, Type: kind,
			})
		}
	}
}

func resourceNames(image *metadata.Image, kind kmsg.ConfigResourceType) (names []string, known bool) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		for _, t := range image.Topics.All() {
			names = append(names, t.Name)
		}
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
		for _, b := range image.Live() {
			names = append(names, strconv.Itoa(int(b.ID)))
		}
	case kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics:
		for resource := range image.Overrides {
			if resource.Kind == kind {
				names = append(names, resource.Name)
			}
		}
		slices.Sort(names)
	default:
		return nil, false
	}
	return names, true
}
