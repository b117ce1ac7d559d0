package change_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// A cluster is a lab in fake time, with access rules on, and a client that may do anything.
type cluster struct {
	*testing.T
	ctx    context.Context
	lab    *brokerlab.Lab
	client *admin.Client
}

func onCluster(t *testing.T, test func(c *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(startCluster(t)) })
}

func startCluster(t *testing.T) *cluster {
	lab := labtest.Start(t, brokerlab.Config{InMemory: true,
		Settings: map[string]string{"super.users": "User:ANONYMOUS"}})
	c := &cluster{T: t, ctx: t.Context(), lab: lab}
	client, err := admin.Open(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
	c.must(err)
	t.Cleanup(client.Close)
	c.client = client
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// refuses checks that err matches target, and holds words.
func (c *cluster) refuses(err, target error, words string) {
	c.Helper()
	if !errors.Is(err, target) || !strings.Contains(err.Error(), words) {
		c.Errorf("got %v, want %v with %q", err, target, words)
	}
}

// applyAll applies a plan that has no failure, whatever its risks.
func applyAll[C change.Change](plan *change.Plan[C], err error) func(*cluster) *change.Plan[C] {
	return func(c *cluster) *change.Plan[C] {
		c.Helper()
		c.must(err)
		c.must(plan.Apply(c.ctx, change.Accept(plan.Risks()...)))
		return plan
	}
}

// wantStatuses checks the status of each change, as in "done failed".
func wantStatuses[C change.Change](c *cluster, plan *change.Plan[C], want string) {
	c.Helper()
	var got []string
	for _, entry := range plan.Entries() {
		got = append(got, string(entry.Status))
	}
	if !slices.Equal(got, strings.Fields(want)) {
		c.Errorf("the statuses are %q, want %q", got, want)
	}
}

func wantSame[T any](c *cluster, want, got T) {
	c.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.Errorf("(-want +got):\n%s", diff)
	}
}
