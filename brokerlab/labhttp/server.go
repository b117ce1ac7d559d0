package labhttp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kroute/kroute/brokerlab"
)

const maxRequestBytes = 64 << 10

// Server is the HTTP side of one lab.
type Server struct {
	lab     *brokerlab.Lab
	history history

	url     string
	http    *http.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Serve starts a server on a port of 127.0.0.1; zero picks a free one. Close it before the lab.
func Serve(lab *brokerlab.Lab, port int) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("opening the lab's HTTP port: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{lab: lab, url: "http://" + listener.Addr().String(), stop: stop}
	s.http = &http.Server{Handler: sameOrigin(s.routes()), ReadTimeout: time.Minute}
	s.history.last = lab.Brokers()
	s.running.Go(func() { s.history.record(ctx, lab) })
	s.running.Go(func() { _ = s.http.Serve(listener) }) // it ends at Close
	return s, nil
}

// URL returns the address of the page.
func (s *Server) URL() string { return s.url }

// Close stops the server, and leaves the lab running.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
	s.running.Wait()
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", page())
	mux.Handle("GET /metrics", s.lab.MetricsHandler())
	mux.HandleFunc("GET /metrics/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, err := strconv.ParseInt(r.PathValue("id"), 10, 32)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		s.lab.BrokerMetricsHandler(int32(id)).ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /api/state", func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, s.state()) })
	mux.HandleFunc("GET /api/journal", s.serveJournal)
	mux.HandleFunc("GET /api/produce-times", s.serveProduceTimes)
	mux.HandleFunc("POST /api/faults", s.applyFault)
	return mux
}

func sendJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client may have gone
}

func (s *Server) applyFault(w http.ResponseWriter, r *http.Request) {
	// No HTML form can send this type, which keeps out browsers too old to send an Origin.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the body must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	var request FaultRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err == nil && !errors.Is(decoder.Decode(new(any)), io.EOF) {
		err = errors.New("there is more after the object")
	}
	if err != nil {
		http.Error(w, fmt.Sprintf(`the body must be like {"fault": "stop-broker", "args": ["2"]}: %v`, err),
			http.StatusBadRequest)
		return
	}
	fault, args, err := request.parse()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err := fault.apply(s.lab, args); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// sameOrigin keeps other sites out. The Host check defeats DNS rebinding, after which a foreign page
// would count as the same origin. A link to the page from elsewhere is let through.
func sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		link := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
		switch {
		case !loopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "the lab answers only to localhost and loopback addresses", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host, (site == "cross-site" || site == "same-site") && !link:
			http.Error(w, "the lab refuses cross-origin requests", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
