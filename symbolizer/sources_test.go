package symbolizer_test

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// publish converts the whole binary into a new bucket.
func (r *release) publish(t *testing.T) *memoryBucket {
	bucket := newBucket()
	e := newEngine(t, symbolizer.Options{Bucket: bucket})
	e.open(r.whole)
	if err := e.Close(); err != nil || len(bucket.objects) != 2 {
		t.Fatalf("the bucket has %q; error %v", bucket.names(), err)
	}
	return bucket
}

// asVersion1 renames the objects, as if the first converter had made them.
func (b *memoryBucket) asVersion1() *memoryBucket {
	old := newBucket()
	for name, data := range b.objects {
		_, rest, _ := strings.Cut(name, "/")
		old.objects["v1/"+rest] = data
	}
	return old
}

func TestTheBestSourceAnswers(t *testing.T) {
	r := newRelease(t)
	bucket := r.publish(t)
	server := []string{r.serve("server", "whole")}
	r.Run("cp stripped beside")
	r.Write("beside.gsym", must(mustOpen(t, r.whole).GSYM()))

	for name, c := range map[string]struct {
		path    string
		options symbolizer.Options
		origin  symbolizer.Origin
		from    string // the start of the first debug file's name
	}{
		"a .gsym beside it, before all": {r.Join("beside"), symbolizer.Options{Bucket: bucket}, symbolizer.Given, r.Join("beside.gsym")},
		"its own DWARF, by its key":     {r.whole, symbolizer.Options{Bucket: bucket, Debuginfod: server}, symbolizer.Fetched, r.whole},
		"this version, by build ID":     {r.stripped, symbolizer.Options{Bucket: bucket, Debuginfod: server}, symbolizer.Fetched, "memory/"},
		"debuginfod, before version 1": {
			r.stripped, symbolizer.Options{Bucket: bucket.asVersion1(), Debuginfod: server}, symbolizer.Converted, server[0],
		},
		"version 1, before the symbols": {r.stripped, symbolizer.Options{Bucket: bucket.asVersion1()}, symbolizer.Fetched, "memory/v1/"},
		"a server's DWARF, before another's stripped copy": {
			r.stripped, symbolizer.Options{Debuginfod: []string{r.serve("poor", "stripped"), server[0]}}, symbolizer.Converted, server[0],
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newEngine(t, c.options).open(c.path)
			wantFunctions(t, b, r.probe, probeFrames)
			if info := b.Info(); info.Origin != c.origin || !strings.HasPrefix(info.DebugFiles[0], c.from) {
				t.Errorf("it was %s, from %q", info.Origin, info.DebugFiles)
			}
		})
	}
}

func TestAGSYMOfAnotherBuildIsIgnored(t *testing.T) {
	r := newRelease(t)
	r.Run("gcc -g -Wl,--build-id=0x1234 app.c lib.c -o other")
	r.Write("stripped.gsym", must(mustOpen(t, r.Join("other")).GSYM()))
	b := mustOpen(t, r.stripped)
	wantFunctions(t, b, r.probe, probeSymbol)
	if warnings := b.Info().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "stripped.gsym is ignored: it does not match") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestTheCacheSparesConversionsAndDownloads(t *testing.T) {
	r := newRelease(t)
	options := symbolizer.Options{Cache: &memoryCache{}, Debuginfod: []string{r.serve("server", "whole")}}
	first := newEngine(t, options)
	first.open(r.stripped)
	first.wantEvents(symbolizer.EventDownload, 1)

	second := newEngine(t, options)
	wantFunctions(t, second.open(r.stripped), r.probe, probeFrames)
	second.wantEvents(symbolizer.EventCacheHit, 1)
	second.wantEvents(symbolizer.EventDownload, 0)
	second.wantEvents(symbolizer.EventConversion, 0)
}

func TestADamagedDownloadIsSoughtAgain(t *testing.T) {
	r := newRelease(t)
	r.Run("head -c 200 /dev/zero | tr '\\0' x >junk; objcopy --update-section .debug_line=junk whole damaged")
	for _, republish := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			options := symbolizer.Options{Cache: &memoryCache{}, Debuginfod: []string{r.serve("server", "damaged")}}
			if info := newEngine(t, options).open(r.stripped).Info(); len(info.Warnings) == 0 {
				t.Fatal("the damage gave no warning")
			}
			later := func() *symbolizer.Binary {
				options := options
				options.Republish = republish
				if republish {
					time.Sleep(time.Hour) // for a miss to be forgotten
				} else {
					time.Sleep(24 * time.Hour)
				}
				return newEngine(t, options).open(r.stripped)
			}
			r.Run("rm -r server")
			if info := later().Info(); info.Origin != symbolizer.Cached || len(info.DebugFiles) != 1 {
				t.Errorf("with the file gone, it was %s from %q", info.Origin, info.DebugFiles)
			}
			r.serve("server", "whole")
			wantFunctions(t, newEngine(t, options).open(r.stripped), r.probe, probeSymbol)
			wantFunctions(t, later(), r.probe, probeFrames)
		})
	}
}

