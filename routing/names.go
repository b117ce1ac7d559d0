package routing

import "github.com/twmb/franz-go/pkg/kmsg"

// Name gives an API's name as Apache Kafka spells it, which for a few keys is
// not how kmsg does.
func Name(key kmsg.Key) string {
	switch key {
	case kmsg.LeaderAndISR:
		return "LeaderAndIsr"
	case kmsg.SASLHandshake:
		return "SaslHandshake"
	case kmsg.InitProducerID:
		return "InitProducerId"
	case kmsg.DescribeACLs:
		return "DescribeAcls"
	case kmsg.CreateACLs:
		return "CreateAcls"
	case kmsg.DeleteACLs:
		return "DeleteAcls"
	case kmsg.SASLAuthenticate:
		return "SaslAuthenticate"
	case kmsg.AlterPartitionAssignments:
		return "AlterPartitionReassignments"
	case kmsg.DescribeUserSCRAMCredentials:
		return "DescribeUserScramCredentials"
	case kmsg.AlterUserSCRAMCredentials:
		return "AlterUserScramCredentials"
	case kmsg.AllocateProducerIDs:
		return "AllocateProducerIds"
	default:
		return key.Name()
	}
}
