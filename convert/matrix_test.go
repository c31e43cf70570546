package convert_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestCompilersAndLinkers(t *testing.T) {
	testbin.Each(t, testbin.CompilersAndLinkers(), func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app")
		wantLLVM(t, d, "app", c)
	})
}

// Each layout turns a copy of plain into app, or builds app with $CC.
var layouts = map[string]string{
	"zlib":      "objcopy --compress-debug-sections=zlib plain app",
	"zdebug":    "objcopy --compress-debug-sections=zlib-gnu plain app",
	"zstd":      "llvm-objcopy --compress-debug-sections=zstd plain app",
	"debuglink": "objcopy --only-keep-debug plain app.dbg; objcopy -S --add-gnu-debuglink=app.dbg plain app",
	"debuglink-without-id": `objcopy -R .note.gnu.build-id plain app; mkdir .debug; objcopy --only-keep-debug app .debug/app
		objcopy -S --add-gnu-debuglink=.debug/app app`,
	"debuglink-under-root": "mkdir -p debug$PWD; objcopy --only-keep-debug plain debug$PWD/x; " +
		"objcopy -S --add-gnu-debuglink=debug$PWD/x plain app",
	"build-id":       "strip plain -o app; objcopy --only-keep-debug plain $(by_id plain)",
	"eu-strip":       "eu-strip plain -o app -f app.debug",
	"dwo":            "$CC -gsplit-dwarf -c app.cc lib.c; $CC app.o lib.o -lstdc++ -o app",
	"dwo-compressed": "$CC -gsplit-dwarf -gz -c app.cc lib.c; $CC app.o lib.o -lstdc++ -o app",
	"dwo-moved": `mkdir obj; $CC -gsplit-dwarf -c app.cc -o obj/app.o; $CC -gsplit-dwarf -c lib.c -o obj/lib.o
		mkdir moved; $CC obj/*.o -lstdc++ -o moved/app; mv obj moved; mv moved/obj/lib.dwo moved; ln -s moved/app app`,
	"dwp": "$CC -gsplit-dwarf -c app.cc lib.c; $CC app.o lib.o -lstdc++ -o app; $DWP *.dwo -o app.dwp; rm *.dwo",
	"dwp-stripped": `$CC -gsplit-dwarf -c app.cc lib.c; $CC app.o lib.o -lstdc++ -o app; $DWP *.dwo -o app.dwp; rm *.dwo
		objcopy --only-keep-debug --compress-debug-sections app $(by_id app); strip app`,
	"type-units":     "$CC -fdebug-types-section app.cc lib.c -lstdc++ -o app",
	"type-units-dwo": "$CC -fdebug-types-section -gsplit-dwarf -c app.cc lib.c; $CC app.o lib.o -lstdc++ -o app",
}

// dwz cannot read what clang writes for DWARF 5, and llvm-dwp not GCC's type units.
var gccLayouts = map[string]string{
	"dwz":          "cp plain app; cp plain twin; dwz -m common app twin",
	"dwz-alone":    "dwz plain -o app",
	"dwz-version5": "cp plain app; cp plain twin; dwz -5 -m common app twin",
	"distribution": `cp plain full; cp plain twin; mkdir -p debug/.dwz/x86_64
		dwz -m debug/.dwz/x86_64/pkg.debug -M /usr/lib/debug/.dwz/x86_64/pkg.debug full twin
		objcopy --compress-debug-sections debug/.dwz/x86_64/pkg.debug
		objcopy --only-keep-debug --compress-debug-sections full $(by_id full); strip full -o app`,
	"dwz-by-id": "cp plain app; cp plain twin; dwz -m common -M /nowhere/common.debug app twin; mv common $(by_id common)",
}

const byID = `by_id() {
	id=$(llvm-readelf -n $1 | awk '/Build ID/ { print $3 }')
		mkdir -p debug/.build-id/${id:0:2}; echo debug/.build-id/${id:0:2}/${id:2}.debug
}
`

func TestLayoutsMatchTheirPlainTwins(t *testing.T) {
	scripts := map[string]string{}
	for _, cc := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"} {
		all, packer := maps.Clone(layouts), "llvm-dwp"
		if strings.HasPrefix(cc, "gcc") {
			maps.Copy(all, gccLayouts)
			packer = "dwp"
		} else {
			all["type-units-dwp"] = all["type-units-dwo"] + "; $DWP *.dwo -o app.dwp; rm *.dwo"
			all["dwo-in-object"] = "$CC -gsplit-dwarf=single -c app.cc lib.c; $CC app.o lib.o -lstdc++ -o app"
		}
		for name, script := range all {
			// GNU dwp knows only DWARF 4, and llvm-dwp never ends on GCC's DWARF 5.
			if cc == "gcc -gdwarf-5" && strings.HasPrefix(name, "dwp") {
				continue
			}
			scripts[cc+" "+name] = byID + "DWP=" + packer + " CC='" + cc + " -O2 -ffunction-sections -Wl,--build-id'; " +
				"$CC app.cc lib.c -lstdc++ -o plain\n" + script
		}
	}
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) {
		wantTwins(t, convertCleanly(t, d, "plain"), convertCleanly(t, d, "app"))
	})
}

