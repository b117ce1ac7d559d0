package controller

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab/internal/api"
	"github.com/kroute/kroute/brokerlab/internal/metadata"
)

// CreateACL adds a rule. Adding one that exists is no error.
func (e *Edit) CreateACL(a metadata.ACL) error {
	filter := metadata.ACLFilter{Kind: a.Kind, Pattern: a.Pattern, Operation: a.Operation, Permission: a.Permission}
	if err := filter.Check(); err != nil {
		return err
	}
	if problem := aclProblem(a); problem != "" {
		return metadata.Refuse(kerr.InvalidRequest, "%s", problem)
	}
	if err := e.checkHostRange(a.Host); err != nil {
		return err
	}
	if e.ownACLs(); !e.acls[a] {
		e.next.ACLs, e.acls[a], e.changed = append(e.next.ACLs, a), true, true
		e.records++
	}
	return nil
}

func (e *Edit) checkHostRange(host string) error {
	if !strings.Contains(host, "/") {
		return nil
	}
	if e.next.Features[metadata.MetadataVersion] < metadata.MetadataForRange {
		return metadata.Refuse(kerr.UnsupportedVersion, "a range of hosts needs %s %d or later",
			metadata.MetadataVersion, metadata.MetadataForRange)
	}
	if _, err := netip.ParsePrefix(host); err != nil {
		return metadata.Refuse(kerr.InvalidRequest, "%q is not a range of hosts such as 10.0.0.0/8", host)
	}
	return nil
}

func (e *Edit) ownACLs() {
	if e.acls != nil {
		return
	}
	e.next.ACLs, e.acls = slices.Clone(e.next.ACLs), map[metadata.ACL]bool{}
	for _, a := range e.next.ACLs {
		e.acls[a] = true
	}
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
	case a.Host == "":
		return "the host is empty"
	case a.Kind == kmsg.ACLResourceTypeCluster && a.Name != api.ClusterResource:
		return "the cluster resource is named " + api.ClusterResource
	case !strings.Contains(a.Principal, ":"):
		return "a principal is a type and a name, such as User:alice"
	}
	return ""
}

// DeleteACLs removes the rules that filter selects. It returns those that the
// edit started with, so that overlapping filters each report their matches.
func (e *Edit) DeleteACLs(filter metadata.ACLFilter) (matches []metadata.ACL) {
	e.ownACLs()
	for _, a := range e.base.ACLs {
		if filter.Matches(a) {
			matches = append(matches, a)
			if e.acls[a] {
				e.records++
			}
			delete(e.acls, a)
		}
	}
	if matches != nil {
		e.next.ACLs, e.changed = slices.DeleteFunc(e.next.ACLs, func(a metadata.ACL) bool { return !e.acls[a] }), true
	}
	return matches
}
