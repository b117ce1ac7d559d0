package inspect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/inspect"
	"github.com/kroute/kroute/resolver/internal/badnet"
)

func TestALargeClusterIsReadOverASlowLink(t *testing.T) {
	if testing.Short() {
		t.Skip("it is a test of size")
	}
	const brokers, topics, groups, tenMegabits = 30, 2000, 200, 10_000_000 / 8
	cfg := brokerlab.Config{Brokers: brokers, KRaft: true, Settings: map[string]string{"num.network.threads": "1"}}
	onSite(t, cfg, func(s *site) {
		ctx := s.t.Context()
		names := make([]string, topics)
		for i := range names {
			names[i] = fmt.Sprint("topic-", i)
		}
		// With one replica no follower fetches, which keeps the test quick.
		_, err := s.operator.CreateTopics(ctx, 6, 1, nil, names...)
		s.must(err)
		for i := range groups {
			var commits kadm.Offsets
			for p := range int32(6) {
				commits.AddOffset(names[i], p, 0, -1)
			}
			_, err := s.operator.CommitOffsets(ctx, fmt.Sprint("group-", i), commits)
			s.must(err)
		}

		for name, read := range map[string]func(*admin.Client) error{
			"describe-topics": func(c *admin.Client) error {
				_, err := inspect.DescribeTopics(ctx, c, inspect.TopicQuery{})
				return err
			},
			"lag": func(c *admin.Client) error {
				_, err := inspect.Lag(ctx, c, inspect.LagQuery{})
				return err
			},
			"health": func(c *admin.Client) error {
				report, err := inspect.Health(ctx, c, inspect.HealthOptions{})
				if err == nil && report.Healthy != diagnose.Yes {
					return fmt.Errorf("found %v", report.Findings)
				}
				return err
			},
			"doctor": func(c *admin.Client) error {
				diagnosis, err := inspect.Doctor(ctx, c, inspect.DoctorOptions{})
				if err == nil && len(diagnosis.Findings) > 0 {
					return fmt.Errorf("found %v", diagnosis.Findings)
				}
				return err
			},
		} {
			bytesAt := func(rate int) int {
				link := badnet.New(s.Dial)
				link.SetRate(rate)
				s.config.Seeds, s.config.Dial = s.Addrs()[:3], link.Dial
				client, start := s.inspector(), time.Now()
				defer client.Resolver().Close()
				if err := read(client); err != nil {
					s.t.Errorf("%s at %d bytes a second: %v", name, rate, err)
				}
				s.t.Logf("%s at %d bytes a second: %v, %+v", name, rate, time.Since(start), link.Traffic())
				return link.Traffic().BytesReceived
			}
			if fast, slow := bytesAt(0), bytesAt(tenMegabits); float64(slow) > 1.3*float64(fast) {
				s.t.Errorf("%s took %d bytes on the slow link, and %d on the fast one", name, slow, fast)
			}
		}
	})
}
