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
	cause   error         // of the outage; nil while the breaker is closed
	until   time.Time     // when the cooldown ends
	timeout time.Duration // the longest that has failed; transfers with a longer one pass
}

// check returns the cause of the outage, if there is one for transfers with this
// timeout. The breaker is half open once the cooldown is over.
func (b *breaker) check(timeout time.Duration) (halfOpen bool, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if timeout > b.timeout {
		return false, nil
	}
	return !time.Now().Before(b.until), b.cause
}

// extend starts the cooldown again.
func (b *breaker) extend() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.until = time.Now().Add(Cooldown)
}

// open starts a cooldown, and reports whether the outage is a new one.
func (b *breaker) open(cause error, timeout time.Duration) (isNew bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Before(b.until) {
		timeout = max(timeout, b.timeout)
	}
	isNew = b.cause == nil
	b.cause = cause
	b.until = now.Add(Cooldown)
	b.timeout = timeout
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
