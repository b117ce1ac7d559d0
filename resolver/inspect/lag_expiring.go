package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
	"github.com/kroute/kroute/resolver/internal/steps"
)

var errAgeUnknown = errors.New("cannot tell when its unread records expire: " +
	"they are in tiered storage, or their timestamps are not usable")

// Expiring returns a finding for each group from which retention is about to take
// unread records, and for each with members that has lost some already, as
// retention.bytes gives no warning. If there is none, it costs two round trips more
// than [admin.Client.Lag]. The error names what could not be checked.
func Expiring(ctx context.Context, client *admin.Client) ([]diagnose.Finding, error) {
	ctx, cancel := client.Resolver().WithDeadline(ctx)
	defer cancel()
	reading, cancelReading := steps.Share(ctx, 0.6)
	defer cancelReading()
	groups, lagErr := client.Lag(reading)

	reader := client.NewBacklogReader()
	near, nearErr := reader.NearExpiry(ctx, groups, diagnose.ExpiringShare)
	backlogs, backlogErr := reader.Read(ctx, near, admin.BacklogOptions{})
	failed := resolver.Failures(lagErr, nearErr, backlogErr)

	findings := losses(groups)
	for _, report := range diagnose.Lag(diagnose.LagFacts{Groups: near, Backlogs: backlogs.Groups}) {
		i := slices.IndexFunc(report.Findings, func(f diagnose.Finding) bool {
			return f.Cause == diagnose.CauseExpiring
		})
		_, known := report.Backlog.ExpiresIn()
		switch {
		case i >= 0:
			findings = append(findings, report.Findings[i])
		case !known && report.Complete && nearErr == nil && backlogErr == nil:
			failed = append(failed, resolver.GroupItem(report.Group.Group).Failed(errAgeUnknown))
		}
	}
	diagnose.SortBySeverity(findings)
	return findings, resolver.Partial(failed)
}

// losses finds the groups with members whose unread records have been deleted.
func losses(groups []admin.GroupLag) []diagnose.Finding {
	var passed []admin.GroupLag
	for _, g := range groups {
		if slices.ContainsFunc(g.Partitions, diagnose.LostRecords) {
			passed = append(passed, g)
		}
	}
	var findings []diagnose.Finding
	for _, report := range diagnose.Lag(diagnose.LagFacts{Groups: passed}) {
		if i := slices.IndexFunc(report.Findings, isLoss); i >= 0 {
			findings = append(findings, report.Findings[i])
		}
	}
	return findings
}

func isLoss(f diagnose.Finding) bool {
	return f.Cause == diagnose.CauseExpired && f.Severity == diagnose.Critical
}
