package convert

import (
	"cmp"
	"math"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
)

// fromCodeViewSections converts the one module that an object file is, unless its DWARF has.
func fromCodeViewSections(c *conversion, known *collected) error {
	file := c.files.binary
	if file.HasDWARF() || !file.Has(object.CodeViewSymbols) {
		return nil
	}
	subsections, err := file.Section(object.CodeViewSymbols).Bytes()
	records, typesErr := file.Section(object.CodeViewTypes).Bytes()
	if err := cmp.Or(err, typesErr); err != nil {
		return c.warnings.tolerate(err)
	}
	types := codeview.NewTypes(records)
	module := &codeview.Module{
		Subsections: subsections,
		Sections:    codeview.Sections{{End: math.MaxUint32}},
		Inlinee: func(id uint32) gsym.StringID {
			return c.builder.String(types.FunctionName(id, func() *codeview.Types { return types }))
		},
	}
	result := moduleResult{name: "the object file"}
	result.err = codeview.NewDecoder(c.builder).Decode(module, func(fn *codeview.Function) { result.add(c, 0, fn) })
	addModules(c, []moduleResult{result}, known)
	return nil
}
