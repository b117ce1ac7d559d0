package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// A Problem is one entry of the JSON output's errors.
type Problem struct {
	Item    *string `json:"item"`
	Broker  *int32  `json:"broker"`
	Code    string  `json:"code"`
	Message string  `json:"message"`

	item  resolver.Item
	cause string // the message, after its broker
}

// ProblemsOf lists the failures in err, sorted, without repeats.
func ProblemsOf(err error) []Problem {
	problems := MapEach(resolver.Failures(err), func(failure **resolver.ItemError) Problem {
		f := *failure
		p := Problem{Item: NonEmpty(f.Item.String()), Broker: Known(f.Broker), Code: resolver.Code(f.Err), item: f.Item}
		if errors.Is(f.Err, resolver.ErrInvalidArgument) {
			p.Code = "USAGE"
		}
		p.Message = f.Err.Error()
		p.cause = p.Message
		switch plain := plainWords(f); {
		case plain != "":
			p.Message = plain
			p.cause = p.Message
		case p.Broker != nil && f.Item.String() != fmt.Sprint("broker ", f.Broker):
			p.cause = fmt.Sprintf("broker %d: %s", f.Broker, p.Message)
		}
		return p
	})
	order := func(a, b Problem) int { return cmp.Or(a.item.Compare(b.item), strings.Compare(a.cause, b.cause)) }
	slices.SortFunc(problems, order)
	return slices.CompactFunc(problems, func(a, b Problem) bool { return order(a, b) == 0 })
}

// plainWords replaces Kafka's words where they mislead, or returns "". That "this server does not host"
// a topic would send the user to look at a broker. And Kafka denies a name before it looks for it.
func plainWords(f *resolver.ItemError) string {
	code, isKafkas := errors.AsType[*kerr.Error](f.Err)
	if !isKafkas {
		return ""
	}
	kind := f.Item.Kind
	ofTopic := kind == resolver.KindTopic || kind == resolver.KindConfig && f.Item.Resource == kadm.ConfigResourceTopic
	var words string
	switch {
	case code == kerr.UnknownTopicOrPartition && ofTopic:
		words = "there is no such topic"
	case code == kerr.UnknownTopicOrPartition && kind == resolver.KindPartition:
		words = "there is no such topic or partition"
	case code == kerr.TopicAuthorizationFailed && ofTopic,
		code == kerr.GroupAuthorizationFailed && kind == resolver.KindGroup:
		words = "this user lacks the right, or the name is mistyped"
	}
	// Words of our own can stand before Kafka's, as in "nothing was written". Any after them say more already.
	before, endsInKafkas := strings.CutSuffix(f.Err.Error(), code.Description)
	if words == "" || !endsInKafkas {
		return ""
	}
	return before + words
}

// Summarize gives a line for each cause, since one dead broker can fail
// thousands of items. JSON lists them all.
func Summarize(problems []Problem) []string {
	var digest Digest
	for _, p := range problems {
		digest.Add(p.item.String(), p.cause)
	}
	return digest.Lines("errors")
}

// A Digest puts the items that share a remark on one line. The zero value is empty.
type Digest struct {
	// Each is for remarks with an amount, which would otherwise read as the sum for all of a line's items.
	Each bool

	remarks []string // in the order of their first use
	items   map[string][]string
}

// Add notes a remark about an item, or about none if item is "".
func (d *Digest) Add(item, remark string) {
	if d.items == nil {
		d.items = map[string][]string{}
	}
	items, seen := d.items[remark]
	if !seen {
		d.remarks = append(d.remarks, remark)
	}
	if item != "" {
		items = append(items, item)
	}
	d.items[remark] = items
}

// Lines returns a screenful of "items: remark" at most. plural names what is left out.
func (d *Digest) Lines(plural string) []string {
	const mostItems, mostRemarks = 8, 20
	var lines []string
	for _, remark := range d.remarks[:min(len(d.remarks), mostRemarks)] {
		items := slices.Compact(d.items[remark])
		names := strings.Join(items[:min(len(items), mostItems)], ", ")
		if len(items) > mostItems {
			names += fmt.Sprintf(" and %d more", len(items)-mostItems)
		}
		if d.Each && len(items) > 1 {
			names += " (each)"
		}
		if names != "" {
			remark = names + ": " + remark
		}
		lines = append(lines, remark)
	}
	if more := len(d.remarks) - mostRemarks; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more %s; -o json lists them all", more, plural))
	}
	return lines
}
