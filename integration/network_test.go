package integration

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
)

// Every server here is the test's own, on the loopback address.

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func (w *world) get(address string) (body string, ok bool) {
	response, err := http.Get(address)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err == nil
}

const secret = "s3cr3t-w0rd"

// startS3 serves the folder s3/symbols as a bucket, and points the world at it.
func (w *world) startS3() (server *process, address string) {
	w.t.Helper()
	host := fmt.Sprint("127.0.0.1:", freePort(w.t))
	w.Run("mkdir -p s3/symbols")
	server = w.start("versitygw --access key --secret " + secret + " --port " + host + " posix " + w.Join("s3"))
	address = "http://" + host
	w.until("the S3 server answers", func() bool { _, ok := w.get(address); return ok })
	w.Env = append(w.Env, "AWS_ENDPOINT_URL="+address, "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY="+secret, "GSYMFS_REMOTE_CACHE=s3://symbols/team")
	return server, address
}

// A proxy stands before a server, counts downloads, and can misbehave.
type proxy struct {
	*httptest.Server
	gets atomic.Int64
	mode atomic.Value
	// intercept, if set, sees each request first, and reports whether it has answered.
	intercept atomic.Pointer[interceptor]
}

type interceptor func(http.ResponseWriter, *http.Request) (answered bool)

