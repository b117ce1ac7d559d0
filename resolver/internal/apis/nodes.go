package apis

import "github.com/twmb/franz-go/pkg/kmsg"

// controllerEndpoints is the EndpointType with which DescribeCluster lists controllers.
const controllerEndpoints = 2

// NewMetadata gives a request for the brokers and the named topics, which
// creates none of them.
func NewMetadata(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	for i := range topics {
		req.Topics[i].Topic = &topics[i]
	}
	return req
}

// ListNodes gives the request that names a cluster and lists its brokers, or else
// its controllers, which serve no Metadata.
func ListNodes(controllers bool) kmsg.Request {
	if !controllers {
		return NewMetadata()
	}
	req := kmsg.NewPtrDescribeClusterRequest()
	req.EndpointType = controllerEndpoints
	return req
}

// Nodes reads a reply that names its cluster and lists the nodes to talk to, or
// returns nil for any other. Controllers are given in the form of brokers.
func Nodes(reply kmsg.Response) *kmsg.MetadataResponse {
	switch resp := reply.(type) {
	case *kmsg.MetadataResponse:
		if resp.Version >= 2 {
			return resp
		}
	case *kmsg.DescribeClusterResponse:
		if resp.ErrorCode == 0 && resp.EndpointType == controllerEndpoints {
			nodes := each(resp.Brokers, func(b *kmsg.DescribeClusterResponseBroker) kmsg.MetadataResponseBroker {
				return kmsg.MetadataResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port}
			})
			return &kmsg.MetadataResponse{ClusterID: &resp.ClusterID, ControllerID: resp.ControllerID, Brokers: nodes}
		}
	}
	return nil
}
