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
// unread records. If there is none, it costs two round trips more than
// [admin.Client.Lag]. The error names what could not be checked.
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

	var findings []diagnose.Finding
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
