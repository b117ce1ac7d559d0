package inspect

import (
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// CheckStatus says how far a [Check] came.
type CheckStatus string

const (
	// Checked means that all its facts were read. It says nothing of whether they were good.
	Checked CheckStatus = "checked"
	// Skipped means that the cluster does not offer what the check reads, which is no failure.
	Skipped CheckStatus = "skipped"
	// Incomplete means that some of its facts could not be read, so there may be more findings.
	Incomplete CheckStatus = "incomplete"
)

// Check is one part of what [Health] looks at.
type Check struct {
	Name   string      `json:"check"`
	Status CheckStatus `json:"status"`
	// Err is why it is skipped or incomplete.
	Err error `json:"-"`
}

func checkResult(name string, err error) Check {
	switch left := resolver.Ignore(err, resolver.ErrUnsupported); {
	case err == nil:
		return Check{Name: name, Status: Checked}
	case left == nil:
		return Check{Name: name, Status: Skipped, Err: err}
	default:
		return Check{Name: name, Status: Incomplete, Err: nameRights(name, left)}
	}
}

// gapsIn lists the failures of the checks that are incomplete. One that several checks share is listed once.
func gapsIn(checks []Check) error {
	type gap struct {
		item    resolver.Item
		broker  int32
		message string
	}
	gapOf := func(f *resolver.ItemError) gap { return gap{f.Item, f.Broker, f.Err.Error()} }
	var distinct []*resolver.ItemError
	names := map[gap][]string{}
	for _, c := range checks {
		if c.Status != Incomplete {
			continue
		}
		for _, f := range resolver.Failures(c.Err) {
			g := gapOf(f)
			if names[g] == nil {
				distinct = append(distinct, f)
			}
			if !slices.Contains(names[g], c.Name) {
				names[g] = append(names[g], c.Name)
			}
		}
	}
	var gaps []error
	for _, f := range distinct {
		gaps = append(gaps, resolver.Wrap(f, "checking "+strings.Join(names[gapOf(f)], ", ")))
	}
	return resolver.Join(gaps...)
}

// nameRights says which right each denial in err stands for, since Kafka does not. A right on the cluster
// is the same whichever broker refuses it, so those failures name no broker.
func nameRights(check string, err error) error {
	failed := resolver.Failures(err)
	for i, f := range failed {
		onCluster := errors.Is(f.Err, kerr.ClusterAuthorizationFailed)
		onTopic := errors.Is(f.Err, kerr.TopicAuthorizationFailed)
		switch {
		case onCluster && check == "throttles":
			const right = "DescribeConfigs on the cluster"
			failed[i] = lacks(resolver.WholeRequest(), kerr.ClusterAuthorizationFailed, right)
		case onCluster:
			failed[i] = lacks(resolver.WholeRequest(), kerr.ClusterAuthorizationFailed, "Describe on the cluster")
		case onTopic && f.Item.Kind == resolver.KindConfig:
			failed[i] = lacks(f.Item, kerr.TopicAuthorizationFailed, "DescribeConfigs on the topic")
		case onTopic && f.Item.Kind == resolver.KindPartition && check == "transactions":
			const right = "Read on the topic, which it takes to tell whether its open transaction hangs"
			failed[i] = lacks(f.Item, kerr.TopicAuthorizationFailed, right)
		}
	}
	return resolver.Partial(failed)
}

func lacks(item resolver.Item, denial *kerr.Error, right string) *resolver.ItemError {
	return item.Failed(resolver.Refusef(denial, "%s: this user lacks %s", denial.Message, right))
}
