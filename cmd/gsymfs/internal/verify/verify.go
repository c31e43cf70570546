// Package verify checks a GSYM against the DWARF that it was made from.
//
// It reads the DWARF with the standard library's debug/dwarf and applies the
// rules by plain means of its own, so that it shares with the converter only
// the reading of the container. It is slow, and meant to be obviously right.
package verify

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Report is the outcome of a comparison.
type Report struct {
	Functions, Addresses int // compared
	Differences          int
	Examples             []string // the first differences
}

const mostExamples = 10

type frame struct {
	name, file string
	line       int
}

type verifier struct {
	Report
	gsym           *gsym.Reader
	code, overlays span.Set
	modeBit        uint64
	symbols        map[uint64][]string
	names          namer
	relocatable    bool
	buf            []gsym.Frame
}

// Run compares a GSYM with the DWARF of a binary's inputs.
func Run(inputs []locate.Input, arch string, r *gsym.Reader) (report Report, err error) {
	var files []*object.File
	for _, in := range inputs {
		switch in.Role {
		case locate.Supplement:
			return report, errors.New("debug/dwarf, which is the oracle, cannot read DWARF that dwz has moved to another file")
		case locate.Split:
			return report, errSplit
		case locate.Binary, locate.Debug:
		}
		f, err := object.Open(in.File, arch)
		if err != nil {
			return report, err
		}
		defer f.Close()
		files = append(files, f)
	}
	err = mmap.Guard(func() error {
		report, err = compare(files, r)
		return err
	})
	return report, err
}

var errSplit = errors.New("debug/dwarf, which is the oracle, cannot read split DWARF")

func compare(files []*object.File, r *gsym.Reader) (Report, error) {
	binary, holder := files[0], files[len(files)-1]
	if id := object.ID(r.Header().UUID); id != binary.ID.InGSYM() {
		return Report{}, fmt.Errorf("the GSYM was made from another binary: its ID is %q, not %q", id, binary.ID)
	}
	if !holder.HasDWARF() {
		return Report{}, errors.New("it has no DWARF to compare with")
	}
	v := &verifier{
		gsym:        r,
		relocatable: binary.Relocatable,
		modeBit:     binary.ModeBit(),
		symbols:     map[uint64][]string{},
	}
	program := object.NewProgram(binary)
	for _, f := range files {
		if err := program.ReadSymbols(f); err != nil {
			return Report{}, err
		}
	}
	for _, s := range program.Symbols {
		if s.Kind != object.Data {
			v.symbols[s.Address] = append(v.symbols[s.Address], string(s.Name))
		}
	}
	v.overlays = program.Overlays()
	v.code = span.NewSet(program.Code())
	data, err := load(holder)
	if err == nil {
		err = v.checkAll(data)
	}
	if err != nil && !errors.Is(err, errSplit) {
		err = fmt.Errorf("debug/dwarf, which is the oracle, cannot read it: %w", err)
	}
	return v.Report, err
}

func load(f *object.File) (*dwarf.Data, error) {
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

func (v *verifier) differ(address uint64, format string, args ...any) {
	v.Differences++
	if len(v.Examples) < mostExamples {
		v.Examples = append(v.Examples, fmt.Sprintf("%#x: ", address)+fmt.Sprintf(format, args...))
	}
}

// checkAll makes two passes: one to learn the scopes and which function has
// which addresses, and one to compare.
func (v *verifier) checkAll(data *dwarf.Data) error {
	v.names = namer{data: data, parents: map[dwarf.Offset]dwarf.Offset{}, known: map[dwarf.Offset]string{}}
	var claims []span.Claim
	err := eachUnit(data, v.modeBit, &v.names, func(u *unit) error {
		for _, part := range v.liveParts(u) {
			claims = append(claims, span.Claim{Range: part, Owner: len(claims)})
		}
		return nil
	})
	if err != nil {
		return err
	}
	won := map[span.Range][]span.Range{}
	for _, claim := range span.Flatten(nil, slices.Clone(claims)) {
		part := claims[claim.Owner].Range
		won[part] = slices.AppendSeq(won[part], v.overlays.Gaps(claim.Range))
	}
	// Where code was folded, any one of the functions with its range may be the answer.
	best := map[span.Range]Report{}
	err = eachUnit(data, v.modeBit, nil, func(u *unit) error {
		for fn, part := range v.liveParts(u) {
			previous, tried := best[part]
			if tried && previous.Differences == 0 && previous.Addresses > 0 {
				continue
			}
			v.Report = Report{}
			for _, piece := range won[part] {
				v.checkPart(u, fn, piece)
			}
			if !tried || v.Addresses > 0 && (previous.Addresses == 0 || v.Differences < previous.Differences) {
				best[part] = v.Report
			}
		}
		return v.names.err
	})
	v.Report = Report{}
	byAddress := func(a, b span.Range) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) }
	for _, part := range slices.SortedFunc(maps.Keys(best), byAddress) {
		v.add(best[part])
	}
	return err
}