func TestArchitectures(t *testing.T) {
	testbin.Each(t, testbin.Architectures(), func(t *testing.T, d *testbin.Dir) {
		linked := convertCleanly(t, d, "app")
		wantLLVM(t, d, "app", linked)
		for _, name := range []string{"app.ko", "app.ko.xz", "app.ko.zst", "app.ko.gz"} {
			module := convertCleanly(t, d, name)
			for _, fn := range d.Functions("app") {
				from, to := linked.startOf(fn.Name), module.startOf(fn.Name)
				for offset := range fn.Size {
					if want, got := linked.frames(from+offset), module.frames(to+offset); !slices.Equal(want, got) {
						t.Fatalf("%s, at %s+%#x: got %v, want %v", name, fn.Name, offset, got, want)
					}
				}
			}
		}
	})
}

func TestRelocatableLayout(t *testing.T) {
	d := testbin.NewDir(t)
	d.Run(`printf '.section .init.text,"ax"\nsetup: .fill 3\n.text\n.balign 16\nfirst: .fill 5\n.section .exit.text,"ax"\nleave: .fill 2\n' | as -o app.ko`)
	c := convertCleanly(t, d, "app.ko")
	for address, name := range map[uint64]string{0: "first", 4: "first", 5: "setup", 7: "setup", 8: "leave", 10: ""} {
		c.want(address, name)
	}
}

func TestMachO(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(testbin.MachO)
	d.Run(`bundle=Tool.app.dSYM/Contents/Resources/DWARF; mkdir -p $bundle Tool.app/Contents/MacOS
		llvm-lipo -create */app.dSYM/Contents/Resources/DWARF/app -output $bundle/fat
		llvm-lipo -create arm64/app x86_64/app -output Tool.app/Contents/MacOS/fat; llvm-strip Tool.app/Contents/MacOS/fat
		ld64.lld -arch arm64 -platform_version macos 13 13 -S -x -exported_symbol _main -exported_symbol _probe arm64/*.o -o unnamed`)
	const fat = "Tool.app/Contents/MacOS/fat"
	for _, arch := range []string{"arm64", "x86_64"} {
		thin := convertCleanly(t, d, arch+"/app")
		wantLLVM(t, d, arch+"/app", thin)
		slice, err := tryConvert(t, d, fat, convert.Options{Arch: arch})
		if err != nil {
			t.Fatal(err)
		}
		wantTwins(t, thin, slice)
	}
	if _, err := tryConvert(t, d, fat, convert.Options{}); err == nil || !strings.Contains(err.Error(), "arm64") {
		t.Errorf("a fat file without an architecture gave %v", err)
	}
	// Symbols have no size, yet a function without one must not go to its neighbour.
	whole, unnamed := convertCleanly(t, d, "arm64/app"), convertCleanly(t, d, "unnamed")
	unnamed.want(unnamed.startOf("probe")+whole.startOf("note")-whole.startOf("probe"), "")
	unnamed.want(unnamed.startOf("main")+4, "main")
}

func TestPE(t *testing.T) {
	testbin.Each(t, testbin.PE(), func(t *testing.T, d *testbin.Dir) {
		c := convertCleanly(t, d, "app.exe")
		wantLLVM(t, d, "app.exe", c)
		wantTwins(t, c, convertCleanly(t, d, "stripped.exe"))
		if c.startOf("work") == 0 || len(c.found.ID) != 16 {
			t.Errorf("the ID is %v", c.found.ID)
		}
	})
}

func TestGoWithoutDWARF(t *testing.T) {
	scripts := map[string]string{}
	for name, build := range map[string]string{
		"plain": "go build", "pie": "go build -buildmode=pie", "386": "GOARCH=386 go build", "s390x": "GOARCH=s390x go build",
		"windows": "GOOS=windows go build", "darwin": "GOOS=darwin GOARCH=arm64 go build",
		"cgo":         `echo 'package main; import "C"' >c.go; CGO_ENABLED=1 go build`,
		"cgo-pie-lld": `echo 'package main; import "C"' >c.go; CGO_ENABLED=1 CGO_LDFLAGS=-fuse-ld=lld go build -buildmode=pie`,
	} {
		// Stripping with the linker would move the code, so llvm-strip does it.
		scripts[name] = "mkdir go; cp app.go.txt go/main.go; cd go; " + build + " -o ../plain *.go; cd ..\n" +
			map[bool]string{false: "llvm-strip plain -o app", true: "sed 's/__zdebug_info/__zdebug_none/' plain >app"}[name == "darwin"]
	}
	testbin.Each(t, scripts, wantGoTwins)
}

// isSameGoFrame allows for what the tables leave out of a name: its ABI, and before Go 1.21 its type arguments.
func isSameGoFrame(fromDWARF, fromTable frame) bool {
	fromDWARF.Name = strings.TrimSuffix(fromDWARF.Name, ".abi0")
	if generic, elided := strings.CutSuffix(fromTable.Name, "...]"); elided && strings.HasPrefix(fromDWARF.Name, generic) {
		fromDWARF.Name = fromTable.Name
	}
	return fromDWARF == fromTable
}

// wantGoTwins compares what app's tables say with the DWARF of plain.
func wantGoTwins(t *testing.T, d *testbin.Dir) {
	plain, stripped := convertCleanly(t, d, "plain"), convertCleanly(t, d, "app")
	same, total := 0, 0
	for i, address := range plain.code() {
		want := plain.frames(address)
		if i%7 != 0 || !strings.HasSuffix(want[0].File, ".go") {
			continue
		}
		got := stripped.frames(address)
		total++
		if slices.EqualFunc(want, got, isSameGoFrame) {
			same++
		} else if strings.HasPrefix(want[len(want)-1].Name, "main.") {
			t.Errorf("at %#x: got %v, want %v", address, got, want)
		}
	}
	if same*100 < total*99 || total < 10_000 {
		t.Errorf("%d of %d addresses agree", same, total)
	}
}
