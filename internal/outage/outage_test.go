package outage

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneWarningAndOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		g := Guard{Server: "s", Patience: time.Second, Log: slog.New(slog.NewTextHandler(&log, nil))}
		calls := 0
		// transfer moves a number of bytes twice a second, for ten seconds.
		transfer := func(step int) error {
			return g.Do(t.Context(), func(ctx context.Context, p *Progress) error {
				calls++
				for i := 0; i < 20 && ctx.Err() == nil; i++ {
					time.Sleep(time.Second / 2)
					_, _ = p.Write(make([]byte, step))
				}
				return ctx.Err()
			})
		}
		if err := transfer(stride); err != nil {
			t.Errorf("a live transfer failed: %v", err)
		}
		if first, second := transfer(1), transfer(stride); first == nil || !errors.Is(second, first) || calls != 2 {
			t.Errorf("a trickle gave %v, then %v, in %d calls", first, second, calls)
		}
		time.Sleep(Rest)
		if err := transfer(1); err == nil || strings.Count(log.String(), "too slow") != 1 {
			t.Errorf("the same outage gave %v, and logged:\n%s", err, &log)
		}
		time.Sleep(Rest)
		if err := transfer(stride); err != nil {
			t.Errorf("after the outage: %v", err)
		}
	})
}
