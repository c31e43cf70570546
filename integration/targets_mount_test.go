package integration

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
)

// readAll opens, reads and closes a file for each address, with no system call besides.
func readAll(tb testing.TB, dir string, addresses []uint64) {
	tb.Helper()
	buf := make([]byte, 64<<10)
	for _, address := range addresses {
		fd, err := syscall.Open(fmt.Sprintf("%s/%#x", dir, address), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == nil {
			_, err = syscall.Read(fd, buf)
			err = errors.Join(err, syscall.Close(fd))
		}
		if err != nil {
			tb.Fatalf("%#x: %v", address, err)
		}
	}
}

func (b *bench) reads() {
	const reads, cats = 4000, 400
	b.useFullCache("libjvm")
	defer b.mount().stop(syscall.SIGTERM)
	b.Run("mkdir floor plain")
	b.start(fmt.Sprintf("env %s=floor /proc/%d/exe", constantVariable, os.Getpid()))
	defer b.Run("fusermount3 -uz floor")
	b.until("the constant server answers", func() bool { return exists(b.Join("floor/a")) })

	// The kernel would answer for an address that it has seen.
	unused := b.addresses("libjvm", 2*usual.turns()*(reads+cats))
	take := func(n int) (addresses []uint64) {
		addresses, unused = unused[:n], unused[n:]
		return addresses
	}
	each := func(dir string) side {
		return func(int) float64 {
			addresses := take(reads)
			return timed(func() { readAll(b.t, b.Join(dir), addresses) }) / reads
		}
	}
	times := usual.inTurns(each("mnt/libjvm/lookup"), each("floor/libjvm/lookup"))
	b.asLong("Open, read and close a new address", "a constant server", times, 1.25)

	loop := func(prepare, dir string) side {
		return func(int) float64 {
			b.writeAddresses("addresses", take(cats))
			b.Run(prepare)
			return b.timeCommand("while read -r a; do cat "+dir+"/$a; done <addresses") / cats
		}
	}
	times = usual.inTurns(
		loop("", "mnt/libjvm/lookup"),
		loop("while read -r a; do echo frames >plain/$a; done <addresses", "plain"),
	)
	b.asLong("A shell loop of `cat`", "ordinary files", times, 1.67)
}

func (b *bench) listings() {
	b.useFullCache("ceph-mon")
	for _, folder := range []string{"functions", "inlined"} {
		served := "mnt/ceph-mon/" + folder
		m := b.mount()
		b.Run(fmt.Sprintf("mkdir %s && ls -U --zero %s | (cd %[1]s && xargs -0 touch --)", folder, served))
		m.stop(syscall.SIGTERM)

		times := usual.inTurns(b.onNewMount("ls -l "+served), b.command("ls -l "+folder))
		b.asLong("The first `ls -l` of `ceph-mon`'s `"+folder+"/`", "an ordinary folder", times, 15)
	}
	for _, ls := range []string{"ls -R", "ls -lR"} {
		times := usual.inTurns(b.onNewMount(ls+" mnt/ceph-mon/files"), b.onNewMount(ls+" mnt/ceph-mon/inlined"))
		b.asLong("The first `"+ls+"` of `ceph-mon`'s `files/`", "its `inlined/`", times, 1)
	}
}

// onNewMount returns a side that times a command of which neither the kernel nor the server remembers anything.
func (b *bench) onNewMount(command string) side {
	return func(int) float64 {
		defer b.mount().stop(syscall.SIGTERM)
		return b.timeCommand(command)
	}
}
