package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A fleet is stripped builds in src, whose debug data is in whole and on a server.
type fleet struct {
	*world
	proxy *proxy // stands before the server
	call  string // the address of the call to probe, in every build
}

func fleetID(build int) string { return fmt.Sprintf("b1d0%04d", build) }

// buildFleet returns a fleet that has no server yet.
func buildFleet(t *testing.T, builds int) fleet {
	t.Helper()
	w := newWorld(t)
	w.Run("mkdir whole")
	w.Run("gcc $CFLAGS -c app.c lib.c")
	for i := range builds {
		w.Run(fmt.Sprintf("gcc app.o lib.o -Wl,--build-id=0x%s -o whole/%d", fleetID(i), i))
		w.Run(fmt.Sprintf("strip whole/%d -o src/%[1]d", i))
	}
	return fleet{world: w, call: w.CallTo("whole/0", "probe")}
}

func newS3Fleet(t *testing.T, builds int) fleet {
	t.Helper()
	f := buildFleet(t, builds)
	_, url := f.startS3()
	f.Run("gsymfs warm whole --cache publisher")
	f.proxy = f.startProxy(url)
	f.setenv("AWS_ENDPOINT_URL=" + f.proxy.URL)
	return f
}

func newDebuginfodFleet(t *testing.T, builds int) fleet {
	t.Helper()
	f := buildFleet(t, builds)
	for i := range builds {
		f.Write("served/buildid/"+fleetID(i)+"/debuginfo", f.Read(fmt.Sprint("whole/", i)))
	}
	files := httptest.NewServer(http.FileServer(http.Dir(f.Join("served"))))
	t.Cleanup(files.Close)
	f.proxy = f.startProxy(files.URL)
	f.setenv("GSYMFS_DEBUGINFOD=" + f.proxy.URL)
	return f
}

// wantWarmToMiss checks that warm fails for lack of some builds' debug data, and returns its message.
func (f fleet) wantWarmToMiss(builds int) (stderr string) {
	f.t.Helper()
	const message = "was not fetched"
	stderr = f.wantFailure("gsymfs warm src", 1, message)
	if got := strings.Count(stderr, message); got != builds {
		f.t.Errorf("warm missed %d builds, want %d:\n%s", got, builds, stderr)
	}
	return stderr
}

func failWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// sendObject promises size bytes, and sends ten that mean nothing.
func sendObject(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		w.Header().Set("Last-Modified", time.Unix(1, 0).UTC().Format(http.TimeFormat))
		_, _ = io.WriteString(w, strings.Repeat("x", 10)) // the client may have gone
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestOneObjectsFaultCostsThatObject(t *testing.T) {
	t.Parallel()
	// The first builds always meet a fault. Those after them meet one twice, and the last none.
	transient := []http.HandlerFunc{failWith(http.StatusServiceUnavailable), sendObject(200), hangUp}
	permanent := append([]http.HandlerFunc{failWith(http.StatusForbidden), sendObject(10)}, transient...)
	faults := slices.Concat(permanent, transient)
	builds := len(faults) + 1

	for protocol, newFleet := range map[string]func(*testing.T, int) fleet{"s3": newS3Fleet, "debuginfod": newDebuginfodFleet} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, builds)
			var mu sync.Mutex
			requests := map[string]int{}
			handlerFor := func(path string) http.HandlerFunc {
				mu.Lock()
				defer mu.Unlock()
				requests[path]++
				for i, fault := range faults {
					if strings.Contains(path, fleetID(i)) && (i < len(permanent) || requests[path] <= 2) {
						return fault
					}
				}
				return f.proxy.forward
			}
			f.proxy.serve(func(w http.ResponseWriter, r *http.Request) { handlerFor(r.URL.Path)(w, r) })
			f.wantWarmToMiss(len(permanent))

			// What the others fetched is cached, so the server is not needed for them.
			f.proxy.serve(failWith(http.StatusForbidden))
			for i := len(permanent); i < builds; i++ {
				f.wantLookup(fmt.Sprint("src/", i), f.call, appFrames)
			}
			f.proxy.serve(f.proxy.forward)
			f.wantIn("gsymfs warm src", " 0 failed")
		})
	}
}

// on sends the requests with a method, and with a part in their path, to a handler. It forwards the rest.
func (f fleet) on(method, part string, handler http.HandlerFunc) {
	f.proxy.serve(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method && strings.Contains(r.URL.Path, part) {
			handler(w, r)
			return
		}
		f.proxy.forward(w, r)
	})
}

func TestRefusedUploadCostsThatObject(t *testing.T) {
	t.Parallel()
	f := newS3Fleet(t, 8)
	f.on(http.MethodPut, fleetID(0), failWith(http.StatusForbidden))
	f.wantFailure("GOMAXPROCS=1 gsymfs warm whole --remote-cache s3://symbols/other", 1, "not everything was stored")
	f.wantFiles("s3/symbols/other/*/build-id/*", 7)
}

func TestWarmPublishesWhatWasDownloaded(t *testing.T) {
	t.Parallel()
	f := newDebuginfodFleet(t, 1)
	f.Run("gsymfs warm src")
	f.startS3()
	f.wantIn("gsymfs warm src", "1 uploaded")
	f.setenv("GSYMFS_DEBUGINFOD=")
	f.wantLookup("src/0", f.call, appFrames, "--cache second")
}

func TestSlowServersAreWaitedFor(t *testing.T) {
	t.Parallel()
	late := func(handler http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(11 * time.Second)
			handler(w, r)
		}
	}
	download := newDebuginfodFleet(t, 1)
	download.on(http.MethodGet, "debuginfo", late(download.proxy.forward))
	upload := newS3Fleet(t, 1)
	upload.on(http.MethodPut, "entries", late(upload.proxy.forward))

	// The two waits overlap, to keep the test short.
	var lookup sync.WaitGroup
	defer lookup.Wait()
	lookup.Go(func() { download.wantLookup("src/0", download.call, appFrames) })
	upload.wantIn("gsymfs warm whole --remote-cache s3://symbols/other", "1 uploaded")
}

func TestWarmFailsWithoutItsServer(t *testing.T) {
	t.Parallel()
	f := newDebuginfodFleet(t, 2)
	f.proxy.Close()
	stderr := f.wantWarmToMiss(2)
	if strings.Count(stderr, "left alone") != 1 {
		t.Errorf("want one warning that the server is left alone:\n%s", stderr)
	}
}

func TestNoRoomForADownloadGivesNoPoorerAnswer(t *testing.T) {
	t.Parallel()
	f := newDebuginfodFleet(t, 1)
	f.Run("strip --strip-debug whole/0 -o src/0") // its symbols could answer
	f.Run("truncate -s 20M served/buildid/*/debuginfo")
	f.wantFailure("prlimit --fsize=10240000 gsymfs lookup src/0 "+f.call, 1, "file too large")
	f.wantLookup("src/0", f.call, appFrames)
}
