package outage

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Cooldown is how long a server that is down is left alone.
const Cooldown = time.Minute

// ErrDown means that a server does not answer at all, or that a [Prerequisite] of it fails.
var ErrDown = errors.New("cannot be used")

// A circuit is a breaker that warns when it opens.
type circuit struct {
	name    string // the server's
	log     *slog.Logger
	breaker breaker
}

func newCircuit(name string, log *slog.Logger) circuit {
	return circuit{name: name, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
}

// serverDown opens the breaker for the transfers that would wait no longer than timeout.
func (c *circuit) serverDown(cause error, timeout time.Duration) error {
	err := fmt.Errorf("%s %w: %w", c.name, ErrDown, cause)
	if c.breaker.open(err, timeout) {
		c.log.Warn("a server cannot be used, and is left alone for a while", "server", c.name, "error", cause)
	}
	return err
}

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
