package metrics

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/kroute/kroute/resolver/inspect"
)

const (
	// timeoutHeader is how Prometheus says when it will give up, in seconds.
	timeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"
	// collectingShare of the scraper's time is for the cluster, and the rest is for sending the text.
	collectingShare = 0.8

	readTimeout = 10 * time.Second
	sendTimeout = time.Minute
	idleTimeout = 5 * time.Minute
)

// An Exporter serves metrics over HTTP. It reads the cluster only when it is scraped, and scrapes that overlap
// share one reading.
type Exporter struct {
	// Collect reads the cluster until the context ends. It returns what it has by then, and never nil.
	Collect func(context.Context) *inspect.Metrics
	// Timeout limits a reading, unless the scraper's own timeout is shorter.
	Timeout time.Duration

	mu      sync.Mutex
	running *collection
}

// A collection is one reading of the cluster.
type collection struct {
	cancel  context.CancelFunc
	done    chan struct{}
	metrics *inspect.Metrics // It is set before done is closed.
}

// Serve answers GET /metrics until ctx ends.
func (e *Exporter) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:        e.routes(ctx),
		ReadTimeout:    readTimeout,
		WriteTimeout:   e.Timeout + sendTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: 16 << 10,
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (e *Exporter) routes(ctx context.Context) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		respond(w, r, e.share(ctx, e.budget(r)))
	})
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("kroute's metrics are at /metrics\n")) // A probe that has left needs no answer.
	})
	return routes
}

// budget says how long a scrape may wait for the cluster.
func (e *Exporter) budget(r *http.Request) time.Duration {
	patience, err := strconv.ParseFloat(r.Header.Get(timeoutHeader), 64)
	if share := collectingShare * patience; err == nil && share > 0 && share < e.Timeout.Seconds() {
		return time.Duration(share * float64(time.Second))
	}
	return e.Timeout
}

// share joins the reading that is under way, or starts one. A scraper that hangs up does not end it, since others
// may be waiting. One that runs out of time does, so that everyone gets what has been read by then.
func (e *Exporter) share(ctx context.Context, budget time.Duration) *inspect.Metrics {
	e.mu.Lock()
	c := e.running
	if c == nil {
		c = e.start(ctx, budget)
		e.running = c
	} else {
		defer time.AfterFunc(budget, c.cancel).Stop()
	}
	e.mu.Unlock()
	<-c.done
	return c.metrics
}

func (e *Exporter) start(ctx context.Context, budget time.Duration) *collection {
	ctx, cancel := context.WithTimeout(ctx, budget)
	c := &collection{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer cancel()
		c.metrics = e.Collect(ctx)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.running = nil
	}()
	return c
}

// respond drops errors in writing, which only mean that the scraper has left.
func respond(w http.ResponseWriter, r *http.Request, m *inspect.Metrics) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Vary", "Accept-Encoding")
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		_ = WriteText(w, m)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // It fails only for a level that does not exist.
	_ = WriteText(compressed, m)
	_ = compressed.Close()
}
