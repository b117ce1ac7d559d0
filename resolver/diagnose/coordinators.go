package diagnose

import (
	"fmt"

	"github.com/kroute/kroute/resolver/human"
	"github.com/kroute/kroute/routing"
)

// IsCoordinatorTopic says whether the leaders of a topic's partitions are coordinators.
func IsCoordinatorTopic(topic string) bool { return coordinatedBy(topic) != "" }

// coordinatedBy names what the leaders of a topic coordinate, or gives "" for an ordinary topic.
func coordinatedBy(topic string) string {
	switch topic {
	case routing.Group.Topic():
		return "groups"
	case routing.Transaction.Topic():
		return "transactions"
	case routing.Share.Topic():
		return "share groups"
	}
	return ""
}

func coordinatorLeaderless(topic string, partitions int, evidence []string) Finding {
	return Finding{
		Cause:    CauseCoordinatorLeaderless,
		Severity: Critical,
		Subject:  ClusterSubject(),
		Summary: fmt.Sprintf("Some %s have no coordinator: %s has no leader for %s.",
			coordinatedBy(topic), topic, human.Count(partitions, "partition")),
		Evidence: evidence,
		Next:     Command("describe-topics", nil, topic),
	}
}
