package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func accessSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.SASLHandshakeRequest, *kmsg.SASLAuthenticateRequest:
		return login(q)
	case *kmsg.CreateACLsRequest:
		return createACLs(q)
	case *kmsg.DeleteACLsRequest:
		return deleteACLs(q)
	case *kmsg.DescribeACLsRequest:
		return plain(q).forPattern(q.ResourcePatternType)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		return alterUserSCRAMCredentials(q)
	case *kmsg.CreateDelegationTokenRequest:
		return plain(q).need(q.OwnerPrincipalName != nil, 3)
	}
	return nil
}

func login(req kmsg.Request) *Spec {
	spec := plain(req)
	spec.OfConnection = true
	return spec
}

func alterUserSCRAMCredentials(q *kmsg.AlterUserSCRAMCredentialsRequest) *Spec {
	return newSpec(q, whole(q, "", func(r *kmsg.AlterUserSCRAMCredentialsResponse, see func(int16)) {
		for _, entry := range r.Results {
			see(entry.ErrorCode)
		}
	}))
}

// forPattern is for the rule APIs, whose version 0 takes every pattern for a literal.
func (s *Spec) forPattern(pattern kmsg.ACLResourcePatternType) *Spec {
	return s.usuallyFrom(1).need(pattern != kmsg.ACLResourcePatternTypeLiteral, 1)
}

func createACLs(q *kmsg.CreateACLsRequest) *Spec {
	spec := plain(q)
	for _, rule := range q.Creations {
		spec.forPattern(rule.ResourcePatternType)
	}
	return spec
}

func deleteACLs(q *kmsg.DeleteACLsRequest) *Spec {
	spec := plain(q)
	for _, filter := range q.Filters {
		spec.forPattern(filter.ResourcePatternType)
	}
	return spec
}
