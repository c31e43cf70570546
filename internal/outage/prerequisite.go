package outage

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/gsymfs/gsymfs/internal/shortage"
)

// A Prerequisite is something that every transfer to a server needs first, such as
// credentials. No one object is at fault if it fails, so each failure is an outage.
type Prerequisite struct {
	circuit
	what string
}

// NewPrerequisite takes the names of the server and of what it needs, for messages. The logger may be nil.
func NewPrerequisite(server, what string, log *slog.Logger) *Prerequisite {
	return &Prerequisite{newCircuit(server, log), what}
}

// Await runs obtain for at most timeout, and logs its failure. During an outage it fails at once.
func (p *Prerequisite) Await(ctx context.Context, timeout time.Duration, obtain func(context.Context) error) error {
	wait := timeout
	if halfOpen, cause := p.breaker.check(timeout); cause != nil {
		if !halfOpen {
			return cause
		}
		wait = min(timeout, ConnectTimeout) // as for a server's probe
	}
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := obtain(bounded)
	switch {
	case err == nil:
		p.breaker.reset()
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case shortage.Is(err): // it may pass at any moment
		p.log.Warn("a transfer failed", "server", p.name, "error", err)
		return fmt.Errorf("%s: %w", p.name, err)
	case bounded.Err() != nil: // a transfer that waits longer may yet succeed
		return p.serverDown(fmt.Errorf("%s did not come in %v", p.what, wait), timeout)
	}
	return p.serverDown(err, NoTimeout)
}
