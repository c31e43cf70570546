package integration

import (
	"runtime"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// wantWorking mounts with the program at a path, and with nothing of the checkout on PATH.
func (w *world) wantWorking(program string) {
	w.t.Helper()
	a := w.withApp()
	w.t.Cleanup(func() { w.Try("gsymfs unmount mnt") })
	w.want("PATH=/usr/bin:/bin; "+program+" mount --daemon src mnt; cat mnt/app/lookup/"+a+"; "+program+" unmount mnt", appFrames)
	w.untilCached(1)
}

func TestPackages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run(testbin.Root() + "/scripts/package dist " + runtime.GOARCH + "; dpkg-deb -x dist/*.deb deb; mkdir tar; tar -C tar --strip-components=1 -xf dist/*.tar.gz")
	w.wantWorking("deb/usr/bin/gsymfs")
	w.want("diff -r deb/usr tar; dpkg-deb -f dist/*.deb Depends; rpm -qpR dist/*.rpm | grep fuse; readelf -l tar/bin/gsymfs | grep -c INTERP || true", "fuse3\nfuse3\n0")
	w.wantIn("rpm -qpl dist/*.rpm", "/usr/bin/gsymfs\n", "/usr/sbin/mount.fuse.gsymfs\n", "/usr/lib/systemd/system/gsymfs.service\n", "/gsymfs.1.gz")
	w.want("deb/usr/libexec/gsymfs/addr2line -e src/app work", "/src/app.c:5")
	w.wantIn("zcat deb/usr/share/man/man1/gsymfs.1.gz", ".TH gsymfs 1", "allow-other")
	w.want(`. deb/usr/share/bash-completion/completions/gsymfs
		complete() { COMP_WORDS=(gsymfs "$@") COMP_CWORD=$# COMPREPLY=(); _gsymfs gsymfs || true; echo "${COMPREPLY[*]}"; }
		complete sy; complete mount --dae; complete cache p; complete cache prune --old; complete lookup sr`, "symbolize\n--daemon\nprune\n--older-than\n")
}

func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run("git clone -q file://" + testbin.Root() + " clone; cd clone; GOBIN=" + w.Join("bin") + " go install ./cmd/gsymfs")
	w.wantWorking("bin/gsymfs")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	newWorld(t).wantIn(testbin.Root()+"/scripts/demo "+gsymfs, "gsym.padding\t", "main.mountCommand\n", "[inlined]", "$ gsymfs unmount syms")
}
