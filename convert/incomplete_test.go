package convert_test

import (
	"bytes"
	"debug/elf"
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestMissingOrShortSectionIsNamed(t *testing.T) {
	for build, sections := range map[string][]string{
		"gcc -gdwarf-5":                   {"str", "line_str", "rnglists", "line"},
		"gcc -gdwarf-4":                   {"str", "ranges", "line"},
		"gcc -gdwarf-4 -gsplit-dwarf":     {"str", "addr", "ranges"},
		"clang -gdwarf-5":                 {"str", "line_str", "str_offsets", "addr", "rnglists"},
		"clang -gdwarf-5 -gsplit-dwarf":   {"str", "line_str", "str_offsets", "addr", "rnglists"},
		"clang -gdwarf-5 -g1 -fno-inline": {"str", "line_str", "str_offsets", "rnglists"},
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			d := testbin.WithSources(t)
			d.Run(build + " -O2 -ffunction-sections app.c lib.c -o plain")
			convertCleanly(t, d, "plain")
			d.Write("short", []byte{1})
			for _, section := range sections {
				name := ".debug_" + section
				d.Run("objcopy -R " + name + " plain absent; objcopy --update-section " + name + "=short plain cut")
				convertWithWarnings(t, d, "absent").wantWarning(name)
				convertWithWarnings(t, d, "cut").wantWarning(name)
			}
		})
	}
}

func TestZerosInDebugInfo(t *testing.T) {
	testbin.Each(t, map[string]string{
		"little-endian": "clang --target=x86_64-linux -gdwarf-5 -O2 -c app.c lib.c",
		"big-endian":    "clang --target=powerpc-linux -gdwarf-4 -O2 -c app.c lib.c",
	}, func(t *testing.T, d *testbin.Dir) {
		d.Run("ld.lld -e main app.o lib.o -o plain; llvm-objcopy --dump-section .debug_info=info plain; " +
			"llvm-objcopy --dump-section .debug_info=first app.o")
		plain, info, second := convertCleanly(t, d, "plain"), d.Read("info"), len(d.Read("first"))
		with := func(parts ...[]byte) string {
			d.Write("changed", slices.Concat(parts...))
			d.Run("llvm-objcopy --update-section .debug_info=changed plain app")
			return "app"
		}
		for _, size := range []int{1, 2, 3, 4, 7, 64} {
			padding := make([]byte, size)
			wantTwins(t, plain, convertCleanly(t, d, with(info[:second], padding, info[second:], padding)))
		}
		zeros := make([]byte, len(info))
		convertWithWarnings(t, d, with(zeros)).wantWarning("nothing but zeros")
		convertWithWarnings(t, d, with(zeros[:second], info[second:])).wantWarning("zeros in place of a unit")
		convertWithWarnings(t, d, with(info[:second], zeros[second:])).wantWarning("zeros in place of a unit")
	})
}

func TestDamageReadsTheSameAtAnyJobs(t *testing.T) {
	d := testbin.WithSources(t)
	// .debug_info is large, so that it is still inflating when .debug_abbrev fails.
	d.Run(`gcc -g -O2 app.c lib.c -o app; objcopy --dump-section .debug_info=info app; seq 1000000 >>info
		objcopy --update-section .debug_info=info app; objcopy --compress-debug-sections=zlib app`)
	app := d.Read("app")
	headers, err := elf.NewFile(bytes.NewReader(app))
	if err != nil {
		t.Fatal(err)
	}
	damaged := []string{".debug_abbrev", ".debug_info"}
	for _, name := range damaged {
		s := headers.Section(name)
		app[s.Offset+s.FileSize-1]++ // the checksum
	}
	d.Write("app", app)
	for _, jobs := range []int{1, 2} {
		c, err := tryConvert(t, d, "app", convert.Options{Jobs: jobs})
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range damaged {
			c.wantWarning(name)
		}
	}
}
