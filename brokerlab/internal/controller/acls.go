package controller

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// CreateACL adds a rule. Adding one that exists is no error.
func (e *Edit) CreateACL(a metadata.ACL) error {
	if err := (metadata.ACLFilter{Kind: a.Kind, Pattern: a.Pattern, Operation: a.Operation, Permission: a.Permission}).Check(); err != nil {
		return err
	}
	if problem := aclProblem(a); problem != "" {
		return metadata.Refuse(kerr.InvalidRequest, "%s", problem)
	}
	if !slices.Contains(e.next.ACLs, a) {
		e.next.ACLs, e.changed = append(slices.Clip(e.next.ACLs), a), true
	}
	return nil
}

func aclProblem(a metadata.ACL) string {
	switch {
	case a.Kind == kmsg.ACLResourceTypeAny:
		return "an ACL needs one resource type"
	case a.Pattern != kmsg.ACLResourcePatternTypeLiteral && a.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return "an ACL's pattern is literal or prefixed"
	case a.Operation == kmsg.ACLOperationAny:
		return "an ACL needs one operation"
	case a.Permission == kmsg.ACLPermissionTypeAny:
		return "an ACL either allows or denies"
	case a.Name == "":
		return "the resource's name is empty"
	case a.Kind == kmsg.ACLResourceTypeCluster && a.Name != api.ClusterResource:
		return "the cluster resource is named " + api.ClusterResource
	case !strings.Contains(a.Principal, ":"):
		return "a principal is a type and a name, such as User:alice"
	}
	return ""
}

// DeleteACLs removes the rules that filter selects. It returns those that the
// edit started with, so that overlapping filters each report their matches.
func (e *Edit) DeleteACLs(filter metadata.ACLFilter) []metadata.ACL {
	matches := slices.DeleteFunc(slices.Clone(e.base.ACLs), func(a metadata.ACL) bool { return !filter.Matches(a) })
	if len(matches) > 0 {
		e.next.ACLs, e.changed = slices.DeleteFunc(slices.Clone(e.next.ACLs), filter.Matches), true
	}
	return matches
}
