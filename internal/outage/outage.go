// Package outage bounds what a faulty HTTP server can cost.
//
// A fault with one object costs that object, after some retries. Only a server
// that answers nothing at all is down: that opens its circuit breaker, so that
// an outage costs one warning and one wait.
//
// A [Server] and a [Prerequisite] are safe for concurrent use.
package outage

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

// NoTimeout is a [Policy] timeout that never passes.
const NoTimeout time.Duration = math.MaxInt64

// A Policy says how hard to try for one object.
type Policy struct {
	// Timeout is the longest wait for a response to start, or for 100 KiB more of a body.
	Timeout time.Duration
	// Retries follow a broken connection, or a status such as 503. None follows a timeout.
	Retries uint
}

// A Server is an [http.RoundTripper] that applies timeouts, retries and a circuit
// breaker to the requests to one server.
type Server struct {
	circuit
	probeURL  string // a URL without secrets, to see whether the server answers at all
	transport http.RoundTripper
	warned    sync.Map // the causes of objects' faults, as text
}

// NewServer returns the server at a URL, and sends nothing yet. Its name is for
// messages, and so must be free of secrets. Nil roots mean the
// system's certificate authorities. The logger may be nil.
func NewServer(name string, at *url.URL, roots *x509.CertPool, log *slog.Logger) *Server {
	probe := url.URL{Scheme: at.Scheme, Host: at.Host, Path: strings.TrimSuffix(at.Path, "/") + "/"}
	return &Server{
		circuit:   newCircuit(name, log),
		probeURL:  probe.String(),
		transport: newTransport(roots),
	}
}

// CloseIdleConnections closes the connections that are kept for the next request.
func (s *Server) CloseIdleConnections() {
	(&http.Client{Transport: s.transport}).CloseIdleConnections()
}

// Do runs transfer, again if that may help, and logs its failure. Transfer must
// send its requests through [Server.RoundTrip], with the context that it is given.
func (s *Server) Do(ctx context.Context, policy Policy, object string, transfer func(context.Context) error) error {
	if err := s.checkBreaker(ctx, policy.Timeout); err != nil {
		return err
	}
	last, err := retry(ctx, policy, transfer)
	switch {
	case err == nil:
		s.breaker.reset()
		return nil
	case ctx.Err() != nil:
		return err
	case shortage.Is(err): // this machine's fault, not the server's
		return s.objectFailed(object, err)
	case last.reached == connectTimedOut:
		return s.serverDown(err, NoTimeout)
	case last.reached == answered || s.probe(ctx, policy.Timeout):
		s.breaker.reset()
		return s.objectFailed(object, err)
	case errors.Is(err, errTimeout): // a transfer that waits longer may yet succeed
		return s.serverDown(err, policy.Timeout)
	}
	return s.serverDown(err, NoTimeout)
}

// checkBreaker returns the error of an outage that makes a transfer not worth trying.
func (s *Server) checkBreaker(ctx context.Context, timeout time.Duration) error {
	halfOpen, cause := s.breaker.check(timeout)
	if !halfOpen {
		return cause
	}
	// A probe finds a server still silent far sooner than a transfer would.
	if errors.Is(cause, errTimeout) && !s.probe(ctx, timeout) {
		s.breaker.extend()
		return cause
	}
	return nil
}

// retry tries a transfer as often as the policy allows, and returns what came of the last attempt.
func retry(ctx context.Context, policy Policy, transfer func(context.Context) error) (result, error) {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval = 200 * time.Millisecond
	delays.Multiplier = 2
	delays.MaxInterval = 5 * time.Second
	once := func() (result, error) {
		r, err := try(ctx, policy.Timeout, transfer)
		if !r.retryable {
			return r, backoff.Permanent(err)
		}
		return r, err
	}
	return backoff.Retry(ctx, once, backoff.WithBackOff(delays), backoff.WithMaxTries(policy.Retries+1), backoff.WithMaxElapsedTime(0))
}

// probe reports whether a request that takes no work gets a response, of any status.
func (s *Server) probe(ctx context.Context, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, min(timeout, ConnectTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, s.probeURL, nil)
	if err != nil {
		return false
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close() // it is empty
	return true
}

// objectFailed warns once for each cause, since read-only credentials fail every upload alike.
func (s *Server) objectFailed(object string, cause error) error {
	level := slog.LevelWarn
	if _, repeated := s.warned.LoadOrStore(cause.Error(), true); repeated {
		level = slog.LevelInfo
	}
	s.log.Log(context.Background(), level, "a transfer failed", "server", s.name, "object", object, "error", cause)
	return fmt.Errorf("%s/%s: %w", s.name, object, cause)
}
