package admin

import (
	"github.com/kroute/kroute/resolver"
)

// Client makes typed admin calls. It is safe for concurrent use.
type Client struct {
	r      *resolver.Resolver
	opts   options
	shared *shared
}

// shared is what a client has in common with those derived from it.
type shared struct {
	ownsResolver                   bool
	groupRights, transactionRights listingRights
	metadata                       metadataCache
}

// Open returns a Client with a resolver of its own. It does no I/O. The caller
// closes the client.
func Open(cfg resolver.Config) (*Client, error) {
	r, err := resolver.New(cfg)
	if err != nil {
		return nil, err
	}
	return &Client{r: r, shared: &shared{ownsResolver: true}}, nil
}

// New returns a Client that sends through r. The caller closes r.
func New(r *resolver.Resolver) *Client { return &Client{r: r, shared: &shared{}} }

// Close fails the calls in flight and closes the connections of a client from
// [Open], and of all that were derived from it. For a client from [New] it does
// nothing, as the resolver is the caller's.
func (c *Client) Close() {
	if c.shared.ownsResolver {
		c.r.Close()
	}
}

// Resolver returns the resolver, for requests that have no typed call. The
// options of the client do not apply to those.
func (c *Client) Resolver() *resolver.Resolver { return c.r }
