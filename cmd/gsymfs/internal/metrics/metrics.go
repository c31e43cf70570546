// Package metrics serves the counters of package stats to Prometheus.
package metrics

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gsymfs/gsymfs/internal/stats"
)

// Serve answers /metrics at an address until it is closed. Call it before anything is counted.
func Serve(address string, s *stats.Stats) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve metrics: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, counter := range s.All() {
		times := prometheus.NewHistogram(prometheus.HistogramOpts{
			Namespace: "gsymfs", Name: counter.Name + "_seconds", Help: "How long each took. " + counter.Help,
			Buckets: prometheus.ExponentialBuckets(4e-6, 4, 13), // a lookup to a minute
		})
		counter.Observe = times.Observe
		registry.MustRegister(times, prometheus.NewCounterFunc(
			prometheus.CounterOpts{Namespace: "gsymfs", Name: counter.Name + "_total", Help: counter.Help},
			func() float64 { return float64(counter.Count()) },
		))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends only when closed
	return server, nil
}
