package integration

import (
	"strings"
	"testing"
)

func prefixed(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix)
}

func TestLookupCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	w.Env = append(w.Env, "a="+a)
	frames := prefixed(a+"\t", appFrames)
	for _, script := range []string{
		"gsymfs lookup src/app $a", "gsymfs --cache other lookup src/app ${a^^}", "gsymfs lookup src/app --offset $a",
		"gsymfs convert -o app.gsym src/app; gsymfs lookup -- app.gsym $a", "echo -n $a | gsymfs lookup src/app",
		`printf '\xef\xbb\xbf\r\n  %016X \r\n\n' $a | gsymfs lookup src/app`, `printf '\r%s\r' $a | gsymfs lookup src/app`, "env -i " + gsymfs + " lookup src/app $a",
	} {
		w.want(script, frames)
	}
	w.want("gsymfs lookup src/app $(printf %x $((a + 5))) --caller | cut -f2-", appFrames)
	w.wantIn("gsymfs lookup --json src/app work+0", `"frames":[{"function":"work"`)
	// A batch comes out in order, however the cores share it.
	w.want("printf '%#x\n' $(seq 9000) >in; cut -f1 <(gsymfs lookup src/app <in) | uniq | cmp - in", "")

	stdout, stderr, status := w.Try(`printf '1\nzz\nnobody+1\n%s\n' $a | gsymfs lookup src/app`)
	if stdout != "0x1\t??\t??:0\nzz\t??\t??:0\nnobody+1\t??\t??:0\n"+frames+"\n" || status != 1 || strings.Count(stderr, "\n") != 2 {
		t.Errorf("misses exited with %d:\n%s%s", status, stdout, stderr)
	}
	w.want("gsymfs lookup --json src/app 1 || true", `{"address":"0x1","frames":[]}`)
	w.Run("g++ -g -O2 app.cc -xc lib.c -o app++")
	w.wantFailure("gsymfs lookup app++ db::Index::build+0", 1, "several functions have this name: db::Index::build@0x")
}

func TestUsage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for arguments, message := range map[string]string{
		"": "choose a command", "frobnicate": `no command "frobnicate"`, "cache": "ls, prune", "lookup": "FILE [ADDRESS...]",
		"lookup app.c main": `"main" is not an address`, "lookup --colour app.c": "colour", "lookup app.c --cache": "needs a value",
		"convert app.c": "-o OUT", "convert app.c -o x --jobs 0": "--jobs", "mount src": "SOURCE MOUNTPOINT",
		"cache ls --cache-size lots": "not a size", "addr2line --colour": "unknown flag", "llvm-symbolizer --output-style=XML": "LLVM, GNU or JSON",
		"lookup app.c --remote-cache http://example": "s3://BUCKET/PREFIX", "lookup app.c --debuginfod example": "http://",
	} {
		w.wantFailure("gsymfs "+arguments, 2, message)
	}
	w.wantIn("gsymfs --version; gsymfs help; gsymfs help cache prune; gsymfs convert app -h; gsymfs addr2line --help",
		"gsymfs version", "cat /mnt/syms/app/lookup/", "--older-than", "gsymfs convert ./app -o app.gsym", "--inlines")
}

func TestConvertCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withApp()
	w.Run("echo old >out; head -c 3000 src/app >cut; ln src/app hard; cp src/app app.debug; objcopy -g --add-gnu-debuglink=app.debug src/app stripped")
	for arguments, message := range map[string]string{
		"app.c -o out": "gsymfs: app.c: not a binary", "cut -o out": "gsymfs: cut: the file is cut off", "absent -o out": "gsymfs: absent: no such file",
		"src -o out": "is a directory", "src/app -o hard": "would overwrite the input", "stripped -o app.debug": "would overwrite the input",
		"src/app -o absent/out": "gsymfs: absent/out: no such file", "src/app -o /dev/full": "no space left",
	} {
		w.wantFailure("gsymfs convert "+arguments, 1, message)
	}
	w.want("cat out; cmp src/app app.debug", "old")
	w.want("gsymfs convert src/app -o out 2>&1; gsymfs convert --jobs=1 stripped -o - | cmp - out; ls -A | grep -c -e ^.out -e ^cache || true", "0")
	w.wantIn("rm app.debug; gsymfs convert stripped -o out 2>&1", "missing; sought "+w.Join("app.debug"))
	w.wantIn("script -qec 'stty cols 80 rows 24; gsymfs convert src/app -o out' /dev/null", "100 %")
	w.wantIn("gsymfs dump out", "GSYM version 1", " work\n", "inlined square, called at /src/mix.h:21")
}

func TestVerifyCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run(`build() { gcc -O2 -Wl,--build-id=0x1234 "$@"; }
		build -g app.c lib.c -o app; build -g -gsplit-dwarf app.c lib.c -o split; build app.c lib.c -o plain; gcc -g app.c lib.c -o other
		build -c lib.c; build -g app.c lib.o -o partial; strip -N unused.cold partial
		sed -i 1s/$/\\n/ mix.h; build -g app.c lib.c -o shifted
		for name in app other partial shifted; do gsymfs convert $name -o $name.gsym; done`)
	w.wantIn("gsymfs verify app; gsymfs verify app app.gsym", " 0 differences")
	w.wantIn("! gsymfs verify app shifted.gsym", "DWARF square "+w.Join("mix.h")+":14", "GSYM  square "+w.Join("mix.h")+":15")
	w.wantIn("! gsymfs verify app partial.gsym", "the GSYM lacks the function unused")
	w.wantFailure("gsymfs verify app other.gsym", 1, "made from another binary")
	w.wantFailure("gsymfs verify split", 1, "cannot read split DWARF")
	w.wantFailure("gsymfs verify plain", 1, "no DWARF")
}

func TestWarmAndCacheCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withApp()
	w.Run("mkdir src/sub; clang -g app.c lib.c -o src/sub/other; cp app.c src; head -c 3000 src/app >src/cut")
	w.wantIn("! gsymfs warm src 2>&1", "converted\t"+w.Join("src/sub/other"), "cut: the file is cut off", "3 binaries: 2 converted, 0 already cached, 0 fetched, 1 failed")
	w.wantIn("rm src/cut; script -qec 'stty cols 80 rows 24; gsymfs warm src' /dev/null", "2/2", "2 binaries: 0 converted, 2 already cached")
	w.wantIn("gsymfs cache ls", "  other\n", "2 entries")
	w.wantIn("gsymfs cache prune --older-than 1h", "removed 0 entries")
	w.wantIn("gsymfs cache prune --all; gsymfs cache ls", "removed 2 entries", "\n0 entries")
}
