package integration

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ianlancetaylor/demangle"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestTreeFollowsTheSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The second build differs only in its lines: not in size, time or build ID.
	w.Run(`build() { gcc -g -O2 -fdebug-prefix-map=$PWD=/src -Wl,--build-id=0x1234 app.c lib.c -o $1; }
		build first; sed -i 1s/$/\\n/ app.c; build second; touch -r first second
		cp -p first src/app; cp first src/gone; cp first src/before
		gcc -g -O2 -fdebug-prefix-map=$PWD=/src app.c lib.c -o late.debug; objcopy -g --add-gnu-debuglink=late.debug late.debug src/late
		head -c 9000 first >src/growing`)
	a := w.CallTo("first", "probe")
	w.mount()
	w.want("cat mnt/app/lookup/"+a+"; cat mnt/{gone,before}.gsym >/dev/null", appFrames)
	w.want("cat mnt/late/lookup/"+a, "work\t??:0")
	w.wantIn("cat mnt/late/info mnt/growing/info", "missing\t"+w.Join("src/late.debug"), "error\tthe file is cut off")
	held, err := os.Open(w.Join("mnt/app.gsym"))
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()

	w.Run("dd if=second of=src/app conv=notrunc; touch -r first src/app; rm src/gone; mv src/before src/after; cp late.debug src; cat first >src/growing")
	settle()
	rebuilt := strings.Replace(appFrames, "app.c:6", "app.c:7", 1)
	w.want("cat mnt/{app,late,growing,after}/lookup/"+a, strings.Join([]string{rebuilt, rebuilt, appFrames, appFrames}, "\n"))
	w.want("gsymfs convert second -o - | cmp - mnt/app.gsym; test ! -e mnt/gone.gsym -a ! -e mnt/before; ls mnt | grep -v gsym | paste -s", "after\tapp\tgrowing\tlate\tlate.debug")
	old, err := io.ReadAll(held)
	if w.Run("gsymfs convert first -o first.gsym"); err != nil || !bytes.Equal(old, w.Read("first.gsym")) {
		t.Errorf("an open file changed; error %v", err)
	}
}

// children returns the processes that a server started under a name.
func (m *mount) children(name string) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", m.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			if command, _ := os.ReadFile("/proc/" + field + "/cmdline"); strings.HasPrefix(string(command), name) {
				pid, _ := strconv.Atoi(field)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// stalled mounts a slow binary, starts a reader of it, and stops its converter.
func stalled(t *testing.T) (w *world, m *mount, reader *process, converter int) {
	t.Helper()
	w = newWorld(t)
	w.Run("cp " + gsymfs + " src/slow")
	m = w.mount()
	reader = w.start("cat mnt/slow/lookup/main.main+0")
	w.until("the converter starts", func() bool {
		if !reader.running() {
			t.Fatal("the conversion was over before it was seen")
		}
		pids := m.children("gsymfs: convert")
		if len(pids) > 0 {
			converter = pids[0]
		}
		return converter != 0 && syscall.Kill(converter, syscall.SIGSTOP) == nil
	})
	return w, m, reader, converter
}

func (w *world) signal(pid int, signal syscall.Signal) {
	w.t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		w.t.Fatal(err)
	}
}

func TestKilledConverterCostsOneRead(t *testing.T) {
	w, m, reader, converter := stalled(t)
	w.want("cat mnt/app/lookup/"+w.withApp(), appFrames) // other binaries keep answering
	w.signal(converter, syscall.SIGKILL)
	<-reader.exited
	w.wantIn("cat "+reader.log+" "+m.log, "Input/output error", "killed")
	w.wantIn("cat mnt/slow/lookup/main.main+0", "main.main\t")
}

func TestInterruptFreesAWaitingReader(t *testing.T) {
	w, m, reader, converter := stalled(t)
	patient := w.start("bash -c 'sleep 0.1 & read -r line <mnt/slow/lookup/main.main+0 && echo $line'")
	reader.stop(syscall.SIGINT)
	settle() // the shell's child exits meanwhile, which must not fail its read
	w.signal(converter, syscall.SIGCONT)
	<-patient.exited
	w.wantIn("cat "+patient.log, "main.main ")
	m.wantStat("conversions", 1)
}

func TestChangeDuringConversionIsNotCached(t *testing.T) {
	w, _, reader, converter := stalled(t)
	w.Run("cp src/slow original; sed 's/main\\.main\\x00/main.niam\\x00/' original >changed; dd if=changed of=src/slow bs=1M conv=notrunc")
	w.signal(converter, syscall.SIGCONT)
	<-reader.exited
	w.wantIn("cat mnt/slow/symbols | grep main.niam", "main.niam")
	w.want("cp original src/again; gsymfs convert original -o - | cmp - mnt/again.gsym", "")
}

