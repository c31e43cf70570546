package integration

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestFramesFromEachCompiler(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.mount()
	for _, cc := range []string{"gcc -fno-ipa-sra", "clang"} {
		for _, version := range []string{"4", "5"} {
			name := cc[:3] + version
			w.Run(fmt.Sprintf("cc='%s -O2 -gdwarf-%s -fdebug-prefix-map='$PWD=/src; $cc app.c lib.c -o src/%s; $cc app.cc lib.c -lstdc++ -o src/%[3]s++", cc, version, name))
			w.want("cat mnt/"+name+"/lookup/"+w.CallTo("src/"+name, "probe")+" | sed 's,/\\./,/,'", appFrames)
			w.wantIn("cat mnt/"+name+"++/lookup/$(grep -m1 Index::build mnt/"+name+"++/inlined/square | cut -f1) | cut -f1", "square", "db::Index::Page::fill(int)\ndb::Index::build(int)")
			w.wantIn("ls mnt/"+name+"++/functions", "\ndb::Index::build@0x", "\ndb::Index::operator+\n", "\ndb::each")
			w.wantIn("cat mnt/"+name+"++/lookup/db::Index::operator++0", "db::Index::operator+(int) const\t")
		}
	}
	w.Run("cp app.go.txt main.go; go build -trimpath -o src/go main.go")
	w.want("cat mnt/go/lookup/"+w.CallTo("src/go", "probe"), "main.square\t./main.go:9\nmain.work\t./main.go:22")
	w.wantIn("ls mnt/go/functions", "\nmain.Map[...]\n", "\ninternal%2Fcpu.")
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run("clang -g -O2 -no-pie -fuse-ld=lld -fdebug-prefix-map=$PWD=/src $PWD/app.c $PWD/lib.c -o src/app; objcopy --only-keep-debug src/app src/debug-only")
	w.Env = append(w.Env, "a="+w.CallTo("src/app", "probe"), "start=0x"+w.Run(`nm src/app | awk '$3 == "work" { print $1 }'`),
		"bias="+w.Run(`readelf -lW src/app | awk '$1 == "LOAD" && / E / { print $3 " - " $2 }'`))
	m := w.mount()
	for _, path := range []string{
		"lookup/$a", "lookup/${a^^}", "lookup/${a#0x}", "lookup/$(printf %016x $a)", "lookup/$a$'\\r'", "lookup/work+$(printf %x $((a - start)))",
		"caller/$(printf %x $((a + 5)))", "caller/work+$(printf %x $((a + 5 - start)))",
		"offset/$(printf %x $((a - (bias))))", "caller-offset/$(printf %x $((a + 5 - (bias))))",
	} {
		w.want("cat mnt/app/"+path, appFrames)
		w.want("cat mnt/app/"+path+".json | grep -o '\"line\":[0-9]*' | paste -s", "\"line\":14\t\"line\":21\t\"line\":6")
	}
	m.wantStat("lookups", 20)
	w.want("cat mnt/app/lookup/$a.json", w.Run(`printf '{"address":"%#x","start":"%#x",' $a $start`)+`"frames":[`+
		`{"function":"square","name":"square","file":"/src/mix.h","line":14,"inlined":true},`+
		`{"function":"mix","name":"mix","file":"/src/mix.h","line":21,"inlined":true},`+
		`{"function":"work","name":"work","file":"/src/app.c","line":6,"inlined":false}]}`)
	w.want("cat mnt/app/lookup/_start+0; cut -d[ -f2 mnt/app/lookup/_start+0.json", "_start\t??:0\n"+`{"function":"_start","name":"_start","file":"","line":0,"inlined":false}]}`)
	w.want("ls mnt/app; ls -A mnt/app/lookup", "caller\ncaller-offset\nfunctions\ninfo\ninlined\nlookup\noffset\nsymbols")
	w.want("grep work mnt/app/symbols", w.Run(`printf '%#x\t%d\twork\twork' $start 0x$(nm -S src/app | awk '$4 == "work" { print $2 }')`))
	w.want("cut -f1 mnt/app/info | paste -s", "path\tbuild-id\tarch\tfunctions\tdebug")
	w.want("head -n 6 mnt/app/functions/work | sed 3,4d", "function\twork\nname\twork\nsource\t/src/app.c:5\n")
	w.want("cmp mnt/app/functions/work mnt/app/functions/$start; grep -w work mnt/app/inlined/square | cut -f3- | uniq", "work\t/src/mix.h:21")
	w.wantIn("cat mnt/debug-only/info", "warning\toffsets into the file cannot be looked up, because a debug-only file")

	for path, errno := range map[string]syscall.Errno{
		"app/lookup/0x1": syscall.ENOENT, "app/lookup/work+ffff": syscall.ENOENT, "app/lookup/nobody+0": syscall.ENOENT, "app/caller/0": syscall.ENOENT,
		"app/lookup/work": syscall.EINVAL, "app/lookup/0xg": syscall.EINVAL, "app/offset/work+0": syscall.EINVAL,
		"app/functions/nobody": syscall.ENOENT, "app/inlined/work": syscall.ENOENT, "debug-only/offset/0x1000": syscall.EIO,
	} {
		if _, err := os.ReadFile(w.Join("mnt/" + path)); !errors.Is(err, errno) {
			t.Errorf("%s: got %v, want %v", path, err, errno)
		}
	}
	w.wantFailure("touch mnt/new", 1, "Read-only file system")
}

