package apis

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func clusterSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.ApiVersionsRequest:
		return apiVersions(q)
	case *kmsg.FindCoordinatorRequest:
		return findCoordinator(q)
	case *kmsg.DescribeClusterRequest:
		return describeCluster(q)
	case *kmsg.DescribeQuorumRequest:
		return describeQuorum(q)
	case *kmsg.DescribeLogDirsRequest:
		return describeLogDirs(q)
	case *kmsg.AlterReplicaLogDirsRequest:
		return alterReplicaLogDirs(q)
	case *kmsg.UpdateFeaturesRequest:
		return updateFeatures(q)
	case *kmsg.GetTelemetrySubscriptionsRequest:
		return getTelemetrySubscriptions(q)
	case *kmsg.ListConfigResourcesRequest:
		return listConfigResources(q)
	case *kmsg.DescribeConfigsRequest:
		return describeConfigs(q)
	case *kmsg.AlterConfigsRequest:
		return alterConfigs(q)
	case *kmsg.IncrementalAlterConfigsRequest:
		return incrementalAlterConfigs(q)
	}
	return nil
}

func apiVersions(q *kmsg.ApiVersionsRequest) *Spec {
	spec := plain(q).need(q.ClusterID != nil, 5)
	spec.AnyController = true
	if q.ClientSoftwareName == "" {
		spec.usual.Max = 2 // Later versions are refused without a name.
	} else if q.ClusterID == nil {
		spec.usual.Max = 4 // Version 5 would take a NodeID left at zero for a claim.
	}
	return spec
}

func findCoordinator(q *kmsg.FindCoordinatorRequest) *Spec {
	spec := plain(q).need(q.CoordinatorType != 0, 1)
	spec.MayCreate = true
	if len(q.CoordinatorKeys) == 1 && q.CoordinatorKeys[0] == q.CoordinatorKey {
		return spec // Both forms are filled in.
	}
	return spec.switchAt(4, len(q.CoordinatorKeys) > 0)
}

func describeCluster(q *kmsg.DescribeClusterRequest) *Spec {
	spec := plain(q)
	spec.AnyController = true
	return spec.need(q.EndpointType == controllerEndpoints, 1).need(q.IncludeFencedBrokers, 2)
}

func describeQuorum(q *kmsg.DescribeQuorumRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.DescribeQuorumResponse, see func(int16)) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}))
	spec.Slow = true // A broker forwards it.
	return spec
}

func describeLogDirs(q *kmsg.DescribeLogDirsRequest) *Spec {
	dirs := func(r *kmsg.DescribeLogDirsResponse) *[]kmsg.DescribeLogDirsResponseDir { return &r.Dirs }
	spec := newSpec(q, gathered(q, dirs))
	spec.Local = true
	spec.Slow = true
	return spec
}

func alterReplicaLogDirs(q *kmsg.AlterReplicaLogDirsRequest) *Spec {
	spec := plain(q)
	spec.Local = true
	return spec
}

func updateFeatures(q *kmsg.UpdateFeaturesRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.UpdateFeaturesResponse, see func(int16)) {
		for _, entry := range r.Results {
			see(entry.ErrorCode)
		}
	}))
	return spec.need(q.ValidateOnly, 1)
}

func getTelemetrySubscriptions(q *kmsg.GetTelemetrySubscriptionsRequest) *Spec {
	spec := plain(q)
	spec.Sticky = true // The broker that answers remembers the client.
	return spec
}

func listConfigResources(q *kmsg.ListConfigResourcesRequest) *Spec {
	// Version 0 lists client metrics, whatever was asked for.
	onlyMetrics := slices.Equal(q.ResourceTypes, []int8{int8(kmsg.ConfigResourceTypeClientMetrics)})
	return plain(q).need(!onlyMetrics, 1)
}

func describeConfigs(q *kmsg.DescribeConfigsRequest) *Spec {
	type asked = kmsg.DescribeConfigsRequestResource
	type answered = kmsg.DescribeConfigsResponseResource
	return newSpec(q, flat(q,
		func(q *kmsg.DescribeConfigsRequest) *[]asked { return &q.Resources },
		func(a *asked) Item { return resource(a.ResourceType, a.ResourceName) },
		func(r *kmsg.DescribeConfigsResponse) *[]answered { return &r.Resources },
		func(a *answered) (Item, int16) { return resource(a.ResourceType, a.ResourceName), a.ErrorCode },
	))
}

func alterConfigs(q *kmsg.AlterConfigsRequest) *Spec {
	type asked = kmsg.AlterConfigsRequestResource
	type answered = kmsg.AlterConfigsResponseResource
	spec := newSpec(q, flat(q,
		func(q *kmsg.AlterConfigsRequest) *[]asked { return &q.Resources },
		func(a *asked) Item { return resource(a.ResourceType, a.ResourceName) },
		func(r *kmsg.AlterConfigsResponse) *[]answered { return &r.Resources },
		func(a *answered) (Item, int16) { return resource(a.ResourceType, a.ResourceName), a.ErrorCode },
	))
	spec.records = func(i int) int { return len(q.Resources[i].Configs) }
	return spec
}

func incrementalAlterConfigs(q *kmsg.IncrementalAlterConfigsRequest) *Spec {
	type asked = kmsg.IncrementalAlterConfigsRequestResource
	type answered = kmsg.IncrementalAlterConfigsResponseResource
	spec := newSpec(q, flat(q,
		func(q *kmsg.IncrementalAlterConfigsRequest) *[]asked { return &q.Resources },
		func(a *asked) Item { return resource(a.ResourceType, a.ResourceName) },
		func(r *kmsg.IncrementalAlterConfigsResponse) *[]answered { return &r.Resources },
		func(a *answered) (Item, int16) { return resource(a.ResourceType, a.ResourceName), a.ErrorCode },
	))
	spec.records = func(i int) int { return len(q.Resources[i].Configs) }
	return spec
}
