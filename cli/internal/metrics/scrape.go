package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/diagnose"
)

// maxReplyBytes bounds one reply, after decompression.
const maxReplyBytes = 128 << 20

// exporterRule is the JMX exporter rule without which there is nothing to diagnose, as one line of YAML. It gives
// the count of requests too, without which a percentile may stand for a single one.
const exporterRule = `- {pattern: 'kafka.network<type=RequestMetrics, name=(.+TimeMs), request=(.+)><>` +
	`(99thPercentile|Count)', name: 'kafka_network_requestmetrics_$1_$3', labels: {request: '$2'}}`

// The ways in which an endpoint that answers can be of no use.
var (
	errNotPrometheus = errors.New("not a Prometheus endpoint")
	errTooLarge      = fmt.Errorf(
		"the reply is too large (over %d MiB): limit the exporter with includeObjectNames", maxReplyBytes>>20)
	errNoRequestMetrics = errors.New("the endpoint lacks Kafka's request metrics")
	errNoCounts         = errors.New("the endpoint gives no count of requests, so none is judged; " +
		"add this to the JMX exporter's rules: " + exporterRule)
)

// Endpoint is the address of one exporter.
type Endpoint struct{ url *url.URL }

// ParseEndpoint accepts a URL or HOST:PORT. An empty path means /metrics.
func ParseEndpoint(s string) (Endpoint, error) {
	if !strings.Contains(s, "://") {
		s = "http://" + s
	}
	u, err := url.Parse(s)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The error does not quote s, which may hold a password.
		return Endpoint{}, errors.New("not an http or https URL, such as http://broker1:9404/metrics")
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = "/metrics"
	}
	return Endpoint{u}, nil
}

// String leaves out the credentials and the query, which may be secret.
func (e Endpoint) String() string {
	return (&url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}).String()
}

// Sampled is one broker's metrics, and where they came from.
type Sampled struct {
	diagnose.BrokerLatency
	Endpoint string `json:"endpoint"`
}

// SampleAll is [Sample] for several endpoints at once. It returns their brokers in order, and a failure
// for each endpoint that is of no use or lacks the counts.
func SampleAll(
	ctx context.Context, client *http.Client, endpoints []Endpoint, interval time.Duration,
) ([]Sampled, error) {
	samples, errs := make([][]Sampled, len(endpoints)), make([]error, len(endpoints))
	var reads sync.WaitGroup
	for i, e := range endpoints {
		reads.Go(func() {
			brokers, err := Sample(ctx, client, e, interval)
			if err == nil && slices.ContainsFunc(brokers, lacksCounts) {
				err = errNoCounts
			}
			if err != nil {
				errs[i] = resolver.NamedItem(resolver.KindAddress, e.String()).Failed(err)
			}
			for _, b := range brokers {
				samples[i] = append(samples[i], Sampled{b, e.String()})
			}
		})
	}
	reads.Wait()
	all := slices.Concat(samples...)
	slices.SortStableFunc(all, func(a, b Sampled) int { return compareNames(a.Broker, b.Broker) })
	return all, resolver.Join(errs...)
}

func lacksCounts(b diagnose.BrokerLatency) bool {
	return slices.ContainsFunc(b.Requests, func(r diagnose.RequestTimes) bool { return r.Count == nil })
}

// Sample reads the endpoint, and if interval is above zero reads it again that much later, to learn
// the request rates. It returns the brokers that the endpoint reports on, in order.
func Sample(
	ctx context.Context, client *http.Client, e Endpoint, interval time.Duration,
) ([]diagnose.BrokerLatency, error) {
	start := time.Now()
	first, err := read(ctx, client, e)
	if err != nil || interval <= 0 {
		return first, err
	}
	select {
	case <-time.After(time.Until(start.Add(interval))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	elapsed := time.Since(start)
	second, err := read(ctx, client, e)
	addRates(second, first, elapsed)
	return second, err
}

func read(ctx context.Context, client *http.Client, e Endpoint) ([]diagnose.BrokerLatency, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "text/plain;version=0.0.4")
	resp, err := client.Do(req)
	if err != nil {
		return nil, unanswered(ctx, err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%w: it answered 404 Not Found; check the path", errNotPrometheus)
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the endpoint answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case resp.ContentLength > maxReplyBytes:
		return nil, errTooLarge
	}
	return parse(http.MaxBytesReader(nil, resp.Body, maxReplyBytes), e.url.Host)
}

func unanswered(ctx context.Context, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the endpoint did not answer in time: %w", ctx.Err())
	}
	return fmt.Errorf("the endpoint is down, or does not speak HTTP (%w): %w", resolver.ErrUnreachable, err)
}

func addRates(now, before []diagnose.BrokerLatency, elapsed time.Duration) {
	type key struct{ broker, request string }
	counts := map[key]int64{}
	for _, b := range before {
		for _, r := range b.Requests {
			if r.Count != nil {
				counts[key{b.Broker, r.Request}] = *r.Count
			}
		}
	}
	for _, b := range now {
		for i, r := range b.Requests {
			// A count that fell means a restart, and no rate.
			if old, seen := counts[key{b.Broker, r.Request}]; seen && r.Count != nil && *r.Count >= old {
				b.Requests[i].Rate = new(float64(*r.Count-old) / elapsed.Seconds())
			}
		}
	}
}