func TestOpenIDDownloadsOnce(t *testing.T) {
	r := newRelease(t)
	store := &memoryCache{}
	options := symbolizer.Options{Cache: store, Debuginfod: []string{r.serve("server", "app.c")}}
	first := newEngine(t, options)
	_, err := first.OpenID(t.Context(), r.id)
	if failure, ok := errors.AsType[*symbolizer.Error](err); !ok || !failure.Temporary || !strings.Contains(err.Error(), "wrong bytes") {
		t.Errorf("a server's fault gave %#v", err)
	}
	r.serve("server", "whole")
	downloaded := must(first.OpenID(t.Context(), r.id))
	defer downloaded.Close()

	r.Run("rm -r server")
	cached := must(newEngine(t, options).OpenID(t.Context(), r.id))
	defer cached.Close()
	wantFunctions(t, cached, r.probe, probeFrames)
	if cached.Info().Version != downloaded.Info().Version {
		t.Errorf("it was %+v, and is %+v", downloaded.Info(), cached.Info())
	}

	store.entries.Clear()
	options.Bucket = r.publish(t)
	fetched := must(newEngine(t, options).OpenID(t.Context(), r.id))
	defer fetched.Close()
	wantFunctions(t, fetched, r.probe, probeFrames)
}

func TestAServerIsAskedAgainAfterItsFault(t *testing.T) {
	r := newRelease(t)
	bucket := r.publish(t)
	synctest.Test(t, func(t *testing.T) {
		fault := errors.New("it answered 503")
		bucket.fail(fault)
		e := newEngine(t, symbolizer.Options{Bucket: bucket})
		b := e.open(r.stripped)
		wantFunctions(t, b, r.probe, probeSymbol)
		if !errors.Is(b.Info().Unfetched, fault) {
			t.Errorf("Unfetched is %v", b.Info().Unfetched)
		}

		time.Sleep(time.Minute - time.Second)
		bucket.fail(nil)
		wantFunctions(t, e.open(r.stripped), r.probe, probeSymbol)
		time.Sleep(time.Second)
		b = e.open(r.stripped)
		wantFunctions(t, b, r.probe, probeFrames)
		if b.Info().Unfetched != nil {
			t.Errorf("Unfetched is still %v", b.Info().Unfetched)
		}
	})
}

func TestAShortageNeverGivesAPoorerAnswer(t *testing.T) {
	r := newRelease(t)
	starved := r.publish(t)
	starved.fail(os.NewSyscallError("socket", syscall.ENOBUFS))
	for name, options := range map[string]symbolizer.Options{
		"in a download":        {Bucket: starved},
		"in reading the cache": {Bucket: newBucket(), Cache: &memoryCache{fault: &fs.PathError{Op: "open", Err: syscall.ENOBUFS}}},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t, options)
			_, err := e.Open(t.Context(), symbolizer.Target{Path: r.stripped})
			failure, ok := errors.AsType[*symbolizer.Error](err)
			if !ok || !failure.Temporary || !errors.Is(err, syscall.ENOBUFS) {
				t.Errorf("got %#v", err)
			}
			// With the debug data at hand, it costs only time.
			wantFunctions(t, e.open(r.whole), r.probe, probeFrames)
		})
	}
}

func TestOnlyWholeDebugDataIsPublishedByBuildID(t *testing.T) {
	r := newRelease(t)
	bucket := newBucket()
	e := newEngine(t, symbolizer.Options{Bucket: bucket})
	e.open(r.stripped)
	e.Close()
	if names := bucket.names(); len(names) != 1 || !strings.Contains(names[0], "/entries/") {
		t.Errorf("the bucket has %q", names)
	}
}

func TestRepublishMendsTheBucketFromTheCache(t *testing.T) {
	r := newRelease(t)
	bucket := r.publish(t)
	options := symbolizer.Options{Bucket: bucket, Cache: &memoryCache{}, Republish: true}
	warm := func(uploads int) {
		t.Helper()
		e := newEngine(t, options)
		e.open(r.whole)
		if err := e.Close(); err != nil {
			t.Fatal(err)
		}
		e.wantEvents(symbolizer.EventUpload, uploads)
		e.wantEvents(symbolizer.EventConversion, 0)
	}
	warm(0)
	warm(0)
	for name := range bucket.objects {
		bucket.damaged[name] = false
	}
	warm(1)
	if len(bucket.damaged) > 0 {
		t.Errorf("still damaged: %v", bucket.damaged)
	}
}

func TestCloseReportsAFailedUpload(t *testing.T) {
	r := newRelease(t)
	fault := errors.New("it answered 403")
	bucket := newBucket()
	bucket.fail(fault)
	e := newEngine(t, symbolizer.Options{Bucket: bucket})
	wantFunctions(t, e.open(r.whole), r.probe, probeFrames)
	if err := e.Close(); !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
}

func TestLocateAndCloseWithAnHTTPServer(t *testing.T) {
	r := newRelease(t)
	r.serve("server", "whole")
	closed := make(chan struct{}, 1)
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(r.Join("server"))))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()
	e := newEngine(t, symbolizer.Options{Debuginfod: []string{server.URL}})
	binary := must(os.Open(r.stripped))
	defer binary.Close()

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Locate(ended, binary, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("with its context ended, Locate gave %v", err)
	}
	found := must(e.Locate(t.Context(), binary, ""))
	defer found.Close()
	if name := found.DebugFile().Name(); !strings.HasPrefix(name, server.URL) {
		t.Errorf("the debug file is %s", name)
	}

	e.Close()
	select {
	case <-closed:
	case <-time.After(time.Minute): // an idle connection would last longer
		t.Error("Close left the connection open")
	}
}

func TestABadURLIsRefused(t *testing.T) {
	_, err := symbolizer.New(symbolizer.Options{Debuginfod: []string{"ftp://me:secret@127.0.0.1"}})
	if !errors.Is(err, symbolizer.ErrBadURL) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
