// Package stddwarf hands a file's DWARF to the standard library's reader, for the
// few questions that a conversion does not answer.
package stddwarf

import (
	"cmp"
	"debug/dwarf"

	"github.com/gsymfs/gsymfs/convert/object"
)

// Load returns a view of the file's sections, decompressed and relocated.
func Load(f *object.File) (*dwarf.Data, error) {
	var failure error
	section := func(name string) []byte {
		data, err := f.Section(".debug_" + name).Bytes()
		failure = cmp.Or(failure, err)
		return data
	}
	data, err := dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), section("str"))
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		if err == nil {
			err = data.AddSection(".debug_"+name, section(name))
		}
	}
	return data, cmp.Or(failure, err)
}
