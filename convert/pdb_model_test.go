package convert_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func convertPDB(t *testing.T, model *testbin.PDB) *converted {
	t.Helper()
	d := testbin.NewDir(t)
	d.Write("app.pdb", testbin.MSF(model.Streams()))
	return convertWithWarnings(t, d, "app.pdb")
}

func TestWhatOnlyMSVCWrites(t *testing.T) {
	const constructor = "ns::Box<ns::Item>::Box<ns::Item>"
	c := convertPDB(t, testbin.SamplePDB())
	for offset, want := range map[uint64]string{
		0x00:  "hot@a.c:10", // the last row at an address
		0x05:  constructor + "@b.h:100 hot@a.c:10",
		0x06:  "hot@a.c:10",
		0x12:  constructor + "@b.h:101 hot@a.c:10", // a step counts from the start of the run before
		0x15:  "very::long::foreign@b.h:300 " + constructor + "@b.h:101 hot@a.c:10",
		0x16:  constructor + "@b.h:101 hot@a.c:11", // the call's line changes within the site
		0x30:  "Plain::~Plain hot@a.c:11",          // its file is bad
		0x38:  "hot",
		0x40:  "written@a.c:30", // folded with one that has no table
		0x60:  "either",         // folded, and the table may be that of either
		0x68:  "",
		0x100: "hot@a.c:15", // separated
		0x104: constructor + "@b.h:101 hot@a.c:15",
		0x210: "assembly@a.c:51",
		0x30f: "?only@Public@@QEAAXXZ",
		0x310: "", // another object file's code
	} {
		c.want(testbin.PDBCode+offset, want)
	}
	if c.warnings != "" {
		t.Error(c.warnings)
	}
}

func TestReorderedCodeKeepsItsFrames(t *testing.T) {
	const size = 0x400
	model := testbin.SamplePDB()
	plain := convertPDB(t, model)
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		blockSize := 2 << rng.IntN(6)
		want := map[uint64]string{}
		model.OMAP = nil
		for from, to := range rng.Perm(size / blockSize) {
			from, to = testbin.PDBCode+from*blockSize, testbin.PDBCode+to*blockSize
			if rng.IntN(8) == 0 {
				to = 0 // deleted
			}
			model.OMAP = append(model.OMAP, uint32(from), uint32(to))
			for i := 0; to != 0 && i < blockSize; i++ {
				want[uint64(to+i)] = plain.brief(uint64(from + i))
			}
		}
		c := convertPDB(t, model)
		for address := uint64(testbin.PDBCode); address < testbin.PDBCode+size; address++ {
			c.want(address, want[address])
		}
	}
}

// A siteWriter makes up inline sites, and notes the frames that each byte of their function then has.
type siteWriter struct {
	*rand.Rand
	frames []string
	ids    [][]byte
	starts []any
}

// sitesIn returns the records of sites that take some of a caller's bytes.
func (w *siteWriter) sitesIn(code []int, depth int) (records []byte) {
	const lfFuncID, changeOffset, changeLength, changeFile, changeLine, lengthAndOffset = 0x1601, 3, 4, 5, 6, 12
	shares := make([][]int, 3)
	for owner := 0; len(code) > 0; owner = w.IntN(len(shares)) {
		n := min(len(code), 1+w.IntN(40))
		shares[owner] = append(shares[owner], code[:n]...)
		code = code[n:]
	}
	for _, own := range shares[1:] {
		if len(own) == 0 || depth == 4 {
			continue
		}
		id, line, offset := 0x1000+len(w.ids), 100_000, 0
		name := fmt.Sprint("f", id)
		w.ids = append(w.ids, testbin.Record(lfFuncID, 0, 0, name))
		w.starts = append(w.starts, id, testbin.FileA, line)
		var annotations []int
		for rest := own; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n] == rest[0]+n && w.IntN(8) > 0 {
				n++
			}
			file, step := w.IntN(2), w.IntN(1<<w.IntN(16))
			sign := min(w.IntN(2), line/(step+1))
			line += step * (1 - 2*sign)
			annotations = append(annotations, changeFile, file*testbin.FileB, changeLine, step<<1|sign)
			if w.IntN(2) == 0 { // as MSVC does, or else as clang does
				annotations = append(annotations, lengthAndOffset, n, rest[0]-offset)
				offset = rest[0]
			} else {
				annotations = append(annotations, changeOffset, rest[0]-offset, changeLength, n)
				offset = rest[0] + n
			}
			for _, at := range rest[:n] {
				w.frames[at] = fmt.Sprintf("%s@%s:%d %s", name, []string{"a.c", "b.h"}[file], line, w.frames[at])
			}
			rest = rest[n:]
		}
		records = append(records, testbin.InlineSite(id, annotations, w.sitesIn(own, depth+1))...)
	}
	return records
}

func TestAnyTreeOfInlineSites(t *testing.T) {
	const size, rowSize = 600, 25
	for seed := range uint64(30) {
		w := siteWriter{Rand: rand.New(rand.NewPCG(seed, 0)), starts: []any{0}}
		var code []int
		var rows []uint32
		for at := range size {
			code = append(code, at)
			rows = append(rows, uint32(at), uint32(1+at/rowSize%3))
			w.frames = append(w.frames, fmt.Sprint("outer@a.c:", 1+at/rowSize%3))
		}
		procedure := testbin.Procedure("outer", 0, size, w.sitesIn(code, 0))
		c := convertPDB(t, &testbin.PDB{IDs: w.ids, Modules: []testbin.PDBModule{{
			Symbols:     [][]byte{procedure},
			Subsections: [][]byte{testbin.LineTable(0, size, rows...), testbin.Subsection(0xf6, w.starts...)},
		}}})
		for at, want := range w.frames {
			c.want(uint64(testbin.PDBCode+at), want)
		}
	}
}

func TestDamageCostsOneModule(t *testing.T) {
	model := testbin.SamplePDB()
	model.Modules[0].Symbols = append(model.Modules[0].Symbols, testbin.Pack(uint16(100), uint16(0)))
	model.Modules[1].Symbols = [][]byte{testbin.Procedure("other", 0x400, 8, testbin.InlineSite(0x2000, []int{12, 4, 4}))}
	c := convertPDB(t, model)
	c.wantWarning(`the CodeView of C:\main.obj is ignored: its symbols: at offset`)
	c.wantWarning("some inlined functions have no name")
	c.want(testbin.PDBCode, "?hot@@YAXXZ")
	c.want(testbin.PDBCode+0x404, "?? other")
}

func TestPDBsThatAreRefusedByName(t *testing.T) {
	streams := testbin.SamplePDB().Streams()
	d := testbin.NewDir(t)
	for want, data := range map[string][]byte{
		"FASTLINK":   testbin.MSF((&testbin.PDB{Features: "MINI"}).Streams()),
		".NET":       []byte("BSJB\x01\x00\x01\x00\x00\x00\x00\x00\x0c\x00\x00\x00PDB v1.0"),
		"only types": testbin.MSF(streams[:3]),
		"version 2":  []byte("Microsoft C/C++ program database 2.00\r\n\x1aJG"),
	} {
		d.Write("app.pdb", data)
		_, err := tryConvert(t, d, "app.pdb", convert.Options{})
		if !errors.Is(err, object.ErrNotBinary) || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %v lacks %q", err, want)
		}
	}
}
