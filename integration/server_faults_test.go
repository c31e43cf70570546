package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// A fleet is stripped builds in src, whose debug data is in whole and on a server.
type fleet struct {
	*world
	*proxy
	address string // of the call to probe, in every build
}

func fleetID(build int) string { return fmt.Sprintf("b1d0%04d", build) }

// newFleet serves the builds from "s3" or from "debuginfod".
func newFleet(t *testing.T, protocol string, builds int) fleet {
	t.Helper()
	w := newWorld(t)
	w.Run("mkdir whole; gcc -c -g -O2 -fdebug-prefix-map=$PWD=/src app.c lib.c")
	for i := range builds {
		w.Run(fmt.Sprintf(`gcc app.o lib.o -Wl,--build-id=0x%[2]s -o whole/%[1]d; strip whole/%[1]d -o src/%[1]d
			install -D whole/%[1]d served/buildid/%[2]s/debuginfo`, i, fleetID(i)))
	}
	f := fleet{world: w, address: w.CallTo("whole/0", "probe")}
	if protocol == "s3" {
		_, address := w.startS3()
		w.Run("gsymfs warm whole --cache publisher")
		f.proxy = newProxy(t, address)
		w.Env = append(w.Env, "AWS_ENDPOINT_URL="+f.URL)
		return f
	}
	files := httptest.NewServer(http.FileServer(http.Dir(w.Join("served"))))
	t.Cleanup(files.Close)
	f.proxy = newProxy(t, files.URL)
	w.Env = append(w.Env, "GSYMFS_DEBUGINFOD="+f.URL)
	return f
}

func (f fleet) misbehave(i interceptor) { f.intercept.Store(&i) }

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
	passing := []http.HandlerFunc{failWith(http.StatusServiceUnavailable), sendObject(200), hangUp}
	lasting := append([]http.HandlerFunc{failWith(http.StatusForbidden), sendObject(10)}, passing...)
	builds := len(lasting) + len(passing) + 1

	for _, protocol := range []string{"s3", "debuginfod"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, protocol, builds)
			var mu sync.Mutex
			requests := map[string]int{}
			f.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
				mu.Lock()
				defer mu.Unlock()
				requests[r.URL.Path]++
				for i, fault := range append(lasting, passing...) {
					if strings.Contains(r.URL.Path, fleetID(i)) && (i < len(lasting) || requests[r.URL.Path] <= 2) {
						fault(w, r)
						return true
					}
				}
				return false
			})
			out, said, status := f.Try("gsymfs warm src")
			if status != 1 || strings.Count(said, "was not fetched") != len(lasting) {
				t.Errorf("warm exited with %d:\n%s%s", status, out, said)
			}

			// What the others fetched is cached, so the server is not needed for them.
			f.misbehave(func(w http.ResponseWriter, r *http.Request) bool { failWith(http.StatusForbidden)(w, r); return true })
			for i := len(lasting); i < builds; i++ {
				f.want(fmt.Sprintf("gsymfs lookup src/%d %s | cut -f2-", i, f.address), appFrames)
			}
			f.intercept.Store(nil)
			f.wantIn("gsymfs warm src", " 0 failed")
		})
	}
}

func TestRefusedUploadCostsThatObject(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "s3", 8)
	f.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Method == http.MethodPut && strings.Contains(r.URL.Path, fleetID(0))
		if refused {
			w.WriteHeader(http.StatusForbidden)
		}
		return refused
	})
	f.wantFailure("GOMAXPROCS=1 gsymfs warm whole --remote-cache s3://symbols/other", 1, "not everything was stored")
	f.want("ls s3/symbols/other/*/build-id | wc -l", "7")
}

func TestWarmPublishesWhatWasDownloaded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "debuginfod", 1)
	f.Run("gsymfs warm src")
	f.startS3()
	f.wantIn("gsymfs warm src", "1 uploaded")
	f.want("GSYMFS_DEBUGINFOD= gsymfs lookup --cache second src/0 "+f.address+" | cut -f2-", appFrames)
}

func TestSlowServersAreWaitedFor(t *testing.T) {
	t.Parallel()
	late := func(method, part string) interceptor {
		return func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == method && strings.Contains(r.URL.Path, part) {
				time.Sleep(11 * time.Second)
			}
			return false
		}
	}
	download, upload := newFleet(t, "debuginfod", 1), newFleet(t, "s3", 1)
	download.misbehave(late(http.MethodGet, "debuginfo"))
	upload.misbehave(late(http.MethodPut, "entries"))
	var both sync.WaitGroup
	both.Go(func() {
		if out, said, _ := download.Try("gsymfs lookup src/0 " + download.address + " | cut -f2-"); strings.TrimSpace(out) != appFrames {
			t.Errorf("the lookup gave:\n%s%s", out, said)
		}
	})
	if out, said, status := upload.Try("gsymfs warm whole --remote-cache s3://symbols/other"); status != 0 {
		t.Errorf("warm exited with %d:\n%s%s", status, out, said)
	}
	both.Wait()
}

func TestWarmFailsWithoutItsServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "debuginfod", 2)
	f.Close()
	_, said, status := f.Try("gsymfs warm src")
	if status != 1 || strings.Count(said, "left alone") != 1 || strings.Count(said, "was not fetched") != 2 {
		t.Errorf("warm exited with %d:\n%s", status, said)
	}
}

func TestNoRoomForADownloadGivesNoPoorerAnswer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "debuginfod", 1)
	f.Run("strip -g whole/0 -o src/0; truncate -s 20M served/buildid/*/debuginfo")
	f.wantFailure("ulimit -f 10000; gsymfs lookup src/0 "+f.address, 1, "file too large")
	f.want("gsymfs lookup src/0 "+f.address+" | cut -f2-", appFrames)
}
