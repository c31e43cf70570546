package pdb_test

import (
	"slices"
	"testing"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/convert/internal/pdb"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// FuzzPDB covers package codeview too. Its seeds are in MSFZ, which has no padding to waste changes on.
func FuzzPDB(f *testing.F) {
	model := testbin.SamplePDB()
	f.Add(testbin.MSFZ(model.Streams(), testbin.Uncompressed))
	model.OMAP = []uint32{0x1000, 0x2000, 0x1014, 0x1000, 0x1018, 0, 0x1030, 0x3000}
	f.Add(testbin.MSFZ(model.Streams(), testbin.Uncompressed))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := pdb.Open(data)
		if err != nil {
			return
		}
		publics, _ := file.Publics() // damage is expected
		if slices.ContainsFunc(publics, func(p pdb.Public) bool { return p.Empty() }) {
			t.Errorf("one of %v is empty", publics)
		}
		builder := gsym.NewBuilder()
		modules, err := file.Modules(builder, 0x400000)
		if err != nil {
			return
		}
		decoder := modules.NewDecoder()
		for i := range modules.Len() {
			_ = decoder.Decode(i, func(fn *codeview.Function) {
				if _, err := builder.Encode(&fn.Function); err != nil || fn.Rows[0].Address != fn.Start {
					t.Errorf("%+v cannot be encoded: %v", fn, err)
				}
			})
		}
	})
}
