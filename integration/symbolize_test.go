package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// added is a filter that keeps the lines which symbolize adds.
const added = " | grep -a '^\t' | cut -f2- | tr -d '\r'"

func TestCrashAtFirstInstruction(t *testing.T) {
	t.Parallel()
	const stack = "load\t/src/load.c:4\nfetch\t/src/crash.c:27\nmain\t/src/crash.c:33"
	for _, flags := range []string{"-fuse-ld=bfd -pie", "-fuse-ld=lld -pie", "-pie -rdynamic", "-no-pie"} {
		t.Run(flags, func(t *testing.T) {
			w := newWorld(t)
			w.withPrograms()
			w.Run(`mkdir 'my run'; cc="gcc $CFLAGS -falign-functions=1 -fPIC ` + strings.ReplaceAll(flags, "-no-pie", "") + `"
				$cc -shared load.c -o src/libload.so; $cc crash.c ` + flags + ` -Lsrc -lload -o src/crash
				for name in crash libload.so; do
					objcopy --only-keep-debug src/$name debug/$name.debug; objcopy -S --add-gnu-debuglink=debug/$name.debug src/$name "my run/$name"
				done
				LD_LIBRARY_PATH="$PWD/my run" './my run/crash' 2>fd.log`)
			for _, arguments := range []string{"src <symbols.log", "src <fd.log", "<symbols.log", "--maps maps <raw.log", "src --maps maps <raw.log"} {
				w.want("gsymfs symbolize "+arguments+added+" | grep /src/", "report\t/src/crash.c:12\n"+stack)
			}
			w.want(`raw() { awk "NR == $1 { print \$2 }" raw.log; }
				(gsymfs lookup --maps maps $(raw 3); raw 4 | gsymfs lookup --caller --maps maps) | cut -f2-`, stack)
		})
	}
}

func TestLookupInALiveProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Write("wait.c", []byte("#include <stdio.h>\n#include <unistd.h>\nint main(void) { printf(\"%p\\n\", main); fflush(0); pause(); }"))
	w.Run("gcc -g wait.c -o wait")
	p := w.start("./wait")
	w.until("it has started", func() bool { return len(w.Read(p.log)) > 0 })
	lookup := fmt.Sprintf("gsymfs lookup --maps /proc/%d/maps <%s", p.Process.Pid, p.log)
	w.want(lookup+" | cut -f2", "main")
	w.wantFailure("rm wait; gcc -g app.c lib.c -o wait; "+lookup, 1, "deleted or replaced")
	w.want(fmt.Sprintf("gsymfs lookup /proc/%d/exe main+0 | cut -f3", p.Process.Pid), w.Join("wait.c:3"))
}

func TestSanitizerLogs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withPrograms()
	w.Run(`clang $CFLAGS -fsanitize=address $PWD/bugs.c -o src/renamed; strip src/renamed -o asan
		clang $CFLAGS -fsanitize=thread $PWD/bugs.c -o src/tsan; gcc $CFLAGS -fsanitize=address bugs.c -o src/gcc
		! ASAN_OPTIONS=symbolize=0 ./asan 2>asan.log; ! ASAN_OPTIONS=symbolize=0:color=always src/gcc 2>gcc.log
		! ASAN_OPTIONS=enable_symbolizer_markup=1 ./asan 2>markup.log; ! TSAN_OPTIONS=symbolize=0 setarch -R src/tsan race 2>tsan.log`)
	for _, log := range []string{"asan", "gcc", "markup", "tsan"} {
		w.wantIn("gsymfs symbolize src <"+log+".log"+added, "peek\t/src/bugs.c:7\ntouch\t/src/bugs.c:11\n")
		w.want("gsymfs symbolize src <"+log+".log | grep -av '^\t' | cmp - "+log+".log", "")
	}
	w.wantIn("rm asan; mv src/gcc src/asan; rm src/renamed; gsymfs symbolize src <asan.log"+added, "gsymfs: the log's asan has build ID ")
}

