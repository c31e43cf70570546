package convert_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestExportsWithoutSections(t *testing.T) {
	const library = `$CC -g -O2 -fPIC -c app.c; $CC -g -O2 -fPIC -fvisibility=hidden -c lib.c
		$LD -shared --build-id app.o lib.o -o plain; llvm-objcopy --strip-sections plain app`
	scripts := map[string]string{
		"one-segment": "CC=gcc LD='ld -z noseparate-code'\n" + library,
		"gold":        "CC=gcc LD=ld.gold\n" + library,
		"mips":        "CC='clang --target=mips-linux' LD=ld.lld\n" + library,
		"descriptors": "CC='clang --target=powerpc64-linux -mabi=elfv1' LD=powerpc64-linux-gnu-ld\n" + library,
	}
	for _, style := range []string{"gnu", "sysv"} {
		for _, target := range []string{"x86_64", "i386", "aarch64_be", "thumbv7a"} {
			scripts[target+"-"+style] = "CC='clang --target=" + target + "-linux' LD='ld.lld --hash-style=" + style + "'\n" + library
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
		if c.found.ID == "" || c.found.ID != plain.found.ID {
			t.Errorf("the ID is %v, want %v", c.found.ID, plain.found.ID)
		}
		for _, address := range slices.Concat(plain.code(), c.code()) {
			var want string
			if frames := plain.frames(address); frames != nil {
				want = frames[len(frames)-1].Name
			}
			if want != "work" && want != "main" {
				want = ""
			}
			c.want(address, want)
		}
	})
}

func TestLabelsEndWithoutSections(t *testing.T) {
	// Only an unwind table shows where the function after the label starts, and nothing shows where _init ends.
	const source = `echo 'void label(void), outside(void); static void hidden(void) { outside(); }
		void tap(void) { label(); hidden(); }' >f.c
		printf '.text\n.globl label\nlabel: nop\n.section .init,"ax"\n.globl _init\n.type _init, %%function\n_init: nop\n' >label.s
		sed -i 's/static void hidden/__attribute__((visibility("hidden"))) void hidden/' f.c
		build() { clang --target=$1 -fPIC -funwind-tables -c f.c label.s; $2 -shared --eh-frame-hdr label.o f.o -o plain
			llvm-objcopy --strip-sections plain app; }
		`
	testbin.Each(t, map[string]string{
		"eh_frame": source + "build x86_64-linux ld",
		"exidx":    source + "build armv7a-linux-gnueabi 'ld.lld --no-merge-exidx-entries'",
	}, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
		c.want(plain.startOf("label"), "label")
		c.want(plain.startOf("hidden"), "")
		c.want(hex(t, d.Run(`llvm-objdump -h plain | awk '$2 == ".plt" { print $4 }'`)), "")
	})
}

func TestUnwindTablesWithoutSections(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run("gcc -O2 app.c lib.c -o plain; llvm-objcopy --strip-sections plain app")
	loaded := func(name, section string) object.Block {
		file, err := object.Parse(d.Read(name), "")
		if err != nil {
			t.Fatal(err)
		}
		return file.Loaded(section)
	}
	for _, section := range []string{".eh_frame", ".eh_frame_hdr"} {
		got, want := loaded("app", section), loaded("plain", section)
		if len(want.Data) == 0 || got.Address != want.Address || !bytes.HasPrefix(got.Data, want.Data) {
			t.Errorf("%s is at %#x, want %#x and the same bytes", section, got.Address, want.Address)
		}
	}
}

func TestDebugFileOfABinaryWithoutSections(t *testing.T) {
	const split = ` -g -O2 -ffunction-sections -Wl,--build-id,--gc-sections app.c lib.c -o plain
		llvm-objcopy --only-keep-debug plain $(by_id plain); llvm-objcopy --strip-sections plain app`
	testbin.Each(t, map[string]string{
		"bfd":         byID + "gcc" + split,
		"one-segment": byID + "gcc -fuse-ld=gold" + split,
		"lld":         byID + "clang -fuse-ld=lld -no-pie" + split,
	}, func(t *testing.T, d *testbin.Dir) {
		plain, c := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
		wantTwins(t, c, plain)
		wantFunctionsOf(t, plain, c, "main", "work", "scan", "_start")
	})
}

func TestDebugFileOutsideTheSegmentsIsIgnored(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(byID + `build() { gcc -g -rdynamic -Wl,--build-id=0x12345678 app.c lib.c "$@"; }
		build -O2 -o plain; llvm-objcopy --strip-sections plain app; build -O0 -funroll-loops -fstack-protector-all -o $(by_id plain)`)
	c := convertWithWarnings(t, d, "app")
	c.wantWarning("laid out differently")
	c.want(c.startOf("work"), "work")
}
