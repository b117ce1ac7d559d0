package change_test

import (
	"testing"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

func TestPlansThroughTheControllersSayWhatIsNotKnownThere(t *testing.T) {
	onClusterWith(t, brokerlab.Config{KRaft: true, Controllers: 1}, func(c *cluster) {
		c.alter("broker: num.io.threads=4")
		var err error
		c.client, err = admin.Open(resolver.Config{Controllers: c.lab.ControllerAddrs(), Dial: c.lab.Dial})
		c.must(err)
		defer c.client.Close()

		_, err = change.UnregisterBroker(c.ctx, c.client, 1)
		c.refuses(err, resolver.ErrUnsupported, "ask a broker")
		wantSame(c, []change.RiskKind{change.Unchecked}, c.planConfigs("broker: num.io.threads=many").Risks())
		wantSame(c, nil, c.planConfigs("broker: -num.io.threads").Risks())
	})
}
