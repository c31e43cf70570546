package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// logForms are the ways in which the same lines can reach a log. None may change what symbolize adds.
var logForms = map[string]func(lines string) string{
	"plain":      func(lines string) string { return lines + "\n" },
	"unfinished": func(lines string) string { return lines },
	"CRLF":       func(lines string) string { return lines + "\r\n" },
	"CR":         func(lines string) string { return "50%\r" + strings.ReplaceAll(lines, "\n", "\r") + "\r" },
	"dmesg":      func(lines string) string { return prefixLines("[  12.345678] ", lines) + "\n" },
	"syslog":     func(lines string) string { return prefixLines("Dec 31 10:00:00 host app[7]: ", lines) + "\n" },
	"colour": func(lines string) string {
		const red, reset = "\x1b[1;31m", "\x1b[0m"
		return prefixLines(red, strings.ReplaceAll(lines, "+", reset+"+")) + reset + "\n"
	},
	"long": func(lines string) string {
		return prefixLines("\xff\x00"+strings.Repeat("words ", 20_000), lines) + strings.Repeat(" x", 50_000) + "\n"
	},
}

// Each producer's line gets the same frames, or the same note, in every form of log.
func TestLogForms(t *testing.T) {
	t.Parallel()
	const buildID = "0123456789abcdef0123456789abcdef01234567"
	w := newWorld(t)
	w.Run(`gcc $CFLAGS -Wl,--build-id=0x` + buildID + ` app.c lib.c -o src/app
		cp src/app src/vmlinux-6.1

		gcc $CFLAGS -c app.c lib.c
		ld -r --build-id=0xabcd app.o lib.o -o src/my-fs.ko
		xz src/my-fs.ko

		mkdir src/v1 src/v2
		cp src/app src/v1/twice
		gcc $CFLAGS -O1 app.c lib.c -o src/v2/twice`)

	functions := w.Functions("src/app")
	work := functions[slices.IndexFunc(functions, func(f testbin.Function) bool { return f.Name == "work" })]
	call := w.number(w.CallTo("src/app", "probe"))
	ret := call + 5
	const base = 0x5555_0000_0000 // where the program is loaded
	kernelStyle := func(address uint64) string { return fmt.Sprintf("work+%#x/%#x", address-work.Start, work.Size) }
	markup := "{{{reset}}}{{{module:0:x:elf:" + buildID + "}}}\n{{{mmap:0x7000:0x1000:load:0:rx:0x1000}}}\n"

	for _, lines := range []string{
		fmt.Sprintf("app[7]: segfault at 0 ip %016x sp 00007ffc0 error 4 in app[%x,555500001000+1000] likely on CPU 0", base+call, call),
		fmt.Sprintf("app[7]: segfault at 0 ip %016x sp 00007ffc0 error 4 in app[555500001000+1000]", base+call),
		fmt.Sprintf("traps: app[7] general protection fault ip:%x sp:7ffc0 error:0 in app[555500001000+1000]", base+call),
		"RIP: 0010:" + kernelStyle(call),
		" ? " + kernelStyle(ret),
		" " + kernelStyle(ret) + " [my_fs]",
		" " + kernelStyle(ret) + " [my_fs abcd]",
		fmt.Sprintf("./app(+%#x) [%#x]", ret, base+ret),
		fmt.Sprintf("/opt/app(work+%#X)[%#X]", ret-work.Start, base+ret),
	} {
		w.wantFramesAdded(lines, appFrames)
	}
	const shift = 0x7000 - 0x1000 // by the markup's mapping
	w.wantFramesAdded(fmt.Sprintf("%s{{{bt:0:%#x:pc}}} {{{bt:1:%#x:ra}}}", markup, call+shift, ret+shift), appFrames+"\n"+appFrames)

	for _, test := range []struct{ lines, note string }{
		{fmt.Sprintf("./twice(+%#x) [0x1]", call+1), "none of the 2 builds named twice fits"},
		{" " + kernelStyle(work.Start+1) + " [my_fs 1234]", "has build ID 1234"},
		{fmt.Sprintf("CPU: 0 Comm: sh Not tainted 6.1 #1 %040x\n %s", 0xabc, kernelStyle(work.Start+1)), "has build ID 0000"},
		{fmt.Sprintf("./app(work+0x1) [%#x]", base+work.Start+0x11), "another build"},
		{"app[7]: segfault at 0 ip 0000555500001100 sp 0 error 4 in app[555500001000+9000]", "not the build that was mapped"},
		{"./absent(+0x1) [0x1]", "absent is not found in"},
	} {
		w.wantNoteAdded(test.lines, test.note)
	}
}

func (w *world) wantFramesAdded(lines, frames string) {
	w.t.Helper()
	for name, form := range logForms {
		if added := w.addedTo(form(lines)); added != frames {
			w.t.Errorf("%q in a %s log: added %.300q, want %q", lines, name, added, frames)
		}
	}
}

func (w *world) wantNoteAdded(lines, note string) {
	w.t.Helper()
	for name, form := range logForms {
		if added := w.addedTo(form(lines)); !strings.HasPrefix(added, "gsymfs: ") || !strings.Contains(added, note) {
			w.t.Errorf("%q in a %s log: added %.300q, want a note with %q", lines, name, added, note)
		}
	}
}

// addedTo checks that symbolize copies a log, and returns the lines that it adds at the end, without their tabs.
func (w *world) addedTo(log string) string {
	w.t.Helper()
	w.Write("log", []byte(log))
	out, stderr, status := w.Try("gsymfs symbolize src <log")
	added, copied := strings.CutPrefix(out, log)
	if !copied || status != 0 {
		w.t.Errorf("symbolize exited with %d, and copied %.300q as %.300q\n%s", status, log, out, stderr)
	}
	return strings.TrimSpace(strings.NewReplacer("\r\n\t", "\n", "\n\t", "\n").Replace(added))
}
