package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A server is a running "gsymfs mount".
type server struct {
	*process
	point string // absolute
}

// waitUntilMounted returns once the mount answers, or with the reason that it does not.
func (s server) waitUntilMounted() error {
	ready := poll(func() bool { return !s.running() || exists(s.point+"/.gsymfs/stats") })
	if !ready || !s.running() {
		return fmt.Errorf("the mount at %s did not start:\n%s", s.point, s.output())
	}
	return nil
}

// close ends the server if it still runs, and checks its log.
func (s server) close() error {
	s.stop(syscall.SIGTERM)
	unmountIfMounted(s.point) // a server that was killed leaves its mount behind
	return s.checkLog()
}

// checkLog fails if the server or one of its children has panicked or raced.
func (s server) checkLog() error {
	if log := s.output(); strings.Contains(log, "panic") || strings.Contains(log, "DATA RACE") {
		return fmt.Errorf("the mount at %s crashed:\n%s", s.point, log)
	}
	return nil
}

func unmountIfMounted(point string) {
	_ = exec.Command(gsymfs, "unmount", point).Run() // fails if nothing is mounted there
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A mount is a server in a world. It ends with the test.
type mount struct {
	server
	w *world
}

// mount serves src at mnt.
func (w *world) mount(flags ...string) *mount {
	w.t.Helper()
	return w.mountAt("src", "mnt", flags...)
}

func (w *world) mountAt(source, point string, flags ...string) *mount {
	w.t.Helper()
	command := fmt.Sprintf("gsymfs mount %s %s %s", source, point, strings.Join(flags, " "))
	s := server{w.start(command), w.Join(point)}
	w.t.Cleanup(func() {
		if err := s.close(); err != nil {
			w.t.Error(err)
		}
	})
	w.check(s.waitUntilMounted())
	return &mount{s, w}
}

// stat returns a counter from .gsymfs/stats.
func (m *mount) stat(name string) int64 {
	m.w.t.Helper()
	var stats map[string]int64
	m.w.check(json.Unmarshal(m.w.Read(m.point+"/.gsymfs/stats"), &stats))
	value, ok := stats[name]
	if !ok {
		m.w.t.Fatalf("the stats have no %q: %v", name, stats)
	}
	return value
}

func (m *mount) wantStat(name string, want int64) {
	m.w.t.Helper()
	if got := m.stat(name); got != want {
		m.w.t.Errorf("%s is %d, want %d", name, got, want)
	}
}

// stopWithWarning stops the server, and checks that its whole log is one line with a warning.
func (m *mount) stopWithWarning(warning string) {
	m.w.t.Helper()
	m.stop(syscall.SIGTERM)
	if log := m.output(); strings.Count(log, "\n") != 1 || strings.Count(log, warning) != 1 {
		m.w.t.Errorf("the log is not one line with %q:\n%s", warning, log)
	}
}