func newProxy(t *testing.T, address string) *proxy {
	t.Helper()
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	p, forward := &proxy{}, httputil.NewSingleHostReverseProxy(target)
	forward.ModifyResponse = func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		if p.mode.Load() == "wrong" && r.StatusCode == http.StatusOK && len(body) > 0 {
			body[0]++
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			p.gets.Add(1)
		}
		switch intercept := p.intercept.Load(); {
		case intercept != nil && (*intercept)(w, r):
		case p.mode.Load() == "slow":
			<-r.Context().Done()
		case p.mode.Load() == "read-only" && r.Method == http.MethodPut:
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func TestRemoteCache(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	// What was cached before there was a bucket is uploaded too.
	w.Run("gsymfs warm src; mkdir fleet; cp src/app fleet/whole; strip src/app -o fleet/stripped")
	server, _ := w.startS3()
	w.wantIn("gsymfs warm src; gsymfs warm src", "1 already cached, 0 fetched, 0 failed; 1 uploaded", "; 0 uploaded")
	w.want("cd s3/symbols; find team -type f | cut -d/ -f1-3 | sort", fmt.Sprintf("team/v%d/build-id\nteam/v%[1]d/entries", convert.Version))

	w.Write("credentials", []byte("[default]\r\naws_access_key_id = key\r\naws_secret_access_key = "+secret+"\r\n"))
	w.Env = append(w.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "GSYMFS_CACHE="+w.Join("second"))
	m := w.mountAt("fleet", "mnt")
	w.want("cat mnt/{stripped,whole}/lookup/"+a, appFrames+"\n"+appFrames)
	w.wantIn("cat mnt/stripped/info", "debug\ts3://symbols/team/")
	m.wantStat("conversions", 0)
	m.wantStat("remote_hits", 1)

	// A command finishes its upload before it exits.
	w.want("gcc -g app.c lib.c -o new; gsymfs lookup new work+0 >/dev/null; ls s3/symbols/team/*/entries | wc -l", "2")

	server.stop(syscall.SIGKILL)
	w.want("for i in 1 2 3; do (cat src/app; echo $i) >fleet/new$i; cat mnt/new$i/lookup/"+a+"; done | sort -u | wc -l", "3")
	m.stop(syscall.SIGTERM)
	w.want("grep -c . "+m.log+"; gsymfs lookup fleet/stripped "+a+" 2>&1 | cut -f2-", "1\n"+appFrames)
}

func TestRemoteCacheFaults(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	_, address := w.startS3()
	p := newProxy(t, address)
	w.Env = append(w.Env, "AWS_ENDPOINT_URL="+p.URL)
	w.Run("for i in 1 2 3; do (cat src/app; echo $i) >src/app$i; done; gsymfs warm src")

	for mode, warning := range map[string]string{"wrong": "wrong bytes", "slow": "too slow"} {
		p.mode.Store(mode)
		p.gets.Store(0)
		m := w.mount("--cache", mode)
		w.want("cat mnt/app?/lookup/"+a, strings.Join([]string{appFrames, appFrames, appFrames}, "\n"))
		m.wantStat("conversions", 3)
		m.stop(syscall.SIGTERM)
		w.want("grep -c . "+m.log+"; grep -o '"+warning+"' "+m.log, "1\n"+warning)
		// Wrong bytes cost their object, and silence the server.
		if got, want := p.gets.Load(), map[string]int64{"wrong": 3, "slow": 1}[mode]; got != want {
			t.Errorf("a %s server was asked %d times, want %d", mode, got, want)
		}
	}

	// A damaged object is replaced by whoever meets it.
	p.mode.Store("")
	w.Run("for object in s3/symbols/team/*/entries/*; do printf x | dd of=$object seek=40 bs=1 conv=notrunc; done")
	w.Run("for name in src/*; do gsymfs lookup --cache mender $name work+0; done")

	p.mode.Store("read-only")
	w.wantIn("gsymfs warm src --cache third", "4 fetched, 0 failed")
	w.want("echo >>src/app; gsymfs lookup src/app "+a+" | cut -f2-", appFrames)
	w.wantFailure("gsymfs warm src", 1, "may be read-only")

	p.mode.Store("")
	for setting, message := range map[string]string{
		"AWS_SECRET_ACCESS_KEY=not-" + secret: "credentials are refused", "AWS_ACCESS_KEY_ID=nobody": "credentials are refused",
		"GSYMFS_REMOTE_CACHE=s3://absent": "bucket does not exist", "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY=": "credentials are refused",
		"AWS_ENDPOINT_URL=me:" + secret + "@127.0.0.1": "AWS_ENDPOINT_URL must be", "GSYMFS_REMOTE_CACHE=s3://me:" + secret + "@symbols": "s3://BUCKET/PREFIX",
	} {
		if out, said, status := w.Try("rm -rf fresh; " + setting + " gsymfs warm src --verbose --cache fresh"); status == 0 || !strings.Contains(said, message) || strings.Contains(out+said, secret) {
			t.Errorf("with %s, warm exited with %d:\n%s%s", setting, status, out, said)
		}
	}
}

// startDebuginfod serves a folder, and waits until its files are indexed.
func (w *world) startDebuginfod(dir string, files int) (address string) {
	w.t.Helper()
	w.withPrograms()
	w.Run("gcc -shared -fPIC loopback.c -o loopback.so")
	port := freePort(w.t)
	w.start(fmt.Sprintf("env LD_PRELOAD=$PWD/loopback.so debuginfod -d :memory: -p %d -F %s", port, dir))
	address = fmt.Sprint("http://127.0.0.1:", port)
	w.until("debuginfod has scanned", func() bool {
		metrics, _ := w.get(address + "/metrics")
		return strings.Contains(metrics, fmt.Sprintf(`found_debuginfo_total{source="files"} %d`, files))
	})
	w.want(fmt.Sprintf(`cat /proc/net/tcp* | awk '$4 == "0A" && $2 ~ /:%04X$/ && $2 !~ /0100007F:/'`, port), "")
	return address
}

func TestDebuginfod(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	w.Run(`mkdir served; cp src/app served/app; cp src/app twin; dwz -m served/common -M /usr/lib/debug/.dwz/absent served/app twin
		strip src/app; gcc app.c lib.c -o src/unknown`)
	p := newProxy(t, w.startDebuginfod("served", 2))
	flag := "--debuginfod " + strings.Replace(p.URL, "//", "//me:"+secret+"@", 1)
	lookup := func(flags string) string { return "gsymfs lookup src/app " + a + " " + flags + " | cut -f2-" }
	wantRequests := func(n int64) {
		t.Helper()
		if got := p.gets.Swap(0); got != n {
			t.Errorf("%d requests, want %d", got, n)
		}
	}

	w.wantFailure("DEBUGINFOD_URLS="+p.URL+" "+lookup(""), 1, "")
	wantRequests(0)
	for mode, warning := range map[string]string{"wrong": "wrong bytes", "slow": "too slow"} {
		p.mode.Store(mode)
		if _, said, _ := w.Try("DEBUGINFOD_TIMEOUT=1 " + lookup(flag)); !strings.Contains(said, warning) || strings.Contains(said, secret) {
			t.Errorf("with a %s server: %s", mode, said)
		}
		wantRequests(1)
	}

	// What was answered during the outage is not final.
	p.mode.Store("")
	m := w.mount(flag, "--verbose")
	w.want("cat mnt/app/lookup/"+a+"; grep -c ^debug mnt/app/info; cat mnt/app/info "+m.log+" | grep -c "+secret+" || true", appFrames+"\n2\n0")
	wantRequests(2)
	m.stop(syscall.SIGTERM)
	w.want(lookup(flag), appFrames)
	wantRequests(0)
	w.want("for i in 1 2; do gsymfs lookup src/unknown work+0 "+flag+" | cut -f2; done", "work\nwork")
	wantRequests(1)
	w.wantFailure(lookup(""), 1, "")
	w.want("gsymfs convert src/app -o app.gsym "+flag+"; gsymfs lookup app.gsym "+a+" | cut -f2-", appFrames)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, host := w.withApp(), fmt.Sprint("127.0.0.1:", freePort(t))
	m := w.mount("--metrics", host)
	w.Run("head -c 3000 src/app >src/cut; cat mnt/app/lookup/" + a + " mnt/cut/info")
	body, _ := w.get("http://" + host + "/metrics")
	for _, want := range []string{"conversions_total 1", "conversions_seconds_count 1", "cache_hits_total 0", "lookups_total 1", "lookups_seconds_count 1", "errors_total 1"} {
		if !strings.Contains(body, "\ngsymfs_"+want+"\n") {
			t.Errorf("the metrics lack %q", want)
		}
	}
	m.stop(syscall.SIGTERM)
	w.want(fmt.Sprintf("ls -l /proc/%d/fd | grep -c socket: || true", w.mount().Process.Pid), "0")
}
