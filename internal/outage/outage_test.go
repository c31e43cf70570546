package outage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

var policy = Policy{Timeout: 90 * time.Second, Retries: 2}

// A behaviour is how a server meets a request.
type behaviour func(*http.Request) (*http.Response, error)

func (b behaviour) RoundTrip(r *http.Request) (*http.Response, error) { return b(r) }

func replies(status int, body io.Reader) behaviour {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
	}
}

var healthy = replies(http.StatusOK, http.NoBody)

func fails(err error) behaviour {
	return func(*http.Request) (*http.Response, error) { return nil, &net.OpError{Op: "dial", Err: err} }
}

func after(delay time.Duration, then behaviour) behaviour {
	return func(r *http.Request) (*http.Response, error) {
		select {
		case <-time.After(delay):
			return then(r)
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

// A drip is a body that gives some bytes a minute, for an hour.
type drip struct {
	ctx           context.Context
	size, minutes int
	left          int
}

func (d *drip) Read(p []byte) (int, error) {
	if d.left == 0 {
		if d.minutes == 60 {
			return 0, io.EOF
		}
		time.Sleep(time.Minute)
		d.left = d.size
		d.minutes++
	}
	n := min(len(p), d.left)
	d.left -= n
	return n, d.ctx.Err()
}

func drips(size int) behaviour {
	return func(r *http.Request) (*http.Response, error) {
		return replies(http.StatusOK, &drip{ctx: r.Context(), size: size})(r)
	}
}

type statusError int

func (e statusError) Error() string { return fmt.Sprintf("status %d", int(e)) }

// A rig is a Server whose object "odd" behaves in one way, and all else in another.
type rig struct {
	*Server
	odd, rest behaviour
	asked     int // for "odd"
	logged    strings.Builder
}

func newRig(odd, rest behaviour) *rig {
	r := &rig{odd: odd, rest: rest}
	log := slog.New(slog.NewTextHandler(&r.logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	r.Server = NewServer("test", &url.URL{Scheme: "http", Host: "127.0.0.1"}, nil, log)
	r.transport = behaviour(func(request *http.Request) (*http.Response, error) {
		if request.URL.Path != "/odd" {
			return r.rest(request)
		}
		r.asked++
		return r.odd(request)
	})
	return r
}

func (r *rig) get(ctx context.Context, policy Policy, object string) error {
	return r.Do(ctx, policy, object, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1/"+object, nil)
		if err != nil {
			return err
		}
		response, err := (&http.Client{Transport: r}).Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return statusError(response.StatusCode)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	})
}

func (r *rig) warnings() int { return strings.Count(r.logged.String(), "\n") }

func TestOneObjectCostsOnlyItself(t *testing.T) {
	for name, c := range map[string]struct {
		behaviour
		want     error
		requests int
	}{
		"late":           {after(89*time.Second, healthy), nil, 1},
		"late and slow":  {after(89*time.Second, drips(minProgress)), nil, 1},
		"slow but alive": {drips(minProgress), nil, 1},
		"too late":       {after(time.Hour, healthy), errTimeout, 1},
		"a trickle":      {drips(1), errTimeout, 1},
		"403":            {replies(http.StatusForbidden, http.NoBody), statusError(403), 1},
		"429":            {replies(http.StatusTooManyRequests, http.NoBody), statusError(429), 3},
		"503":            {replies(http.StatusServiceUnavailable, http.NoBody), statusError(503), 3},
		"cut off":        {replies(http.StatusOK, iotest.ErrReader(io.ErrUnexpectedEOF)), io.ErrUnexpectedEOF, 3},
		"reset":          {fails(syscall.ECONNRESET), syscall.ECONNRESET, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(c.behaviour, healthy)
				if err := r.get(t.Context(), policy, "odd"); !errors.Is(err, c.want) || r.asked != c.requests {
					t.Errorf("%d requests gave %v", r.asked, err)
				}
				if err := r.get(t.Context(), policy, "other"); err != nil {
					t.Errorf("the next object: %v", err)
				}
				_ = r.get(t.Context(), policy, "odd")
				if (r.warnings() == 0) != (c.want == nil) || r.warnings() > 1 {
					t.Errorf("the log is:\n%s", &r.logged)
				}
			})
		})
	}
}

func TestARedirectToNowhereCostsOneObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(fails(os.ErrDeadlineExceeded), func(request *http.Request) (*http.Response, error) {
			if request.URL.Path != "/moved" {
				return healthy(request)
			}
			return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"/odd"}}, Body: http.NoBody}, nil
		})
		if err := r.get(t.Context(), policy, "moved"); !errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, ErrDown) || r.asked != 1 {
			t.Errorf("after %d requests, got %v", r.asked, err)
		}
	})
}

func TestOutageCostsOneWarningAndOneWait(t *testing.T) {
	for name, c := range map[string]struct {
		behaviour
		longest time.Duration // the first wait, on synctest's clock
	}{
		"refusing":    {fails(syscall.ECONNREFUSED), time.Second},
		"unreachable": {after(ConnectTimeout, fails(os.ErrDeadlineExceeded)), ConnectTimeout},
		"silent":      {after(time.Hour, healthy), policy.Timeout + ConnectTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(c.behaviour, c.behaviour)
				for _, longest := range []time.Duration{c.longest, ConnectTimeout} {
					start := time.Now()
					for range 20 {
						if err := r.get(t.Context(), policy, "odd"); !errors.Is(err, ErrDown) {
							t.Fatalf("got %v", err)
						}
					}
					if waited := time.Since(start); waited > longest {
						t.Errorf("it cost %v", waited)
					}
					time.Sleep(Cooldown)
				}
				r.odd, r.rest = healthy, healthy
				if err := r.get(t.Context(), policy, "odd"); err != nil || r.warnings() != 1 {
					t.Errorf("afterwards it gave %v, and the log is:\n%s", err, &r.logged)
				}
			})
		})
	}
}

func TestShortTimeoutDoesNotStopLongerOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := after(20*time.Second, healthy)
		r := newRig(slow, slow)
		if err := r.get(t.Context(), Policy{Timeout: time.Second}, "odd"); !errors.Is(err, ErrDown) {
			t.Errorf("with a short timeout: %v", err)
		}
		if err := r.get(t.Context(), policy, "odd"); err != nil {
			t.Errorf("with a long one: %v", err)
		}
	})
}

func TestShortageIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(fails(syscall.EMFILE), fails(syscall.EMFILE))
		if err := r.get(t.Context(), policy, "odd"); !errors.Is(err, syscall.EMFILE) || errors.Is(err, ErrDown) {
			t.Errorf("got %v", err)
		}
	})
}
