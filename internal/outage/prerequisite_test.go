package outage

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func neverObtain(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func obtainAtOnce(context.Context) error { return nil }

func TestSilentPrerequisiteCostsWhatASilentServerDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := NewPrerequisite("test", "the key", slog.New(slog.NewTextHandler(&log, nil)))
		wantWait := func(timeout, want time.Duration) {
			t.Helper()
			start := time.Now()
			err := p.Await(t.Context(), timeout, neverObtain)
			if got := time.Since(start); got != want || !errors.Is(err, ErrDown) {
				t.Errorf("got %v after %v, want ErrDown after %v", err, got, want)
			}
		}
		wantWait(time.Second, time.Second)
		wantWait(time.Second, 0)
		wantWait(time.Minute, time.Minute)
		wantWait(time.Minute, 0)
		time.Sleep(Cooldown)
		wantWait(time.Minute, ConnectTimeout)
		wantWait(time.Minute, 0)
		if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "the key did not come in 1s") {
			t.Errorf("want one warning of the wait:\n%s", got)
		}
	})
}

func TestFailedPrerequisiteIsTriedAgainAfterTheCooldown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPrerequisite("test", "the key", nil)
		refused := errors.New("refused")
		for _, obtain := range []func(context.Context) error{func(context.Context) error { return refused }, obtainAtOnce} {
			if err := p.Await(t.Context(), time.Second, obtain); !errors.Is(err, ErrDown) || !errors.Is(err, refused) {
				t.Errorf("got %v, want an outage with its cause", err)
			}
		}
		time.Sleep(Cooldown)
		if err := p.Await(t.Context(), time.Second, obtainAtOnce); err != nil {
			t.Errorf("after the cooldown: %v", err)
		}
	})
}

func TestOwnFaultsAreNoOutageOfAPrerequisite(t *testing.T) {
	p := NewPrerequisite("test", "the key", nil)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Await(canceled, NoTimeout, neverObtain); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	if err := p.Await(t.Context(), NoTimeout, func(context.Context) error { return syscall.EMFILE }); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("got %v, want the shortage", err)
	}
	if err := p.Await(t.Context(), NoTimeout, obtainAtOnce); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}
