package main

import (
	"errors"
	"fmt"
	"io"
	"log/syslog"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// daemonVariable tells a mount that it is the background half of --daemon.
const daemonVariable = "GSYMFS_DAEMON_CHILD"

// startDaemon runs this command again in the background, and waits until its
// mount answers. Until then the child writes its errors to our standard error.
func startDaemon() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	// The child writes one byte to this pipe when it is ready.
	ourEnd, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ourEnd.Close()
	cmd := &exec.Cmd{
		Path:        program,
		Args:        os.Args,
		Env:         append(os.Environ(), daemonVariable+"=1"),
		Stderr:      os.Stderr,
		ExtraFiles:  []*os.File{childEnd},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = cmd.Start()
	childEnd.Close() // so that the read ends if the child does
	if err != nil {
		return err
	}
	if _, err := ourEnd.Read(make([]byte, 1)); err == nil {
		return nil
	}
	err = cmd.Wait()
	if !cmd.ProcessState.Exited() {
		return fmt.Errorf("the server ended before it was ready: %w", err)
	}
	return reported(cmd.ProcessState.ExitCode())
}

// A daemonChild is the background half's link to the command that started it.
// A mount in the foreground has a nil one, whose methods may be called.
type daemonChild struct{ parent *os.File }

func inheritDaemon() *daemonChild {
	if os.Getenv(daemonVariable) == "" {
		return nil
	}
	const fd = 3 // the first of ExtraFiles
	syscall.CloseOnExec(fd)
	return &daemonChild{parent: os.NewFile(fd, "readiness pipe")}
}

// stderrIsFile reports whether a daemon can keep its standard error. A terminal
// or a pipe must be let go, or whoever started us would wait for it to close.
func stderrIsFile() bool {
	info, err := os.Stderr.Stat()
	return err == nil && info.Mode().IsRegular()
}

// logWriter returns syslog for a daemon that will lose its standard error.
func (d *daemonChild) logWriter() io.Writer {
	if d == nil || stderrIsFile() {
		return os.Stderr
	}
	w, err := syslog.New(syslog.LOG_DAEMON|syslog.LOG_NOTICE, "gsymfs")
	if err != nil {
		return os.Stderr
	}
	return w
}

// ready detaches a daemon, and lets the command that started it return even if that fails.
func (d *daemonChild) ready() error {
	if d == nil {
		return nil
	}
	var redirectErr error
	if !stderrIsFile() {
		devNull := os.Stdout // since startDaemon gives it no other
		redirectErr = unix.Dup2(int(devNull.Fd()), int(os.Stderr.Fd()))
	}
	chdirErr := os.Chdir("/")
	_, writeErr := d.parent.Write([]byte{1})
	closeErr := d.parent.Close()
	return errors.Join(redirectErr, chdirErr, writeErr, closeErr)
}