func TestWhatTheMirrorShows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	w.Run(`cp src/app outside; cd src; mkdir -p sub empty; cp ../app.c script.exe; chmod +x script.exe; cp app sub/data.txt; chmod 444 sub/data.txt
		ln -s ../outside link; ln -s sub latest; ln -s . self; ln -s loop loop; ln -s gone dangling; ln -s / root; ln -s /dev/zero device
		ln -s ../mnt/through through; mkfifo fifo; head -c 2000 app >cut; echo 'int x;' | gcc -xc -c - -o data.o; gzip -c ../app.c >text.gz
		gsymfs convert app -o bare.gsym
		strip app -o stripped; cp bare.gsym stripped.gsym
		gcc -g -O1 ../app.c ../lib.c -o other; cp bare.gsym other.gsym; strip other -o mismatched; cp bare.gsym mismatched.gsym
		for arch in arm64 x86_64; do clang --target=$arch-apple-macos13 -g -c ../app.c -o ../$arch.o; done; llvm-lipo -create ../{arm64,x86_64}.o -output fat
		clang --target=s390x-linux -g -O2 -nostdlib -fuse-ld=lld -Wl,-e,main ../app.c ../lib.c -o ../s390; llvm-gsymutil --convert ../s390 -o big.gsym`)
	m := w.mount()
	w.want("ls -Ap mnt | paste -sd' '", ".build-id/ .gsymfs/ app/ app.gsym bare/ bare.gsym big/ big.gsym cut/ cut.gsym empty/ "+
		"fat@arm64/ fat@arm64.gsym fat@x86_64/ fat@x86_64.gsym latest link/ link.gsym mismatched/ mismatched.gsym other/ other.gsym self stripped/ stripped.gsym sub/")
	for _, name := range []string{"app", "link", "latest/data.txt", "self/app", "bare", "stripped"} {
		w.want("cat mnt/"+name+"/lookup/"+a, appFrames)
	}
	m.wantStat("conversions", 1)
	w.want("cmp mnt/big.gsym src/big.gsym; head -c4 mnt/big.gsym; cut -f1 mnt/big/lookup/work+0", "GSYMwork")
	w.want("cmp mnt/stripped.gsym src/bare.gsym; gsymfs convert src/other -o - | cmp - mnt/other.gsym", "")
	w.wantIn("cat mnt/mismatched/info", "mismatched.gsym is ignored: it does not match")
	w.wantIn("cat mnt/fat@arm64/info", "arch\tarm64")

	w.wantFailure("cat mnt/cut.gsym", 1, "Input/output error")
	w.wantFailure("cat mnt/cut/lookup/0x1000", 1, "Input/output error")
	w.wantIn("ls -l mnt/cut >&2; cat mnt/cut/info", "error\tthe file is cut off")
	w.wantIn("cat "+m.log, "cut off")
}

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withApp()
	w.Run(`objcopy --redefine-sym work=$'a\tb\n\e[31m/%' --redefine-sym note=.. --redefine-sym probe=$(printf 'x%.0s' {1..400}) src/app`)
	w.mount()
	w.want("cd mnt/app/functions; ls -A | grep -E '^(a%|%)'; cat -- * >/dev/null", "%2E%2E\na%09b%0A%1B[31m%2F%25")
	w.want("cat mnt/app/lookup/a%09b%0A%1B[31m%2F%25+0", `a\x09b\x0a\x1b[31m/%`+"\t/src/app.c:5")
	w.want("awk -F'\t' 'NF != 4' mnt/app/symbols; ls mnt/app/functions | awk '/^xxx/ { print length <= 255 }'", "1")
}

