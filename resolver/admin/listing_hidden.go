package admin

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kroute/kroute/resolver"
)

// A user who may not describe the coordinators' topic sees neither its leaders nor how
// many partitions it has. So every live broker is asked, and then probes alone prove the
// list whole. Their hashes are consecutive, which puts one in every partition.

const (
	// hiddenPartitions is the most partitions for which that holds. Kafka's default is 50.
	hiddenPartitions = 256
	// probeStem begins every made-up id, or follows a real one in it.
	probeStem = "kroute-probe-"
	// mostSamples bounds the denials that a search for an allowed prefix leaves in the audit log.
	mostSamples = 3
)

// ErrUnproven says that a listing may lack entries, of which Kafka gives this user no sign.
var ErrUnproven = resolver.Refusef(kerr.TopicAuthorizationFailed, "the list may be short")

// GroupListingDoubt matches [ErrUnproven] if the client's last listing of groups had nothing to
// prove it whole, as its user may describe neither __consumer_offsets nor a made-up group. It sends nothing.
func (c *Client) GroupListingDoubt() error { return c.groupCoordinators().doubt() }

// TransactionListingDoubt is [Client.GroupListingDoubt] for transactions and __transaction_state.
func (c *Client) TransactionListingDoubt() error { return c.transactionCoordinators().doubt() }

func (k coordinatorKind) doubt() error {
	if !k.rights.unproven.Load() {
		return nil
	}
	return fmt.Errorf("%w: without Describe on %s, there is no sign of %s whose coordinator is down or moving",
		ErrUnproven, k.topic, k.noun)
}

// MayHideGroups reports whether the client's listings of groups have shown that its user may
// not describe every name. Kafka may then leave groups out without a word. It sends nothing.
func (c *Client) MayHideGroups() bool {
	return c.shared.groupRights.probesDenied.Load()
}

// noteSample keeps a listed id. A rule that allows it by its prefix also allows any longer id.
func (l *listing) noteSample(id string) {
	if len(l.samples) < mostSamples {
		l.samples = append(l.samples, id)
	}
}

// proveHidden follows the answers of every live broker.
func (l *listing) proveHidden() {
	rights := l.kind.rights
	switch prefix := rights.allowedPrefix.Load(); {
	case prefix != nil:
		l.prove(*prefix)
	case !rights.probesDenied.Load():
		l.tryPrefixes([]string{probeStem}, func(allowed string) {
			if allowed == "" {
				rights.probesDenied.Store(true)
			} else {
				rights.probesAllowed.Store(true)
				rights.allowedPrefix.Store(&allowed)
			}
			l.proveHidden()
		})
	case len(l.samples) == 0:
		l.prove("")
	default:
		prefixes := convertEach(l.samples, func(id *string) string { return *id + "-" + probeStem })
		l.tryPrefixes(prefixes, func(allowed string) {
			rights.allowedPrefix.Store(&allowed)
			l.prove(allowed)
		})
	}
}

// tryPrefixes gives then a prefix that the user may describe, or "". It asks a broker that has
// just listed. Any will do, since a denial comes before the check of ownership.
func (l *listing) tryPrefixes(prefixes []string, then func(allowed string)) {
	allowed := ""
	l.ask(l.ctx, l.kind.describe(prefixes), func(part resolver.Part) {
		for prefix, code := range l.kind.codes(part.Response) {
			if code != l.kind.denied.Code {
				allowed = prefix
			}
		}
	}, func(failed []*resolver.ItemError) {
		if allowed != "" || !slices.ContainsFunc(failed, func(f *resolver.ItemError) bool { return isSilence(f.Err) }) {
			then(allowed)
			return
		}
		l.failed = append(l.failed, l.kind.unlisted(resolver.WholeRequest(), failed[0].Broker, failed[0].Err))
	}, resolver.ToBroker(l.lastListed))
}

// prove shows that the list is whole with ids that begin with prefix, unless that is "".
func (l *listing) prove(prefix string) {
	l.kind.rights.unproven.Store(prefix == "")
	if prefix == "" {
		return
	}
	l.probesOnly = true
	var partitions []*statePartition
	for n := range rune(hiddenPartitions) {
		// Java's hash of a string counts its characters as digits to the base 31.
		id := prefix + string([]rune{'A' + n/31, 'A' + n%31})
		partitions = append(partitions, &statePartition{
			item: resolver.TopicItem(l.kind.topic), probeID: id, leader: resolver.NoBroker,
		})
	}
	search := func() {
		l.partitions = partitions
		l.search(partitions)
	}
	if len(l.samples) > 0 {
		search()
		return
	}
	// To look for a coordinator would create the topic. If no broker owns any id, it is taken not to exist.
	for _, broker := range l.r.Snapshot().Brokers() {
		l.probe(broker.ID, partitions, func(owned map[string]bool) {
			if slices.ContainsFunc(partitions, func(p *statePartition) bool { return owned[p.probeID] }) {
				search()
			}
		})
	}
}
