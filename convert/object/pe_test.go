package object_test

import (
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func FuzzExports(f *testing.F) {
	d := testbin.WithSources(f)
	for _, script := range testbin.ForWindows(`$CC app.c lib.c
		$LD -dll -noentry -filealign:16 -export:work -export:note -export:sink,DATA -export:far=other.near app.o lib.o -out:app.dll`) {
		d.Run(script)
		f.Add(d.Read("app.dll"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse(data, "")
		if err != nil || file.Format != object.PE {
			return
		}
		defer file.Close()
		symbols, _ := file.Symbols() // damage is expected
		for _, s := range symbols {
			if len(s.Name) == 0 || s.Address+s.Size < s.Address {
				t.Errorf("%+v is no symbol", s)
			}
		}
	})
}
