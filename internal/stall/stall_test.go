package stall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestStalledCallHoldsOnlyItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group[string]
		resume, started := make(chan struct{}), 0
		stalled := func() (int, error) {
			started++
			<-resume
			return started, nil
		}
		start := time.Now()
		for range 3 {
			if _, err := Do(t.Context(), &g, "stalled", time.Second, stalled); !errors.Is(err, ErrTimeout) {
				t.Fatalf("got %v, want a timeout", err)
			}
		}
		synctest.Wait()
		if waited := time.Since(start); started != 1 || waited != time.Second {
			t.Errorf("%d calls started in %v, want one call and one timeout", started, waited)
		}
		if got, err := Do(t.Context(), &g, "sibling", time.Second, func() (int, error) { return 7, nil }); got != 7 || err != nil {
			t.Errorf("a sibling got %d, error %v", got, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Hour, cancel)
		if _, err := Do(ctx, &g, "stalled", 0, stalled); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}

		time.AfterFunc(time.Hour, func() { close(resume) })
		if got, err := Do(t.Context(), &g, "stalled", 0, stalled); got != 2 || err != nil {
			t.Errorf("got %d, error %v, want the result of a second call", got, err)
		}
	})
}

func TestPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if p := recover(); !strings.HasPrefix(fmt.Sprint(p), "broken\n") {
			t.Errorf("recovered %v", p)
		}
	}()
	_, _ = Do(t.Context(), new(Group[int]), 0, 0, func() (int, error) { panic("broken") })
}
