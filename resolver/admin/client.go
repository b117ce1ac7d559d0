package admin

import "github.com/kroute/kroute/resolver"

// Client makes typed admin calls. It is safe for concurrent use.
type Client struct {
	r    *resolver.Resolver
	opts options
}

// New returns a Client that sends through r. The caller closes r.
func New(r *resolver.Resolver) *Client { return &Client{r: r} }

// Resolver returns the resolver, for requests that have no typed call. The
// options of the client do not apply to those.
func (c *Client) Resolver() *resolver.Resolver { return c.r }
