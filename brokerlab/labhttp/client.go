package labhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const maxReplyBytes = 32 << 20

// Client talks to a lab in another process. It reaches loopback addresses only.
type Client struct {
	url  string
	http http.Client
}

// NewClient takes the URL of a [Server], or its HOST:PORT.
func NewClient(address string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || !loopback(u.Hostname()) {
		return nil, errors.New("a lab's address is on loopback, such as http://127.0.0.1:19080")
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{url: "http://" + u.Host, http: http.Client{CheckRedirect: stay}}, nil
}

// URL returns the address of the lab's page.
func (c *Client) URL() string { return c.url }

// Check fails if what answers is not a lab.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.state(ctx)
	return err
}

// State reads the lab's state. It fails if what answers is not a lab, or names a
// broker outside loopback, so that a caller can safely connect to the brokers.
func (c *Client) State(ctx context.Context) (State, error) {
	state, err := c.state(ctx)
	for _, b := range state.Brokers {
		if host, _, _ := net.SplitHostPort(b.Address); !loopback(host) {
			return State{}, fmt.Errorf("what answers at %s is not a lab with its brokers on loopback", c.url)
		}
	}
	return state, err
}

func (c *Client) state(ctx context.Context) (State, error) {
	status, body, err := c.send(ctx, http.MethodGet, "/api/state", nil)
	if err != nil {
		return State{}, err
	}
	var state State
	if status != http.StatusOK || json.Unmarshal(body, &state) != nil || state.Server != serverName {
		return State{}, fmt.Errorf("what answers at %s is not a lab", c.url)
	}
	return state, nil
}

// Apply returns once the fault is in effect.
func (c *Client) Apply(ctx context.Context, fault FaultRequest) error {
	request, err := json.Marshal(fault)
	if err != nil {
		return err
	}
	status, body, err := c.send(ctx, http.MethodPost, "/api/faults", request)
	if err == nil && status != http.StatusNoContent {
		return fmt.Errorf("the lab refused %s: %.500s", fault.Fault, bytes.TrimSpace(body))
	}
	return err
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) (status int, reply []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, fmt.Errorf("no lab answers at %s: %w", c.url, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	reply, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	return resp.StatusCode, reply, err
}
