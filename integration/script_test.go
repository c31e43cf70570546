package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// TestScripts runs the transcripts in testdata/script; the README there lists what they can use.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup:               setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"capture": scriptCapture,
			"mount":   scriptMount,
			"samples": scriptSamples,
			"sh":      scriptShell,
			"status":  scriptStatus,
		},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, errors.New("unknown condition")
			}
			// In CI a transcript that needs root fails instead of skipping.
			return os.Geteuid() == 0 || os.Getenv("CI") != "", nil
		},
	})
}

func setUpScript(env *testscript.Env) error {
	work := env.WorkDir
	env.Setenv("PATH", testbin.Path())
	env.Setenv("HOME", work)
	env.Setenv("LC_ALL", "C")
	env.Setenv("GSYMFS_CACHE", filepath.Join(work, "cache"))
	env.Setenv("GSYMFS_DEBUG_DIR", filepath.Join(work, "debug"))
	env.Setenv("CFLAGS", "-g -O2 -fdebug-prefix-map="+work+"=/src")
	env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	// Some transcripts run commands as another user.
	err := errors.Join(os.Chmod(filepath.Dir(work), 0o755), os.Chmod(work, 0o755))
	for _, folder := range []string{"src", "mnt", "debug"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(work, folder), 0o755))
	}
	return err
}

func checkUsage(ts *testscript.TestScript, ok bool, usage string) {
	if !ok {
		ts.Fatalf("usage: %s", usage)
	}
}

func scriptCapture(ts *testscript.TestScript, negated bool, args []string) {
	checkUsage(ts, !negated && len(args) == 1, "capture VARIABLE")
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if value == "" {
		ts.Fatalf("the last command printed nothing")
	}
	ts.Setenv(args[0], value)
}

func scriptMount(ts *testscript.TestScript, negated bool, args []string) {
	checkUsage(ts, !negated && len(args) >= 2, "mount SOURCE MOUNTPOINT [FLAG...]")
	ts.Check(ts.Exec("gsymfs", append([]string{"mount", "--daemon"}, args...)...))
	point := ts.MkAbs(args[1])
	ts.Defer(func() {
		_ = exec.Command(gsymfs, "unmount", point).Run() // the transcript may have done it
	})
}

func scriptSamples(ts *testscript.TestScript, negated bool, args []string) {
	checkUsage(ts, !negated && len(args) == 0, "samples")
	ts.Check(ts.Exec("sh", "-c", `cp "$0"/internal/testbin/testdata/*.* "$0"/integration/testdata/*.* .`, testbin.Root()))
}

func scriptShell(ts *testscript.TestScript, negated bool, args []string) {
	checkUsage(ts, len(args) == 1, "[!] sh 'COMMANDS'")
	err := ts.Exec("timeout", "240", "bash", "-euo", "pipefail", "-c", args[0])
	if !negated {
		ts.Check(err)
	} else if err == nil {
		ts.Fatalf("the commands succeeded")
	}
}

func scriptStatus(ts *testscript.TestScript, negated bool, args []string) {
	checkUsage(ts, !negated && len(args) >= 2, "status N COMMAND [ARGUMENT...]")
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("it exited with %d", status)
	}
}
