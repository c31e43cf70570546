package integration

import (
	"net"
	"regexp"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// This plays systemd's part for the unit that the packages carry.
func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	call := w.buildApp()
	unit := string(w.Read(testbin.Root() + "/packaging/gsymfs.service"))
	w.wantContains("the unit", unit, "\nType=notify")
	execStart := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)
	if execStart == nil {
		t.Fatal("the unit has no ExecStart")
	}

	socket, err := net.ListenPacket("unixgram", w.Join("notify"))
	w.check(err)
	defer socket.Close()
	w.setenv("NOTIFY_SOCKET="+w.Join("notify"), "SOURCE=src", "MOUNTPOINT=mnt")
	service := w.start(execStart[1])
	defer service.stop(syscall.SIGTERM)

	message := make([]byte, 100)
	n, _, err := socket.ReadFrom(message)
	w.check(err)
	if got := string(message[:n]); got != "READY=1" {
		t.Fatalf("the service sent %q, want READY=1", got)
	}
	w.want("cat mnt/app/lookup/"+call, appFrames)
}
