package diagnose

import (
	"net/netip"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver/admin"
)

// HostRangesRelease is the metadata.version from which a rule's host may be a range. Below it a range is
// stored as text, which no address equals.
const HostRangesRelease = "4.4-IV1"

// MatchesHostRanges reports whether a cluster with these features has reached [HostRangesRelease].
func MatchesHostRanges(features []admin.Feature) bool {
	least, _ := admin.ReleaseLevel(admin.MetadataVersion, HostRangesRelease)
	return slices.ContainsFunc(features, func(f admin.Feature) bool {
		return f.Name == admin.MetadataVersion && f.Level >= least
	})
}

var leadingZeros = regexp.MustCompile(`(^|:)0{1,3}`)

// HostText spells an address as the text with which Kafka compares a rule's host: IPv6 has all eight groups,
// with no leading zeros.
func HostText(address netip.Addr) string {
	address = address.Unmap()
	if address.Is4() {
		return address.String()
	}
	return leadingZeros.ReplaceAllString(address.StringExpanded(), "$1")
}

// hostRules holds the strongest rule for each range of hosts. One address is a range too.
type hostRules map[netip.Prefix]admin.ACL

func (h hostRules) add(rule admin.ACL, ranges bool) {
	var prefixes []netip.Prefix
	if rule.Host == "*" {
		prefixes = append(prefixes, netip.PrefixFrom(netip.IPv4Unspecified(), 0))
		prefixes = append(prefixes, netip.PrefixFrom(netip.IPv6Unspecified(), 0))
	} else if address, err := netip.ParseAddr(rule.Host); err == nil && HostText(address) == rule.Host {
		prefixes = append(prefixes, netip.PrefixFrom(address, address.BitLen()))
	} else if prefix, err := netip.ParsePrefix(rule.Host); err == nil && ranges {
		prefixes = append(prefixes, prefix.Masked())
	}
	for _, prefix := range prefixes {
		h[prefix] = stronger(h[prefix], rule)
	}
}

// stronger prefers a denial, and otherwise the earlier rule, unless that is the zero one.
func stronger(earlier, later admin.ACL) admin.ACL {
	denies := func(rule admin.ACL) bool { return rule.Permission == kmsg.ACLPermissionTypeDeny }
	if earlier == (admin.ACL{}) || denies(later) && !denies(earlier) {
		return later
	}
	return earlier
}

// decide returns the rule that holds for a host, or the zero rule.
func (h hostRules) decide(host netip.Addr) (rule admin.ACL) {
	for bits := range host.BitLen() + 1 {
		rule = stronger(rule, h[netip.PrefixFrom(host, bits).Masked()])
	}
	return rule
}

// boundaries lists each address at which the answer can change, so the best and the worst host are among them.
func (h hostRules) boundaries() []netip.Addr {
	hosts := []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	for prefix := range h {
		last := prefix.Addr().AsSlice()
		for bit := prefix.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		end, _ := netip.AddrFromSlice(last)
		hosts = append(hosts, prefix.Addr())
		if next := end.Next(); next.IsValid() {
			hosts = append(hosts, next)
		}
	}
	slices.SortFunc(hosts, netip.Addr.Compare)
	return hosts
}
