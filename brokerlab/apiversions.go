package brokerlab

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// offeredAPIs is what clients may use: what has a handler, less the lab's caps.
type offeredAPIs struct {
	byKey      map[kmsg.Key]api.Versions
	advertised []kmsg.ApiVersionsResponseApiKey
}

func (b *broker) chooseAPIs() error {
	b.offered.byKey = map[kmsg.Key]api.Versions{}
	release := kversion.FromString(b.lab.cfg.Release)
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		v, ok := b.mux.Versions(key)
		if !ok || slices.Contains(b.lab.cfg.RemovedAPIs, key) {
			continue
		}
		if v, ok = inRelease(release, key, v); !ok {
			continue
		}
		if v.Min = max(v.Min, b.lab.cfg.MinVersions[key]); v.Min > v.Max {
			return fmt.Errorf("MinVersions asks for %s from version %d, and the lab serves it up to %d",
				key.Name(), v.Min, v.Max)
		}
		if limit, capped := b.lab.cfg.MaxVersions[key]; capped {
			if limit < v.Min {
				return fmt.Errorf("MaxVersions caps %s at %d, and the lab serves it from version %d: use RemovedAPIs",
					key.Name(), limit, v.Min)
			}
			v.Max = min(v.Max, limit)
		}
		b.offered.byKey[key] = v
		b.offered.advertised = append(b.offered.advertised, kmsg.ApiVersionsResponseApiKey{
			ApiKey: key.Int16(), MinVersion: v.Min, MaxVersion: v.Max,
		})
	}
	return nil
}

func (b *broker) apiVersions(r *api.Request, req *kmsg.ApiVersionsRequest) {
	resp, image := kmsg.NewPtrApiVersionsResponse(), b.image()
	switch own := b.offered.byKey[kmsg.ApiVersions]; {
	case !own.Contains(r.Version):
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{
			ApiKey: kmsg.ApiVersions.Int16(), MinVersion: own.Min, MaxVersion: own.Max,
		}}
	case r.Version >= 3 && (!isSoftwareName(req.ClientSoftwareName) || !isSoftwareName(req.ClientSoftwareVersion)),
		(req.ClusterID == nil) != (req.NodeID < 0):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.ClusterID != nil && (*req.ClusterID != image.ClusterID || req.NodeID != b.id):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
	default:
		resp.ApiKeys = b.offered.advertised
		addFeatures(resp, image, r.Version)
	}
	r.Reply(resp)
}

func addFeatures(resp *kmsg.ApiVersionsResponse, image *metadata.Image, version int16) {
	for _, f := range metadata.SupportedFeatures() {
		if f.Min > 0 || version >= 4 { // older clients cannot read a minimum of 0
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
				Name: f.Name, MinVersion: f.Min, MaxVersion: f.Max,
			})
		}
	}
	resp.FinalizedFeaturesEpoch = image.FeaturesEpoch
	for _, name := range slices.Sorted(maps.Keys(image.Features)) {
		level := image.Features[name]
		resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
			Name: name, MinVersionLevel: level, MaxVersionLevel: level,
		})
	}
}

// isSoftwareName reports whether s is ASCII letters and digits, with dots and
// dashes only between them.
func isSoftwareName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-"
	return s != "" && strings.Trim(s, allowed) == "" && strings.Trim(s, ".-") == s
}
