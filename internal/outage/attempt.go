package outage

import (
	"context"
	"crypto/tls"
	"crypto/x509"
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
	// ConnectTimeout leaves room for a resolver, which asks its second name server after five seconds.
	ConnectTimeout = 6 * time.Second
	// minProgress is how many bytes must be transferred within a timeout, as for elfutils' client.
	minProgress = 100 << 10
)

var errTimeout = errors.New("it is too slow")

func newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: ConnectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: ConnectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
	}
}

// A stage is how far a request got.
type stage uint8

const (
	unanswered stage = iota
	connectTimedOut
	answered
)

// An attempt is one run of a transfer. It sees the requests themselves, since a
// client library's errors do not tell a fault of the network from one of the content.
type attempt struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration
	timer   *time.Timer // cancels ctx, unless progress resets it

	mu          sync.Mutex
	transferred int // bytes, since the timer was last reset
	result      result
}

// A result is what an attempt saw of the server.
type result struct {
	reached   stage // by any request, since a redirect can lead to another server
	retryable bool  // the last request failed in a way that may pass
}

// attemptKey is the context key by which a request finds its attempt.
type attemptKey struct{}

// try runs transfer once, and cancels it if it stalls.
func try(ctx context.Context, timeout time.Duration, transfer func(context.Context) error) (result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(timeout, func() {
		cancel(fmt.Errorf("%w: next to nothing came in %v", errTimeout, timeout))
	})
	defer timer.Stop()
	a := &attempt{ctx: ctx, cancel: cancel, timeout: timeout, timer: timer}

	err := transfer(context.WithValue(ctx, attemptKey{}, a))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL can hold a secret
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.result, err
}

// RoundTrip sends a request of a transfer that [Server.Do] runs.
func (s *Server) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return s.transport.RoundTrip(request)
	}
	if request.ContentLength > 0 {
		request = request.Clone(ctx)
		request.Body = watchedBody{request.Body, a}
	}
	a.record(unanswered, false)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		a.fail(unanswered, err)
		return nil, err
	}
	a.record(answered, isRetryable(response.StatusCode))
	a.timer.Reset(a.timeout)
	response.Body = watchedBody{response.Body, a}
	return response, nil
}

func isRetryable(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// fail ends the attempt, before a client library retries by rules of its own.
func (a *attempt) fail(reached stage, err error) {
	if a.ctx.Err() != nil {
		return // the attempt has ended already, and err is a consequence
	}
	netErr, isNet := errors.AsType[net.Error](err)
	if reached == unanswered && isNet && netErr.Timeout() {
		a.record(connectTimedOut, false)
	} else {
		a.record(reached, true)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err // without the ports, which would make each warning a new one
	}
	a.cancel(fmt.Errorf("the connection failed: %w", err))
}

// record notes the state of the latest request.
func (a *attempt) record(reached stage, retryable bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.result.reached = max(a.result.reached, reached)
	a.result.retryable = retryable
}

// addProgress restarts the timeout each time that minProgress bytes have been transferred.
func (a *attempt) addProgress(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.transferred += n
	if a.transferred >= minProgress {
		a.transferred = 0
		a.timer.Reset(a.timeout)
	}
}

// A watchedBody reports the progress of an upload or a download to its attempt.
type watchedBody struct {
	io.ReadCloser
	attempt *attempt
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.attempt.addProgress(n)
	if err != nil && !errors.Is(err, io.EOF) {
		b.attempt.fail(answered, err)
	}
	return n, err
}