func TestMountAfterKill(t *testing.T) {
	w, m, reader, converter := stalled(t)
	m.stop(syscall.SIGKILL)
	<-reader.exited
	w.until("the converter is gone", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", converter))
		return err != nil || bytes.Contains(status, []byte("zombie"))
	})
	a := w.withApp()
	for round := range 4 {
		m = w.mount()
		w.want("cat mnt/app/lookup/"+a, appFrames)
		// Kill the cache's writer too, ever later in its work.
		w.Run(fmt.Sprintf("(cat %s; echo %d) >src/slow%[2]d; cat mnt/slow%[2]d/info", gsymfs, round))
		time.Sleep(time.Duration(round) * 15 * time.Millisecond)
		for _, pid := range m.children("gsymfs: write") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have finished
		}
		m.stop(syscall.SIGKILL)
	}
	w.want("gsymfs unmount mnt; ls mnt; gsymfs lookup src/slow2 main.main+0 2>&1 | cut -f2", "main.main")
	w.wantFailure("gsymfs unmount mnt", 1, "not mounted")
}

func TestDamagedStoreIsRebuilt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	w.Run("gsymfs warm src; echo mine >cache/keep; for table in cache/*/*.sst; do truncate -s 100 $table; done")
	m := w.mount()
	w.want("cat mnt/app/lookup/"+a, appFrames)
	m.stop(syscall.SIGTERM)
	w.want("gsymfs cache ls | tail -n 1 | cut -d, -f1; cat cache/keep; grep -c damaged "+m.log, "1 entry\nmine\n1")
}

func TestUnusableCacheDisk(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for name, spoil := range map[string]string{"full": "cat /dev/zero >cache/filler || true", "read-only": "mount -o remount,ro cache"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.withApp()
			w.Run("mkdir cache; mount -t tmpfs -o size=24m tmpfs cache")
			t.Cleanup(func() { w.Run("umount -l cache") })
			w.Run("gsymfs warm src; for i in 1 2 3; do (cat src/app; echo $i) >src/new$i; done; " + spoil)
			m := w.mount()
			for _, binary := range []string{"app", "new1", "new2", "new3"} {
				w.want("cat mnt/"+binary+"/lookup/"+a, appFrames)
			}
			m.wantStat("cache_hits", 1)
			m.stop(syscall.SIGTERM)
			w.want("grep -c . "+m.log+"; grep -o uncached "+m.log, "1\nuncached")
		})
	}
}

func TestOneCacheServesMany(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var want []string
	for i := range uint64(8) {
		file, model := testbin.Sample(i)
		w.Write(fmt.Sprint("src/", i), file)
		want = append(want, lookupText(model, testbin.ModelBase+5))
	}
	w.Run("mkdir mnt2")
	w.mount()
	w.mountAt("src", "mnt2")
	w.Run(`for i in $(seq 16); do (for n in {0..7}; do gsymfs lookup src/$n 401005 | cut -f2-; done) >out$i 2>&1 & done
		cat mnt/?/lookup/401005 >out17 & cat mnt2/?/lookup/401005 >out18 &
		gsymfs cache ls; gsymfs cache prune --all; wait`)
	for i := 1; i <= 18; i++ {
		if got := string(w.Read(fmt.Sprint("out", i))); got != strings.Join(want, "") {
			t.Errorf("reader %d got:\n%s", i, got)
		}
	}
}

// lookupText is what a lookup file must hold for a model.
func lookupText(m *testbin.Model, address uint64) (text string) {
	for _, f := range m.Frames(address) {
		text += fmt.Sprintf("%s\t%s:%d\n", demangle.Filter(f.Name), f.File, f.Line)
	}
	return text
}

func TestWhoMayRead(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := newWorld(t)
	a := w.withApp()
	w.Run(`cp src/app outside; cd src; mkdir -m 700 closed; mkdir -m 711 unlisted
		for name in secret denied closed/app unlisted/app ../debug/shared; do cp app $name; done
		chmod 600 secret; setfacl -m u:nobody:- denied
		ln -s ../outside out; ln -s closed/app in-closed; ln -s ../debug/shared in-debug
		objcopy -g --add-gnu-debuglink=secret app stripped`)
	const nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "
	private := w.mount()
	w.want("cat mnt/stripped/lookup/"+a, appFrames)
	w.wantFailure(nobody+"ls mnt", 2, "Permission denied")
	private.stop(syscall.SIGTERM)
	w.wantFailure(nobody+"ls cache/*/", 2, "Permission denied")

	w.mount("--allow-other")
	for _, user := range []string{"", nobody} {
		w.want(user+"ls mnt | grep -v gsym | paste -s", "app\tin-debug\tstripped\tunlisted")
		w.want(user+"cat mnt/{app,stripped}/lookup/"+a, appFrames+"\nwork\t??:0")
		w.wantFailure(user+"ls mnt/unlisted", 2, "Permission denied")
		for _, name := range []string{"secret", "denied", "closed/app", "out", "in-closed"} {
			w.wantFailure(user+"cat mnt/"+name+".gsym", 1, "No such file")
		}
	}
	w.Run("chmod 600 src/app")
	settle()
	w.wantFailure(nobody+"cat mnt/app/lookup/"+a, 1, "No such file")
	w.wantFailure("mkdir mnt2; gsymfs mount --allow-other src/closed mnt2", 1, "cannot be shown to all users")
}

