package outage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	// connectTimeout leaves room for a resolver, which asks its second name server after five seconds.
	connectTimeout = 6 * time.Second
	// stride is how much must move within a timeout, as for elfutils' client.
	stride = 100 << 10
)

var errTooSlow = errors.New("it is too slow")

func newNetwork() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
	}
}

// A progress is how far a request got.
type progress uint8

const (
	unanswered progress = iota
	connectTimedOut
	answered
)

// An attempt is one run of a transfer. It sees the requests themselves, since a
// client library's errors do not tell a fault of the network from one of the content.
type attempt struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration
	timer   *time.Timer

	mu      sync.Mutex
	moved   int      // since the timer was last set
	reached progress // by any request, since a redirect can lead to another server
	flaky   bool     // the last request failed in a way that may pass
}

type attemptKey struct{}

// try runs transfer once, and cancels it if it stalls.
func try(ctx context.Context, timeout time.Duration, transfer func(context.Context) error) (*attempt, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &attempt{ctx: ctx, cancel: cancel, timeout: timeout}
	a.timer = time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w: next to nothing came in %v", errTooSlow, timeout)) })
	defer a.timer.Stop()

	err := transfer(context.WithValue(ctx, attemptKey{}, a))
	if err != nil && ctx.Err() != nil {
		return a, context.Cause(ctx)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return a, request.Err // the URL can hold a secret
	}
	return a, err
}

// RoundTrip sends a request of a transfer that [Server.Do] runs.
func (s *Server) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return s.network.RoundTrip(request)
	}
	if request.ContentLength > 0 {
		request = request.Clone(ctx)
		request.Body = watchedBody{request.Body, a}
	}
	a.note(unanswered, false)
	response, err := s.network.RoundTrip(request)
	if err != nil {
		a.fail(unanswered, err)
		return nil, err
	}
	a.note(answered, isFlaky(response.StatusCode))
	a.timer.Reset(a.timeout)
	response.Body = watchedBody{response.Body, a}
	return response, nil
}

func isFlaky(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// fail ends the attempt, before a client library retries by rules of its own.
func (a *attempt) fail(reached progress, err error) {
	if a.ctx.Err() != nil {
		return // err only follows from that
	}
	netErr, isNet := errors.AsType[net.Error](err)
	if reached == unanswered && isNet && netErr.Timeout() {
		a.note(connectTimedOut, false)
	} else {
		a.note(reached, true)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err // without the ports, which would make each warning a new one
	}
	a.cancel(fmt.Errorf("the connection failed: %w", err))
}

func (a *attempt) note(reached progress, flaky bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reached, a.flaky = max(a.reached, reached), flaky
}

func (a *attempt) progress() progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reached
}

func (a *attempt) worthRetrying() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.flaky
}

func (a *attempt) count(moved int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.moved += moved
	if a.moved >= stride {
		a.moved = 0
		a.timer.Reset(a.timeout)
	}
}

// A watchedBody tells an attempt what moves, in either direction.
type watchedBody struct {
	io.ReadCloser
	attempt *attempt
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.attempt.count(n)
	if err != nil && !errors.Is(err, io.EOF) {
		b.attempt.fail(answered, err)
	}
	return n, err
}
