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
	wait, ready, err := os.Pipe()
	if err != nil {
		return err
	}
	defer wait.Close()
	cmd := &exec.Cmd{
		Path: program, Args: os.Args, Env: append(os.Environ(), daemonVariable+"=1"),
		Stderr: os.Stderr, ExtraFiles: []*os.File{ready}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(cmd.Start(), ready.Close()); err != nil {
		return err
	}
	if n, _ := wait.Read(make([]byte, 1)); n == 1 {
		return nil
	}
	if err := cmd.Wait(); !cmd.ProcessState.Exited() {
		return fmt.Errorf("the server ended before it was ready: %w", err)
	}
	return reported(cmd.ProcessState.ExitCode())
}

// A daemonChild is the background half's link to the command that started it.
// Its methods do nothing special on nil, which is a mount in the foreground.
type daemonChild struct{ parent *os.File }

func inheritDaemon() *daemonChild {
	if os.Getenv(daemonVariable) == "" {
		return nil
	}
	const fd = 3
	syscall.CloseOnExec(fd)
	return &daemonChild{os.NewFile(fd, "readiness pipe")}
}

// keepsStderr is true of a log file. A terminal or a pipe must be let go, or
// whoever started us would wait for it to close.
func keepsStderr() bool {
	info, err := os.Stderr.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (d *daemonChild) logWriter() io.Writer {
	if d != nil && !keepsStderr() {
		if w, err := syslog.New(syslog.LOG_DAEMON|syslog.LOG_NOTICE, "gsymfs"); err == nil {
			return w
		}
	}
	return os.Stderr
}

func (d *daemonChild) ready() (err error) {
	if d == nil {
		return nil
	}
	if !keepsStderr() {
		err = unix.Dup2(int(os.Stdout.Fd()), int(os.Stderr.Fd())) // which is /dev/null
	}
	err = errors.Join(err, os.Chdir("/"))
	_, writeErr := d.parent.Write([]byte{1})
	return errors.Join(err, writeErr, d.parent.Close())
}