func (r *Report) add(more Report) {
	r.Functions += more.Functions
	r.Addresses += more.Addresses
	r.Differences += more.Differences
	r.Examples = append(r.Examples, more.Examples[:min(len(more.Examples), mostExamples-len(r.Examples))]...)
}

func (v *verifier) liveParts(u *unit) iter.Seq2[*call, span.Range] {
	return func(yield func(*call, span.Range) bool) {
		for _, fn := range u.functions {
			for _, part := range fn.ranges {
				if v.isLive(u, fn, part) && !yield(fn, part) {
					return
				}
			}
		}
	}
}

func (v *verifier) isLive(u *unit, fn *call, part span.Range) bool {
	covered, underDead := false, false
	for _, s := range u.sequences {
		if s.Contains(part.Start) {
			covered = covered || v.code.Contains(s.Start)
			underDead = underDead || s.Start == 0
		}
	}
	if part.Start == 0 && !v.relocatable && len(v.symbols) > 0 && v.code.Contains(0) {
		name := v.names.of(fn.offset, u.language)
		last := name[strings.LastIndexByte(name, ':')+1:]
		return v.code.Covers(part) && slices.ContainsFunc(v.symbols[0], func(s string) bool {
			return s == name || strings.HasPrefix(s, name+".") ||
				strings.HasPrefix(s, "_Z") && strings.Contains(s, fmt.Sprint(len(last), last))
		})
	}
	// An assembler's DIE for a weak symbol moves to the code that overrides it.
	return v.code.Covers(part) && (covered || !underDead && !u.isAssembly())
}

// checkPart compares the addresses that a function has won. Where identical
// code was folded, any one of the sequences there may be the function's own.
func (v *verifier) checkPart(u *unit, fn *call, part span.Range) {
	v.Functions++
	if _, err := v.gsym.Find(part.Start); err != nil {
		v.differ(part.Start, "the GSYM lacks the function %s: %v", v.names.of(fn.offset, u.language), err)
		return
	}
	byStart := map[uint64][]*sequence{}
	var latest uint64
	for _, s := range u.sequences {
		if v.code.Contains(s.Start) && !s.Intersect(part).Empty() {
			start := max(s.Start, part.Start)
			// A sequence that starts earlier and also covers this one is a discarded function's.
			if start == part.Start && s.Start > latest {
				latest, byStart[start] = s.Start, nil
			}
			if start != part.Start || s.Start == latest {
				byStart[start] = append(byStart[start], s)
			}
		}
	}
	for _, start := range slices.Sorted(maps.Keys(byStart)) {
		before := v.Report
		for _, s := range byStart[start] {
			v.Report = before
			v.checkRows(u, fn, part, s)
			if v.Differences == before.Differences {
				break
			}
		}
	}
}

func (v *verifier) checkRows(u *unit, fn *call, part span.Range, s *sequence) {
	first, _ := slices.BinarySearchFunc(s.rows, part.Start, func(r row, address uint64) int { return cmp.Compare(r.address, address) })
	for _, row := range s.rows[first:] {
		if row.address >= min(part.End, s.End) {
			break
		}
		v.Addresses++
		want := []frame{{v.names.of(fn.offset, u.language), row.file, row.line}}
		for c := fn.inner(row.address); c != nil; c = c.inner(row.address) {
			want[0].file, want[0].line = u.path(c.file), c.line
			want = slices.Insert(want, 0, frame{cmp.Or(v.names.of(c.offset, u.language), "??"), row.file, row.line})
		}
		location, err := v.gsym.Lookup(row.address, v.buf)
		v.buf = location.Frames
		got := make([]frame, len(location.Frames))
		for i, f := range location.Frames {
			got[i] = frame{v.gsym.String(f.Name), v.gsym.Path(f.File), int(f.Line)}
		}
		if err != nil {
			v.differ(row.address, "%v", err)
			continue
		}
		// After ICF, there may be no sign of whose lines these are.
		if len(v.symbols[part.Start]) > 1 && !fn.declared && got[0].line == 0 {
			want[0].file, want[0].line = got[0].file, 0
		}
		outer := got[len(got)-1].name
		for _, r := range fn.ranges {
			if r.Contains(row.address) && slices.Contains(v.symbols[r.Start], outer) {
				want[len(want)-1].name = outer
			}
		}
		if !slices.EqualFunc(want, got, sameFrame) {
			v.differ(row.address, "the frames differ%s%s", describe("DWARF", want), describe("GSYM ", got))
		}
	}
}

func sameFrame(want, got frame) bool {
	return want.name == got.name && want.line == got.line && samePath(want.file, got.file)
}

func describe(label string, frames []frame) (text string) {
	for _, f := range frames {
		file, _, _ := strings.Cut(f.file, alternative)
		text += fmt.Sprintf("\n  %s %s %s:%d", label, names.Text(f.name), names.Text(cmp.Or(file, "??")), f.line)
	}
	return text
}
