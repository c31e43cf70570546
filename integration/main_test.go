package integration

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// gsymfs is the path of the program under test.
var gsymfs string

var program = flag.String("program", "", "test this build of gsymfs, to see that a new test fails on an old one")

func TestMain(m *testing.M) {
	if point := os.Getenv(constantVariable); point != "" {
		serveConstant(point)
		return
	}
	flag.Parse()
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "gsymfs-bin")
	if err == nil {
		defer os.RemoveAll(dir)
		gsymfs = filepath.Join(dir, "gsymfs")
		build := exec.Command("go", "build", "-race="+fmt.Sprint(race), "-o", gsymfs, "../cmd/gsymfs")
		if *program != "" {
			build = exec.Command("cp", *program, gsymfs)
		}
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED="+map[bool]string{false: "0", true: "1"}[race]), os.Stderr
		err = errors.Join(build.Run(), os.Chmod(dir, 0o755))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	// Settings of whoever runs the tests must not lead them to a real server.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GSYMFS_") || strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return m.Run()
}

// A world is a folder with the sample sources, an empty src to mount at mnt, and a cache of its own.
type world struct {
	*testbin.Dir
	t testing.TB
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{testbin.WithSources(t), t}
	w.Env = []string{
		"GSYMFS_CACHE=" + w.Join("cache"), "GSYMFS_DEBUG_DIR=" + w.Join("debug"),
		"AWS_SHARED_CREDENTIALS_FILE=" + w.Join("credentials"), "GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	w.Run("mkdir src mnt debug")
	return w
}

// withApp builds the C sample as src/app, and returns the address of its call to probe.
func (w *world) withApp() (address string) {
	w.t.Helper()
	w.Run("gcc -g -O2 -fdebug-prefix-map=$PWD=/src app.c lib.c -o src/app")
	return w.CallTo("src/app", "probe")
}

const appFrames = "square\t/src/mix.h:14\nmix\t/src/mix.h:21\nwork\t/src/app.c:6"

// want checks all that a script prints.
func (w *world) want(script, want string) {
	w.t.Helper()
	if got := w.Run(script); got != want {
		w.t.Errorf("%s\nprinted (-) what it should not (+):\n%s", script, cmp.Diff(got, want))
	}
}

// wantIn checks that a script prints each of some parts.
func (w *world) wantIn(script string, parts ...string) {
	w.t.Helper()
	got := w.Run(script)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			w.t.Errorf("%s\nprinted:\n%s\nwhich lacks %q", script, got, part)
		}
	}
}

// wantFailure checks a script's exit status, and part of its message.
func (w *world) wantFailure(script string, status int, message string) {
	w.t.Helper()
	if stdout, stderr, got := w.Try(script); got != status || !strings.Contains(stderr, message) {
		w.t.Errorf("%s\nexited with %d, want %d and %q:\n%s%s", script, got, status, message, stdout, stderr)
	}
}

// until waits for a condition. Its limit is only there to end a test that has failed.
func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// settle waits the two seconds in which the tree promises to follow the source.
func settle() { time.Sleep(2 * time.Second) }

// A process is a program that a test started, and that ends with the test.
type process struct {
	*exec.Cmd
	log    string // the path of its output
	exited chan struct{}
}

// start runs one command in the background.
func (w *world) start(command string) *process {
	w.t.Helper()
	log, err := os.CreateTemp(w.Path, "log")
	if err != nil {
		w.t.Fatal(err)
	}
	defer log.Close()
	p := &process{exec.Command("bash", "-c", "exec "+command), log.Name(), make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.Path, w.Command("").Env, log, log
	if err := p.Start(); err != nil {
		w.t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.Wait() // ProcessState has the outcome
	}()
	w.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

func (p *process) stop(signal syscall.Signal) {
	_ = p.Process.Signal(signal) // it may have gone
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// A mount is a running server.
type mount struct {
	*process
	w     *world
	point string
}

func (w *world) mount(flags ...string) *mount {
	w.t.Helper()
	return w.mountAt("src", "mnt", flags...)
}

func (w *world) mountAt(source, point string, flags ...string) *mount {
	w.t.Helper()
	m := &mount{w.start("gsymfs mount " + source + " " + point + " " + strings.Join(flags, " ")), w, w.Join(point)}
	w.t.Cleanup(func() {
		m.stop(syscall.SIGTERM)
		w.Try("gsymfs unmount " + point) // in case it was killed
		if log := string(w.Read(m.log)); strings.Contains(log, "panic") || strings.Contains(log, "DATA RACE") {
			w.t.Error(log)
		}
	})
	w.until("the mount answers", func() bool {
		if !m.running() {
			w.t.Fatalf("the mount failed: %s", w.Read(m.log))
		}
		_, err := os.Stat(m.point + "/.gsymfs/stats")
		return err == nil
	})
	return m
}

func (m *mount) stat(name string) int64 {
	m.w.t.Helper()
	var stats map[string]int64
	if err := json.Unmarshal(m.w.Read(m.point+"/.gsymfs/stats"), &stats); err != nil {
		m.w.t.Fatal(err)
	}
	return stats[name]
}

func (m *mount) wantStat(name string, want int64) {
	m.w.t.Helper()
	if got := m.stat(name); got != want {
		m.w.t.Errorf("%s is %d, want %d", name, got, want)
	}
}

func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		testbin.Unavailable(t, "this test needs root")
	}
}
