package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// wantOwnConfig checks the value that a resource has set itself, which is "" if it has none.
func wantOwnConfig(t *testing.T, c *admin.Client, kind kadm.ConfigResourceType, name, key, want string) {
	t.Helper()
	resources, err := c.DescribeConfigs(patientContext(t), kind, name)
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	if config, _ := admin.FindConfig(resources[0], key); config.Source == admin.OwnSource(kind, name) {
		got = config.MaybeValue()
	}
	if got != want {
		t.Errorf("%s of %s is %q, want %q", key, name, got, want)
	}
}

func TestALogDirThrottleIsSetAndRemoved(t *testing.T) {
	const key = "replica.alter.log.dirs.io.max.bytes.per.second"
	c, ctx := admin.New(newResolver(t, resolver.Config{Seeds: sharedCluster(t).Addrs()})), patientContext(t)
	throttle, err := c.PlanThrottle(ctx, nil,
		admin.ThrottleLimits{LogDirs: 12345678, LogDirBrokers: []int32{2}}, admin.Throttle{})
	if err == nil {
		err = c.SetThrottle(ctx, throttle)
	}
	if err != nil {
		t.Fatal(err)
	}
	wantOwnConfig(t, c, kadm.ConfigResourceBroker, "2", key, "12345678")
	if err := c.RemoveThrottle(ctx, throttle); err != nil {
		t.Fatal(err)
	}
	wantOwnConfig(t, c, kadm.ConfigResourceBroker, "2", key, "")
}

func TestClientMetricsAreConfigured(t *testing.T) {
	cluster := sharedCluster(t)
	if cluster.ZooKeeper() {
		t.Skip("client metrics need KRaft")
	}
	c, name := admin.New(newResolver(t, resolver.Config{Seeds: cluster.Addrs()})), uniqueName("metrics")
	steps := []struct{ flag, change, want string }{
		{"--set", "interval.ms=60000", "60000"}, {"--delete", "interval.ms", ""},
	}
	for _, step := range steps {
		run := runKroute(t, "alter-configs", "--client-metrics", name, step.flag,
			step.change, "--yes", "-b", cluster.Bootstrap(), "--timeout", "60s")
		if run.Exit != 0 {
			t.Fatalf("%+v", run)
		}
		wantOwnConfig(t, c, kadm.ConfigResourceClientMetrics, name, "interval.ms", step.want)
	}
}
