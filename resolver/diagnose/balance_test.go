package diagnose

import (
	"slices"
	"strings"
	"testing"
)

func evenCluster() Cluster {
	c := Cluster{Brokers: brokersIn("", "", "")}
	c.place(4, mib, 100, 1, 2, 3)
	c.place(4, mib, 100, 2, 3, 1)
	c.place(4, mib, 100, 3, 1, 2)
	return c
}

// verdicts spells each finding as "cause subject".
func verdicts(found []Finding) []string {
	var all []string
	for _, f := range found {
		all = append(all, string(f.Cause)+" "+f.Subject.String())
	}
	return all
}

func TestDescribeBalance(t *testing.T) {
	for _, tc := range []struct {
		name     string
		change   func(*Cluster)
		want     []string
		evidence string
	}{
		{"even", func(*Cluster) {}, nil, ""},
		{"no partitions", func(c *Cluster) { c.Partitions = nil }, nil, ""},
		{"one small partition cannot be shared", func(c *Cluster) {
			c.Partitions = nil
			c.place(1, 900, 3, 1)
		}, nil, ""},
		{"one busy partition", func(c *Cluster) { c.Partitions[5].Rate = 5000 },
			[]string{"outlier broker 2"}, "t/5 alone"},
		{"bytes", func(c *Cluster) { c.place(1, 20*mib, 0, 3) },
			[]string{"outlier broker 3"}, "bytes: 32.0 MiB against a mean of 18.7 MiB (+71%)"},
		{"an empty broker", func(c *Cluster) { c.Brokers = brokersIn("", "", "", "") },
			[]string{"outlier broker 4", "topic-uneven cluster"}, "replicas: 0"},
		{"a broker that was cordoned and drained", func(c *Cluster) {
			c.Brokers = brokersIn("", "", "", "")
			c.Brokers[3].Cordoned = true
		}, nil, ""},
		{"an unknown rate is not zero", func(c *Cluster) {
			for i := range 4 {
				c.Partitions[i].Rate = Unknown
			}
		}, nil, ""},
		{"after a restart", func(c *Cluster) {
			for i := range 4 {
				c.Partitions[i].Leader = int32(2 + i%2)
			}
		}, []string{"leaders-not-preferred broker 1", "outlier broker 1"}, "4 of its 4"},
		{"down", func(c *Cluster) {
			c.Brokers = c.Brokers[1:]
			for i := range 4 {
				c.Partitions[i].Leader, c.Partitions[i].ISR = int32(2+i%2), []int32{2, 3}
			}
		}, []string{"broker-down broker 1"}, "12 replicas"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := evenCluster()
			tc.change(&c)
			found := DescribeBalance(c).Findings
			if got := verdicts(found); !slices.Equal(got, tc.want) {
				t.Fatalf("got %q, want %q", got, tc.want)
			}
			if len(found) > 0 && !strings.Contains(strings.Join(found[0].Evidence, "\n"), tc.evidence) {
				t.Errorf("evidence %q lacks %q", found[0].Evidence, tc.evidence)
			}
		})
	}
}

func TestLoadsKeepUnknownApartFromZero(t *testing.T) {
	c := evenCluster()
	c.Partitions[0].Sizes = []int64{mib, Unknown, mib}
	c.Brokers[2].Groups = Unknown
	got := DescribeBalance(c).Loads
	if *got[0].Bytes != 12*mib || got[1].Bytes != nil || *got[1].Groups != 0 || got[2].Groups != nil {
		t.Errorf("got %+v", got)
	}
}
