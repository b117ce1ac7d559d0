package consumers

import (
	"fmt"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// A groupHeading is what every command says about a group.
type groupHeading struct {
	Group        string           `json:"group"`
	Type         *admin.GroupType `json:"type"`
	ProtocolType *string          `json:"protocol_type"`
	State        *string          `json:"state"`
	Coordinator  *int32           `json:"coordinator"`
}

func headingOf(g *admin.DescribedGroup) groupHeading {
	heading := groupHeading{
		Group: g.Group, Type: render.NonEmpty(g.Type), State: render.NonEmpty(g.State),
		Coordinator: render.Known(g.Coordinator),
	}
	if g.Type != "" || g.ProtocolType != "" {
		heading.ProtocolType = &g.ProtocolType
	}
	return heading
}

func stateCell(g *admin.DescribedGroup) render.Cell {
	switch {
	case g.Rebalancing():
		return render.Text(g.State).In(render.Warn)
	case g.Active():
		return render.Text(g.State).In(render.Good)
	}
	return render.Text(g.State)
}

func memberCountCell(g *admin.DescribedGroup) render.Cell {
	if g.State == "" {
		return render.Unknown()
	}
	return render.Number(len(g.Members))
}

func totalLagCell(g *admin.GroupLag) render.Cell {
	lag, complete := g.KnownLag()
	if !complete && lag >= 0 {
		return render.Number(lag).Shown(fmt.Sprintf(">=%d", lag)).In(render.Warn)
	}
	return render.Count(lag)
}

// answered reports whether more of a group is known than its name.
func answered(g *admin.GroupLag) bool { return g.State != "" || len(g.Partitions) > 0 }

// hasNoVisibleOffsets reports whether a group's lag is unknown though nothing failed and no partition says why.
func hasNoVisibleOffsets(g *admin.GroupLag) bool {
	return g.Err == nil && len(g.Partitions) == 0 && g.Consumes()
}

// drawNoVisibleOffsets explains the groups for which [hasNoVisibleOffsets] holds.
func (g *groupSelection) drawNoVisibleOffsets(p *render.Page, groups []string) {
	if len(groups) == 0 {
		return
	}
	subject := groups[0] + " has"
	if len(groups) > 1 {
		subject = fmt.Sprintf("%s and %s have", groups[0], human.Count(len(groups)-1, "other group"))
	}
	p.Gap()
	if len(g.query.Topics) > 0 {
		// A topic that is named is never hidden: it is visible, or has an error of its own.
		p.Paragraph(render.Warn, "", "", subject+" no offsets to measure in what --topic selects.")
		return
	}
	p.Paragraph(render.Warn, "", "", subject+" no offsets to measure, so the lag is unknown. "+
		"Kafka hides the commits in topics that this user may not describe.")
}
