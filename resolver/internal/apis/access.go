package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func accessSpec(req kmsg.Request) *Spec {
	switch q := req.(type) {
	case *kmsg.SASLHandshakeRequest, *kmsg.SASLAuthenticateRequest:
		return login(q)
	case *kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest, *kmsg.DescribeACLsRequest:
		return plain(q).need(true, 1) // Version 0 takes every pattern for a literal.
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
