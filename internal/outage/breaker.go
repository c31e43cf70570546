package outage

import (
	"errors"
	"sync"
	"time"
)

// Cooldown is how long a server that is down is left alone.
const Cooldown = time.Minute

// ErrDown means that a server does not answer at all.
var ErrDown = errors.New("is down")

// A breaker is a circuit breaker. The zero value is closed.
type breaker struct {
	mu      sync.Mutex
	cause   error // nil once the server has answered again
	until   time.Time
	timeout time.Duration // a transfer with a longer one may still succeed, and so passes
}

// check returns why a transfer with a timeout need not be tried, or nil.
func (b *breaker) check(timeout time.Duration) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if timeout <= b.timeout && time.Now().Before(b.until) {
		return b.cause
	}
	return nil
}

// open reports whether the outage is a new one.
func (b *breaker) open(cause error, timeout time.Duration) (isNew bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Before(b.until) {
		timeout = max(timeout, b.timeout)
	}
	isNew = b.cause == nil
	b.cause, b.until, b.timeout = cause, now.Add(Cooldown), timeout
	return isNew
}

// reset ends an outage whose cooldown is over. Until then, an answer may be to
// a transfer that began before the outage, or that waited longer.
func (b *breaker) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !time.Now().Before(b.until) {
		b.cause = nil
	}
}
