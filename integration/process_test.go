package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is a program that runs in the background.
type process struct {
	*exec.Cmd
	log    string        // the path of its standard output and error
	exited chan struct{} // closed once ProcessState is set
}

// startProcess starts cmd with its output in log, which it closes.
func startProcess(cmd *exec.Cmd, log *os.File) (*process, error) {
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd, log.Name(), make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = p.Wait() // ProcessState has the outcome
	}()
	return p, nil
}

// exec prepares a program to run in the world. Unlike Command, it puts no shell or timeout(1) around it.
func (w *world) exec(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = w.Path
	cmd.Env = w.Command("").Env
	return cmd
}

// start runs one command in the background, until the test ends.
func (w *world) start(command string) *process {
	w.t.Helper()
	log, err := os.CreateTemp(w.Path, "log")
	w.check(err)
	p, err := startProcess(w.exec("bash", "-c", "exec "+command), log)
	w.check(err)
	w.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

// stop sends a signal, and waits for the process to exit.
func (p *process) stop(signal syscall.Signal) {
	_ = p.Process.Signal(signal) // it may have exited already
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

// output returns what the process has printed so far.
func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// descriptors returns what each of the process's file descriptors leads to.
func (p *process) descriptors() (targets []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Process.Pid)) // the pattern is valid
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// children returns the process's children whose command line has a prefix.
func (p *process) children(prefix string) (pids []int) {
	// Threads and children come and go, so any of these reads can fail.
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(text)) {
			if command, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.HasPrefix(string(command), prefix) {
				pid, _ := strconv.Atoi(child)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// poll reports whether a condition comes true. Its timeout is only there to end a test that has failed.
func poll(done func() bool) bool {
	deadline := time.Now().Add(90 * time.Second)
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}

// until waits for a condition, and ends the test if it never comes true.
func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	if !poll(done) {
		w.t.Fatalf("timed out waiting until %s", what)
	}
}
