package convert_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func sniff(t *testing.T, path string) []string {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	arches, err := object.Sniff(f)
	if err != nil {
		t.Fatal(err)
	}
	return arches
}

func TestAnyBinaryMayBeCompressed(t *testing.T) {
	testbin.Each(t, map[string]string{
		"elf":        "gcc -g -O2 app.c lib.c -o plain",
		"debug-only": "gcc -g -O2 app.c lib.c -o app; objcopy --only-keep-debug app plain",
		"pe":         testbin.PE()["x86_64"] + "; mv app.exe plain",
		"fat":        testbin.MachO + "; llvm-lipo -create */app.dSYM/Contents/Resources/DWARF/app -output plain",
	}, func(t *testing.T, d *testbin.Dir) {
		arches := sniff(t, d.Join("plain"))
		for _, packer := range []string{"xz", "gzip", "zstd", "zstd --long=30", "pzstd", "lz4", "lz4 -l"} {
			d.Run("cat plain | " + packer + " -c >packed")
			if got := sniff(t, d.Join("packed")); len(got) == 0 || !slices.Equal(got, arches) {
				t.Fatalf("%s: it has the architectures %q, want %q", packer, got, arches)
			}
			want, plainErr := tryConvert(t, d, "plain", convert.Options{Arch: arches[0]})
			got, err := tryConvert(t, d, "packed", convert.Options{Arch: arches[0]})
			if err := errors.Join(plainErr, err); err != nil || !bytes.Equal(got.bytes, want.bytes) {
				t.Errorf("%s: it converts to other bytes, or fails: %v", packer, err)
			}
		}
	})
}

func TestCompressedDebugFiles(t *testing.T) {
	const split = byID + "gcc -g -O2 -Wl,--build-id app.c lib.c -o plain; objcopy --only-keep-debug plain x\n"
	testbin.Each(t, map[string]string{
		"build-id":      split + "strip plain -o app; zstd -q x -o $(by_id plain)",
		"linked-before": split + "objcopy -S --add-gnu-debuglink=x plain app; xz x; mv x.xz x",
		"linked-after":  split + "gzip x; objcopy -S --add-gnu-debuglink=x.gz plain app",
	}, func(t *testing.T, d *testbin.Dir) {
		wantTwins(t, convertCleanly(t, d, "plain"), convertCleanly(t, d, "app"))
	})
}

func TestOtherCompressedFilesAreNoBinaries(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`gcc app.c lib.c -o app; cp app MZ; tar cf tar app; tar cf tar-like-pe MZ; : >empty
		(head -c 16 app; printf '\4'; tail -c +18 app) >core; printf '\xcf\xfa\xed\xfe\7\0\0\1\3\0\0\0\4\0\0\0' >macho-core
		gzip -n app tar tar-like-pe empty core macho-core; head -c 3 app.gz >cut.gz; head -c -20 app.gz >half.gz`)
	for _, name := range []string{"tar", "tar-like-pe", "empty", "core", "macho-core", "cut"} {
		_, err := tryConvert(t, d, name+".gz", convert.Options{})
		if arches := sniff(t, d.Join(name+".gz")); arches != nil || !errors.Is(err, object.ErrNotBinary) {
			t.Errorf("%s has the architectures %q, and gave %v", name, arches, err)
		}
	}
	if _, err := tryConvert(t, d, "half.gz", convert.Options{}); err == nil || !strings.Contains(err.Error(), "damaged or cut off") {
		t.Errorf("a binary that is cut off gave %v", err)
	}
}
