package apis

import (
	"slices"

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
	case *kmsg.AlterClientQuotasRequest:
		return alterClientQuotas(q)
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
	spec := newSpec(q, whole(q, "", func(r *kmsg.AlterUserSCRAMCredentialsResponse, see func(int16)) {
		for _, entry := range r.Results {
			see(entry.ErrorCode)
		}
	}))
	// The entries are the deletions, and then the upsertions.
	entries := Shape{Items: make([]Item, len(q.Deletions)+len(q.Upsertions))}
	entries.Build = func(picked []int) kmsg.Request {
		piece := ShallowCopy(q)
		deletions, _ := slices.BinarySearch(picked, len(q.Deletions))
		piece.Deletions, piece.Upsertions = Pick(q.Deletions, picked[:deletions]), nil
		for _, i := range picked[deletions:] {
			piece.Upsertions = append(piece.Upsertions, q.Upsertions[i-len(q.Deletions)])
		}
		return piece
	}
	type result = kmsg.AlterUserSCRAMCredentialsResponseResult
	entries.Merge = concat(func(r *kmsg.AlterUserSCRAMCredentialsResponse) *[]result { return &r.Results })
	return spec.cutAt(maxRecords, entries, one)
}

// forPattern is for the rule APIs, whose version 0 takes every pattern for a literal.
func (s *Spec) forPattern(pattern kmsg.ACLResourcePatternType) *Spec {
	return s.usuallyFrom(1).need(pattern != kmsg.ACLResourcePatternTypeLiteral, 1)
}

func createACLs(q *kmsg.CreateACLsRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.CreateACLsResponse, see func(int16)) {
		for _, entry := range r.Results {
			see(entry.ErrorCode)
		}
	}))
	for _, rule := range q.Creations {
		spec.forPattern(rule.ResourcePatternType)
	}
	entries := unnamed(q,
		func(q *kmsg.CreateACLsRequest) *[]kmsg.CreateACLsRequestCreation { return &q.Creations },
		func(r *kmsg.CreateACLsResponse) *[]kmsg.CreateACLsResponseResult { return &r.Results },
	)
	return spec.cutAt(maxRecords, entries, one)
}

func deleteACLs(q *kmsg.DeleteACLsRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.DeleteACLsResponse, see func(int16)) {
		for _, entry := range r.Results {
			see(entry.ErrorCode)
		}
	}))
	for _, filter := range q.Filters {
		spec.forPattern(filter.ResourcePatternType)
	}
	entries := unnamed(q,
		func(q *kmsg.DeleteACLsRequest) *[]kmsg.DeleteACLsRequestFilter { return &q.Filters },
		func(r *kmsg.DeleteACLsResponse) *[]kmsg.DeleteACLsResponseResult { return &r.Results },
	)
	// A filter that is no exact rule may match more than one, which only Kafka knows.
	return spec.cutAt(maxRecords, entries, one)
}

func alterClientQuotas(q *kmsg.AlterClientQuotasRequest) *Spec {
	spec := newSpec(q, whole(q, "", func(r *kmsg.AlterClientQuotasResponse, see func(int16)) {
		for _, entry := range r.Entries {
			see(entry.ErrorCode)
		}
	}))
	entries := unnamed(q,
		func(q *kmsg.AlterClientQuotasRequest) *[]kmsg.AlterClientQuotasRequestEntry { return &q.Entries },
		func(r *kmsg.AlterClientQuotasResponse) *[]kmsg.AlterClientQuotasResponseEntry { return &r.Entries },
	)
	return spec.cutAt(maxRecords, entries, func(i int) int { return len(q.Entries[i].Ops) })
}
