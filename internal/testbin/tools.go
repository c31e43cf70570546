// Package testbin makes the binaries that tests convert, with real compilers or
// from a model, and finds the tools that judge our answers.
package testbin

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Path returns a search path with the tools that "make test" installs in
// front: its Go programs, and LLVM 22 or else the newest.
func Path() string {
	llvm, _ := filepath.Glob("/usr/lib/llvm-[1-9][0-9]/bin") // the pattern is valid
	slices.Reverse(llvm)
	dirs := slices.Concat([]string{filepath.Join(Root(), "bin", "tools"), "/usr/lib/llvm-22/bin"}, llvm, []string{os.Getenv("PATH")})
	return strings.Join(dirs, ":")
}

// Unavailable ends a test that this machine cannot run. In CI that is a failure.
func Unavailable(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// A Dir is a folder to build in.
type Dir struct {
	Path string
	Env  []string // added to the environment of commands
	tb   testing.TB
}

// NewDir returns an empty folder that all users can search.
func NewDir(tb testing.TB) *Dir {
	tb.Helper()
	path, err := filepath.EvalSymlinks(tb.TempDir())
	if err == nil {
		err = errors.Join(os.Chmod(filepath.Dir(path), 0o755), os.Chmod(path, 0o755))
	}
	if err != nil {
		tb.Fatal(err)
	}
	return &Dir{Path: path, tb: tb}
}

//go:embed testdata
var sources embed.FS

// WithSources returns a folder that holds the sample programs.
func WithSources(tb testing.TB) *Dir {
	tb.Helper()
	d := NewDir(tb)
	files, err := fs.Sub(sources, "testdata")
	if err == nil {
		err = os.CopyFS(d.Path, files)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

// Join returns the path of something in the folder.
func (d *Dir) Join(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.Path, name)
}

// Write creates or rewrites a file, and returns its path.
func (d *Dir) Write(name string, data []byte) string {
	d.tb.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.Join(name)), 0o755), os.WriteFile(d.Join(name), data, 0o644)); err != nil {
		d.tb.Fatal(err)
	}
	return d.Join(name)
}

// Read returns a file's content.
func (d *Dir) Read(name string) []byte {
	d.tb.Helper()
	data, err := os.ReadFile(d.Join(name))
	if err != nil {
		d.tb.Fatal(err)
	}
	return data
}

// Command prepares a bash script that stops at its first error, or if it hangs.
func (d *Dir) Command(script string) *exec.Cmd {
	// timeout ends the script's children too.
	cmd := exec.Command("timeout", "240", "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = d.Path
	cmd.Env = slices.Concat(os.Environ(), []string{"PATH=" + Path(), "DEBUGINFOD_URLS=", "LC_ALL=C"}, d.Env)
	return cmd
}

// Try runs a script, and returns what it printed and its exit status.
func (d *Dir) Try(script string) (stdout, stderr string, status int) {
	d.tb.Helper()
	var out, diagnostics bytes.Buffer
	cmd := d.Command(script)
	cmd.Stdout, cmd.Stderr = &out, &diagnostics
	err := cmd.Run()
	if cmd.ProcessState == nil {
		d.tb.Fatal(err)
	}
	return out.String(), diagnostics.String(), cmd.ProcessState.ExitCode()
}

// Run runs a script that must succeed, and returns its output without the final newline.
func (d *Dir) Run(script string) string {
	d.tb.Helper()
	stdout, stderr, status := d.Try(script)
	if status != 0 {
		d.tb.Fatalf("%s\nexited with %d (\"make test\" installs the tools):\n%.2000s%.2000s", script, status, stdout, stderr)
	}
	return strings.TrimSuffix(stdout, "\n")
}

// CallTo returns the address of the first call to a function in an x86-64 binary.
func (d *Dir) CallTo(binary, function string) string {
	d.tb.Helper()
	return "0x" + d.Run(`llvm-objdump -dC `+binary+` | awk -F'[: ]+' '/call.*<(main\.)?`+function+`[>(@]/ && !done++ { print $2 }'`)
}
