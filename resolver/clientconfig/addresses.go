package clientconfig

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

// defaultPort is the port that librdkafka gives a host with none.
const defaultPort = "9092"

// ParseServers reads a list of addresses as bootstrap.servers spells it: HOST:PORT, separated by commas.
// Like Java, it drops a listener's name, as in SSL://HOST:PORT; that does not choose the security protocol.
func ParseServers(list string) ([]string, error) {
	return parseServers(list, "")
}

// servers returns the addresses in the setting with one of these spellings, if it is set.
func (p *settings) servers(keys ...string) []string {
	list := p.get(keys...)
	if !list.isSet() {
		return nil
	}
	servers, err := parseServers(list.value, defaultPort)
	p.check(list, err)
	return servers
}

// parseServers gives port to each host that has none. If port is empty, such a host is an error.
func parseServers(list, port string) ([]string, error) {
	if strings.Contains(list, "@") {
		return nil, errors.New("an address is HOST:PORT, and cannot hold a user or a password")
	}
	var servers []string
	for part := range strings.SplitSeq(list, ",") {
		words := strings.Fields(part)
		for _, written := range words {
			if _, address, ok := strings.Cut(written, "://"); ok {
				written = address
			}
			server := written
			// A word that only a blank sets apart is more likely a remark than a host.
			if len(words) == 1 && isBareHost(written) {
				server += ":" + port
			}
			if !isAddress(server) {
				return nil, fmt.Errorf("%q is not HOST:PORT, such as localhost:9092 or [::1]:9092", written)
			}
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return nil, errors.New("no address is given")
	}
	return servers, nil
}

// isBareHost is false for a number, which is a port that has lost its colon.
func isBareHost(text string) bool {
	if strings.Trim(text, "0123456789") == "" {
		return false
	}
	return !strings.Contains(text, ":") || strings.HasSuffix(text, "]")
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err != nil || host == "" || strings.ContainsAny(host, `/;"'`) {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
