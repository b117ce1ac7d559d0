package admin

import (
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// QuotaFilter gives the components that match one entity.
func QuotaFilter(entity kadm.ClientQuotaEntity) []kadm.DescribeClientQuotaComponent {
	var filter []kadm.DescribeClientQuotaComponent
	for _, part := range entity {
		component := kadm.DescribeClientQuotaComponent{Type: part.Type, MatchName: part.Name}
		if part.Name == nil {
			component.MatchType = kmsg.QuotasMatchTypeDefault
		}
		filter = append(filter, component)
	}
	return filter
}