func TestMountRefusals(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run("mkdir src/inner mnt2; ln -s src alias")
	w.mount()
	for arguments, message := range map[string]string{
		"src src/inner": "inside the source", "src alias/inner": "inside the source", "src/inner src": "would hide it",
		"src mnt2 --cache alias/new/cache": "does not write to", "src mnt2 --cache mnt2/cache": "does not write to",
		"src mnt": "already mounted", "absent mnt2": "no such file", "app.c mnt2": "must be a folder", "src absent": "no such file", "src app.c": "not a folder",
	} {
		w.wantFailure("gsymfs mount --daemon "+arguments, 1, message)
	}
	w.wantFailure("gsymfs mount --daemon src mnt2 --cache-size 1mb", 2, "the least that works is 80 MiB")
	w.want("ls src", "inner")
}

func TestDaemon(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	t.Cleanup(func() { w.Try("gsymfs unmount mnt") })
	// Run returns only once the daemon has let go of its output.
	w.want("gsymfs mount src mnt --daemon; cat mnt/app/lookup/"+a+"; gsymfs unmount mnt/; ls mnt", appFrames)
	w.untilCached(1)
}

// untilCached waits for a server that is not the test's child to finish writing.
func (w *world) untilCached(entries int) {
	w.t.Helper()
	w.until("the cache is written", func() bool {
		return strings.HasPrefix(w.Run("gsymfs cache ls | tail -n 1"), fmt.Sprint(entries, " entr"))
	})
}

func TestFstab(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := newWorld(t)
	a := w.withApp()
	w.Write("fstab", fmt.Appendf(nil, "%[1]s/src %[1]s/mnt fuse.gsymfs allow_other,cache=%[1]s/cache,nofail,x-systemd.automount 0 0\n", w.Path))
	// mount(8) looks for helpers only in /sbin, so give it one of its own.
	w.want(`mkdir sbin; ln -s `+gsymfs+` sbin/mount.fuse.gsymfs; unset GSYMFS_CACHE
		unshare --mount bash -euc 'mount --bind sbin /sbin; mount --fstab fstab $PWD/mnt; cat mnt/app/lookup/`+a+`; umount mnt'`, appFrames)
	w.untilCached(1)
	w.wantFailure("sbin/mount.fuse.gsymfs src mnt -o ro,colour", 2, `no mount option "colour"`)
}

// This plays systemd's part for the unit that the packages carry.
func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	socket, err := net.ListenPacket("unixgram", w.Join("notify"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	w.Env = append(w.Env, "NOTIFY_SOCKET="+w.Join("notify"), "SOURCE=src", "MOUNTPOINT=mnt")
	server := w.start(w.Run("unit=" + testbin.Root() + "/packaging/gsymfs.service; grep -q ^Type=notify $unit; sed -n s/^ExecStart=//p $unit"))
	defer server.stop(syscall.SIGTERM)
	message := make([]byte, 100)
	if n, _, err := socket.ReadFrom(message); err != nil || string(message[:n]) != "READY=1" {
		t.Fatalf("got %q, error %v", message, err)
	}
	w.want("cat mnt/app/lookup/"+a, appFrames)
}

func TestRandomDamage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run(`g++ -g -O2 app.cc -xc lib.c -o src/gcc; clang -g -O2 app.cc lib.c -lstdc++ -o src/clang; gcc -g -gz -O2 app.c lib.c -o src/zlib
		clang --target=riscv64 -g -O2 -c app.cc -o src/riscv.o; clang --target=arm64-apple-macos13 -g -O2 -c app.cc -o src/macho.o`)
	originals, dice := strings.Fields(w.Run("echo src/*")), rand.New(rand.NewPCG(1, 0))
	for i := range 1000 {
		data := w.Read(originals[i%len(originals)])
		for range 1 << dice.IntN(7) {
			// Headers are at the two ends, and the debug data is in the second half.
			at := []int{dice.IntN(200), len(data) - 1 - dice.IntN(2500), len(data)/2 + dice.IntN(len(data)/2)}[min(dice.IntN(6), 2)]
			data[at] = []byte{0, 0xff, 0x80, byte(dice.Uint32())}[dice.IntN(4)]
		}
		w.Write(fmt.Sprint("damaged/", i), data)
	}
	// The limit is on data, since Go reserves more address space than that.
	w.want(`ulimit -d 2000000; for file in damaged/*; do
			status=0; timeout 5 gsymfs convert $file -o /dev/null 2>message || status=$?
			((status == 0 || status == 1 && $(wc -l <message) == 1)) || { echo $file $status; head -n 20 message; }
		done`, "")
}