func TestLogForms(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := number(t, w.withApp())
	w.Run(`cc="gcc -g -O2 -fdebug-prefix-map=$PWD=/src"; cp src/app src/vmlinux-6.1
		$cc -c app.c lib.c; ld -r --build-id=0xabcd app.o lib.o -o src/my-fs.ko; xz src/my-fs.ko
		mkdir src/v{1,2}; cp src/app src/v1/twice; $cc -O1 app.c lib.c -o src/v2/twice`)
	work := w.Functions("src/app")[slices.IndexFunc(w.Functions("src/app"), func(f testbin.Function) bool { return f.Name == "work" })]
	call, size, id := a-work.Start, work.Size, w.Run("readelf -n src/app | awk '/Build ID/ { print $3 }'")
	markup := "{{{reset}}}{{{module:0:x:elf:" + id + "}}}\n{{{mmap:0x7000:0x1000:load:0:rx:0x1000}}}\n"
	for line, want := range map[string]string{
		fmt.Sprintf("app[7]: segfault at 0 ip 000055550000%x sp 00007ffc0 error 4 in app[%[1]x,555500001000+1000] likely on CPU 0", a): appFrames,
		fmt.Sprintf("app[7]: segfault at 0 ip 000055550000%x sp 00007ffc0 error 4 in app[555500001000+1000]", a):                       appFrames,
		fmt.Sprintf("traps: app[7] general protection fault ip:55550000%x sp:7ffc0 error:0 in app[555500001000+1000]", a):              appFrames,
		fmt.Sprintf("RIP: 0010:work+%#x/%#x", call, size):                                                                              appFrames,
		fmt.Sprintf(" ? work+%#x/%#x", call+5, size):                                                                                   appFrames,
		fmt.Sprintf(" work+%#x/%#x [my_fs]", call+5, size):                                                                             appFrames,
		fmt.Sprintf(" work+%#x/%#x [my_fs abcd]", call+5, size):                                                                        appFrames,
		fmt.Sprintf("./app(+%#x) [0x55550000%[1]x]", a+5):                                                                              appFrames,
		fmt.Sprintf("/opt/app(work+%#X)[0X55550000%X]", call+5, a+5):                                                                   appFrames,
		fmt.Sprintf("%s{{{bt:0:%#x:pc}}} {{{bt:1:%#x:ra}}}", markup, a+0x6000, a+0x6005):                                               appFrames + "\n" + appFrames,

		fmt.Sprintf("./twice(+%#x) [0x1]", a+1):                                             "none of the 2 builds named twice fits",
		fmt.Sprintf(" work+0x1/%#x [my_fs 1234]", size):                                     "has build ID 1234",
		fmt.Sprintf("CPU: 0 Comm: sh Not tainted 6.1 #1 %040x\n work+0x1/%#x", 0xabc, size): "has build ID 0000",
		fmt.Sprintf("./app(work+0x1) [0x55550000%x]", work.Start+0x11):                      "another build",
		"app[7]: segfault at 0 ip 0000555500001100 sp 0 error 4 in app[555500001000+9000]":  "not the build that was mapped",
		"./absent(+0x1) [0x1]": "absent is not found in",
	} {
		for form, log := range map[string]string{
			"plain": line + "\n", "unfinished": line, "CRLF": line + "\r\n", "CR": "50%\r" + strings.ReplaceAll(line, "\n", "\r") + "\r",
			"dmesg": prefixed("[  12.345678] ", line) + "\n", "syslog": prefixed("Dec 31 10:00:00 host app[7]: ", line) + "\n",
			"colour": prefixed("\x1b[1;31m", strings.ReplaceAll(line, "+", "\x1b[0m+")) + "\x1b[0m\n",
			"long":   prefixed("\xff\x00"+strings.Repeat("words ", 20_000), line) + strings.Repeat(" x", 50_000) + "\n",
		} {
			w.Write("log", []byte(log))
			out, _, _ := w.Try("gsymfs symbolize src <log")
			rest, copied := strings.CutPrefix(out, log)
			got := strings.TrimSpace(strings.NewReplacer("\r\n\t", "\n", "\n\t", "\n").Replace(rest))
			if isNote := strings.HasPrefix(got, "gsymfs: ") && strings.Contains(got, want); !copied || got != want && !isNote {
				t.Errorf("%s, %s: copied %v, added %.300q, want %q", line, form, copied, got, want)
			}
		}
	}
}
