package spec_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/spec"
)

// FuzzSpec checks that a file is either refused by its name, or means the same once it is written out again.
func FuzzSpec(f *testing.F) {
	f.Add("version: 1\ntopics:\n  - name: &n t\n    partitions: 2\n    configs: {retention.ms: 7d, k: *n}\n")
	f.Add("version: 1\nacls:\n- {resource: group, name: '*', rules: [{deny: 'User:a', host: h, operations: [read]}]}")
	f.Add("---\n---\nversion: 1\nquotas: [{user: !!binary /w==, client_defaults: true, limits: {a: 1e3}}]")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parse(text)
		if err != nil {
			if !errors.Is(err, resolver.ErrInvalidArgument) || !strings.HasPrefix(err.Error(), "a:") {
				t.Errorf("it is refused with %q", err)
			}
			return
		}
		written, writeErr := spec.Format(parsed)
		again, err := parse(string(written))
		anyOrder := cmpopts.SortSlices(func(a, b admin.ACL) bool {
			return admin.ACLItem(a).Name < admin.ACLItem(b).Name
		})
		if diff := cmp.Diff(parsed, again, anyOrder); diff != "" || err != nil || writeErr != nil {
			t.Errorf("%v and %v, from\n%s%s", writeErr, err, written, diff)
		}
	})
}
