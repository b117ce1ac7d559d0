package clientconfig

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// renewalMargin keeps a token from expiring on its way to the broker.
	renewalMargin = 10 * time.Second
	// assumedLifetime is for a token whose reply gives none.
	assumedLifetime = time.Minute
	longestLifetime = 24 * time.Hour
)

// A grant is a request for a token, as in RFC 6749.
type grant struct {
	clientID, clientSecret string
	// fields are those of the form. Empty ones are left out.
	fields map[string]string
	// fieldFiles name files that hold fields. They are read for each request, since another program renews them.
	fieldFiles map[string]string
}

// A tokenEndpoint gets tokens from an OAuth server, and shares each among all connections until it expires.
// Its errors hold neither the URL nor the reply's body, because either may hold a secret.
type tokenEndpoint struct {
	url    *url.URL
	grant  grant
	client *http.Client
	// cache holds one token. Taking it is the lock, which unlike a mutex can be given up on at a deadline.
	cache chan accessToken
}

type accessToken struct {
	text    string
	renewAt time.Time
}

func newTokenEndpoint(address string, secure *tls.Config, dial dialFunc) (*tokenEndpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "https" && parsed.Scheme != "http") || parsed.Host == "" {
		return nil, errors.New("must be an https or http URL")
	}
	transport := &http.Transport{DialContext: dial, TLSClientConfig: secure, DisableKeepAlives: true}
	if dial == nil {
		transport.Proxy = http.ProxyFromEnvironment
	}
	client := &http.Client{
		Transport: transport,
		// A redirect would carry the secret to an address that the file does not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	endpoint := &tokenEndpoint{url: parsed, client: client, cache: make(chan accessToken, 1)}
	endpoint.cache <- accessToken{}
	return endpoint, nil
}

func (e *tokenEndpoint) token(ctx context.Context) (string, error) {
	var token accessToken
	select {
	case token = <-e.cache:
		defer func() { e.cache <- token }()
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for the token endpoint %s: %w", e.url.Host, ctx.Err())
	}
	if time.Now().Before(token.renewAt) {
		return token.text, nil
	}
	token, err := e.fetch(ctx)
	if err != nil {
		return "", fmt.Errorf("the token endpoint %s: %w", e.url.Host, err)
	}
	return token.text, nil
}

func (e *tokenEndpoint) fetch(ctx context.Context) (accessToken, error) {
	req, err := e.grant.request(ctx, e.url.String())
	if err != nil {
		return accessToken{}, err
	}
	resp, err := e.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return accessToken{}, err
	}
	defer resp.Body.Close()

	var reply struct {
		AccessToken string `json:"access_token"`
		// Servers send a whole number, a fraction, or either in quotes.
		ExpiresIn json.Number `json:"expires_in"`
		Error     string      `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxFileBytes)).Decode(&reply)
	if resp.StatusCode >= http.StatusMultipleChoices || reply.Error != "" {
		return accessToken{}, fmt.Errorf("refused: %s", strings.TrimSpace(resp.Status+" "+reply.Error))
	}
	if err != nil || reply.AccessToken == "" {
		return accessToken{}, errors.New("the reply is not JSON with an access_token")
	}
	lifetime := assumedLifetime
	if seconds, err := reply.ExpiresIn.Float64(); err == nil && seconds > 0 {
		lifetime = time.Duration(min(seconds, longestLifetime.Seconds())) * time.Second
	}
	return accessToken{text: reply.AccessToken, renewAt: time.Now().Add(lifetime - renewalMargin)}, nil
}

func (g grant) request(ctx context.Context, address string) (*http.Request, error) {
	form := url.Values{}
	for name, value := range g.fields {
		if value != "" {
			form.Set(name, value)
		}
	}
	for name, path := range g.fieldFiles {
		if path == "" {
			continue
		}
		value, err := readSecret(path)
		if err != nil {
			return nil, err
		}
		form.Set(name, value)
	}
	if g.clientSecret == "" {
		form.Set("client_id", g.clientID)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	if g.clientSecret != "" {
		req.SetBasicAuth(g.clientID, g.clientSecret)
	}
	return req, nil
}
