package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// The commands of the transcripts. testdata/script/README.md says what each does.

func (s script) await(args []string) {
	pattern := s.compile(args[0])
	matched := poll(func() bool {
		s.Check(s.Exec(args[1], args[2:]...))
		return pattern.MatchString(s.ReadFile("stdout"))
	})
	if !matched {
		s.Fatalf("timed out waiting for %#q", args[0])
	}
}

func (s script) calc(args []string) {
	variable, terms := args[0], args[1:]
	if len(terms)%2 != 0 {
		s.Fatalf("an operator or a number is missing")
	}
	var sum uint64
	for term := range slices.Chunk(terms, 2) {
		n, err := strconv.ParseUint(strings.TrimPrefix(term[1], "0x"), 16, 64)
		s.Check(err)
		switch operator := term[0]; operator {
		case "=", "+":
			sum += n
		case "-":
			sum -= n
		default:
			s.Fatalf("unknown operator %q", operator)
		}
	}
	s.set(variable, fmt.Sprintf("%#x", sum))
}

func (s script) callsite(args []string) {
	variable, binary, function := args[0], args[1], args[2]
	address := testbin.NewDir(s.t).CallTo(s.MkAbs(binary), function)
	if address == "0x" {
		s.Fatalf("%s does not call %s", binary, function)
	}
	s.set(variable, address)
}

func (s script) capture(args []string) {
	value := strings.TrimSpace(s.ReadFile("stdout"))
	if len(args) > 1 {
		match := s.compile(args[1]).FindStringSubmatch(value)
		if len(match) != 2 {
			s.Fatalf("%#q must match, and have one group", args[1])
		}
		value = match[1]
	}
	if value == "" {
		s.Fatalf("there is nothing to capture")
	}
	s.set(args[0], value)
}

func (s script) mount(args []string) {
	point := s.MkAbs(args[1])
	cmd := exec.Command(gsymfs, append([]string{"mount"}, args...)...)
	cmd.Dir = s.MkAbs(".")
	cmd.Env = s.environ()
	log, err := os.Create(point + ".log")
	s.Check(err)
	p, err := startProcess(cmd, log)
	s.Check(err)

	started := server{p, point}
	s.servers[point] = started
	s.Defer(func() {
		if err := started.close(); err != nil {
			s.t.Error(err)
		}
	})
	s.Check(started.waitUntilMounted())
}

func (s script) samples([]string) {
	for _, dir := range []string{"internal/testbin/testdata", "integration/testdata/samples"} {
		s.Check(os.CopyFS(s.MkAbs("."), os.DirFS(filepath.Join(testbin.Root(), dir))))
	}
}

func (s script) sh(args []string) {
	// timeout ends the shell's children too.
	s.Check(s.Exec("timeout", "240", "bash", "-euo", "pipefail", "-c", strings.Join(args, " ")))
}

func (s script) signal(args []string) {
	signal := unix.SignalNum("SIG" + args[0])
	server, ok := s.servers[s.MkAbs(args[1])]
	if signal == 0 || !ok {
		s.Fatalf("there is no such signal, or no such mount")
	}
	server.stop(signal)
	if !server.ProcessState.Success() {
		s.Fatalf("the server ended with %v:\n%s", server.ProcessState, server.output())
	}
	s.Check(server.checkLog()) // the next server there overwrites it
}

func (s script) status(args []string) {
	status := 0
	err := s.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		s.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func (s script) toolchain([]string) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if name == "HOME" || s.Getenv(name) == "" {
			s.Setenv(name, value)
		}
	}
}

// set sets a variable, and shows its value in the log of a failure.
func (s script) set(variable, value string) {
	s.Logf("%s=%s", variable, value)
	s.Setenv(variable, value)
}

// compile reads a pattern as the stdout command does.
func (s script) compile(pattern string) *regexp.Regexp {
	re, err := regexp.Compile("(?m)" + pattern)
	s.Check(err)
	return re
}

// environ returns the transcript's variables, which testscript shows only to the programs that it runs.
func (s script) environ() []string {
	s.Check(s.Exec("sh", "-c", `env -0 >"$WORK/.environ"`))
	variables := s.ReadFile(s.Getenv("WORK") + "/.environ")
	return strings.Split(strings.TrimSuffix(variables, "\x00"), "\x00")
}
