// Package metrics serves a mount's counters to Prometheus.
package metrics

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gsymfs/gsymfs/fs"
)

// A Server answers /metrics until it is closed.
type Server struct {
	http   *http.Server
	totals [fs.NumCounters]prometheus.Counter
	times  [fs.NumCounters]prometheus.Histogram
}

// Serve starts a Server at an address.
func Serve(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve metrics: %w", err)
	}
	s := &Server{}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for c := range fs.NumCounters {
		s.totals[c] = prometheus.NewCounter(prometheus.CounterOpts{Namespace: "gsymfs", Name: c.String() + "_total", Help: c.Help()})
		s.times[c] = prometheus.NewHistogram(prometheus.HistogramOpts{
			Namespace: "gsymfs",
			Name:      c.String() + "_seconds",
			Help:      "How long each took. " + c.Help(),
			Buckets:   prometheus.ExponentialBuckets(4e-6, 4, 13), // a lookup to a minute
		})
		registry.MustRegister(s.totals[c], s.times[c])
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it ends only when closed
	return s, nil
}

// Observe counts an event. It suits [fs.Options.Observe].
func (s *Server) Observe(c fs.Counter, took time.Duration) {
	s.totals[c].Inc()
	s.times[c].Observe(took.Seconds())
}

// Close stops the server.
func (s *Server) Close() error { return s.http.Close() }