func TestSizeRule(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i := range uint64(1000) {
		file, _ := testbin.Sample(i)
		w.Write(fmt.Sprintf("src/many/%d", i), file)
	}
	tools := map[string]string{
		"cp": "cp -r mnt/cp out", "tar": "tar -C mnt -c tar | tar -C out -x", "rsync": "rsync -r mnt/rsync out",
		"cat": "mkdir out/cat; cat mnt/cat/app.gsym >out/cat/app.gsym",
	}
	for name := range tools {
		w.Run(fmt.Sprintf("mkdir src/%s; gcc -g -O2 -Dscan=%[1]s app.c lib.c -o src/%[1]s/app", name))
	}
	m := w.mount()
	w.want("ls -l --color=always mnt/many | wc -l; ls -l mnt/many/1 mnt/many/2.gsym >/dev/null; find mnt/many -maxdepth 1 -size +0 | wc -l; test -s mnt/many/3.gsym", "2001\n1000")
	m.wantStat("conversions", 0)

	w.Run("mkdir out")
	for name, copying := range tools {
		w.Run(fmt.Sprintf("ls -l mnt/%s; %s; gsymfs convert src/%[1]s/app -o - | cmp - out/%[1]s/app.gsym; chmod -R u+w out", name, copying))
	}
	w.want("gsymfs lookup mnt/many/4.gsym 401000", w.Run("gsymfs lookup src/many/4 401000"))
	w.want("stat -c %s mnt/many/5.gsym", w.Run("gsymfs convert src/many/5 -o - | wc -c"))

	// sendfile trusts the size that the kernel has, without asking for it.
	from, err := syscall.Open(w.Join("mnt/many/6.gsym"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	to, createErr := os.Create(w.Join("sent"))
	if err = errors.Join(err, createErr); err == nil {
		_, err = syscall.Sendfile(int(to.Fd()), from, nil, 1<<20)
	}
	if err = errors.Join(err, syscall.Close(from), to.Close()); err != nil {
		t.Fatal(err)
	}
	w.Run("gsymfs convert src/many/6 -o - | cmp - sent")
}

func TestConversionsAreSharedAndKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	m := w.mount("--verbose")
	w.want("seq 20 | xargs -P20 -I{} cat mnt/app/lookup/"+a+" | sort | uniq -c | wc -l; ls -lR src | wc -l", "3\n3")
	m.wantStat("conversions", 1)
	m.stop(syscall.SIGINT)
	w.want("grep -c converted "+m.log+"; ls -A mnt", "1")
	if status := m.ProcessState.ExitCode(); status != 0 {
		t.Errorf("the server exited with %d", status)
	}

	m = w.mount()
	w.want("cp src/app src/copy; cat mnt/copy/lookup/"+a+" "+m.log, appFrames)
	m.wantStat("conversions", 0)
	m.wantStat("cache_hits", 1)
}

func TestBuildIDs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.withApp()
	id := w.Run("readelf -n src/app | awk '/Build ID/ { print $3 }'")
	w.Env = append(w.Env, "id="+id, "split="+id[:2]+"/"+id[2:])
	w.Run("mv src/app .; strip app -o src/stripped; objcopy --only-keep-debug app src/unlinked")
	m := w.mount()
	w.want("cd mnt/.build-id; ls * | sed s/${id:2}/ID/; readlink $id $split $split.debug.gsym $split.debug", "ID\nID.debug\nID.debug.gsym\n"+
		"../unlinked\n../../unlinked\n../../unlinked.gsym\n"+w.Join("src/unlinked"))
	m.wantStat("conversions", 0)
	w.want("cat mnt/.build-id/${id^^}/lookup/"+a, appFrames)

	// Now the stripped copy finds the debug file, and is also loadable.
	w.Run("mkdir -p src/.build-id/${id:0:2}; mv src/unlinked src/.build-id/$split.debug")
	settle()
	w.want("readlink mnt/.build-id/$id", "../stripped")
	w.Run("rm src/stripped")
	settle()
	w.want("cat mnt/.build-id/$split/lookup/"+a+"; find mnt/.build-id -type f", appFrames)
	w.wantFailure("ls mnt/.build-id/00112233", 2, "No such file")
}
