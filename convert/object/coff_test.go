package object_test

import (
	"math/rand/v2"
	"testing"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestOtherFilesAreNotTakenForCOFF(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	start := make([]byte, object.MagicSize)
	for range 100_000 {
		_, _ = source.Read(start) // it cannot fail
		copy(start, "\x64\x86")   // all that an object file has by way of magic
		if object.StartsAsBinary(start) {
			t.Fatalf("%x passes", start)
		}
	}
	if object.StartsAsBinary(testbin.Cabinet("a.pdb", nil)[:object.MagicSize]) {
		t.Error("a cabinet passes")
	}
}

func FuzzCOFF(f *testing.F) {
	d := testbin.WithSources(f)
	for _, script := range testbin.ForWindows("$CC -gline-tables-only -gcodeview -gno-codeview-command-line -ffunction-sections app.c") {
		d.Run(script)
		f.Add(d.Read("app.o"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse(data, "")
		if err != nil || file.Format != object.COFF {
			return
		}
		defer file.Close()
		if _, err := file.Symbols(); err != nil {
			t.Error(err)
		}
		subsections, _ := file.Section(object.CodeViewSymbols).Bytes() // damage is expected
		builder := gsym.NewBuilder()
		module := &codeview.Module{
			Subsections: subsections,
			Sections:    codeview.Sections{{End: 1 << 20}},
			Inlinee:     func(uint32) gsym.StringID { return 0 },
		}
		_ = codeview.NewDecoder(builder).Decode(module, func(fn *codeview.Function) {
			if _, err := builder.Encode(&fn.Function); err != nil {
				t.Error(err)
			}
		})
	})
}
