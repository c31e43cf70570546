// Package verify checks a GSYM against the DWARF that it was made from.
//
// It reads the DWARF with the standard library's debug/dwarf and applies the
// rules by plain means of its own, so that it shares with the converter only
// the reading of the container. It is meant to be obviously right, and
// so gets its speed only from reading each unit once, on all cores.
package verify

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/stddwarf"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Report is the outcome of a comparison.
type Report struct {
	Functions, Addresses int // compared
	Differences          int
	Examples             []string // the first differences
}

const mostExamples = 10

func (r *Report) differ(address uint64, format string, args ...any) {
	r.Differences++
	if len(r.Examples) < mostExamples {
		r.Examples = append(r.Examples, fmt.Sprintf("%#x: ", address)+fmt.Sprintf(format, args...))
	}
}

func (r *Report) add(more Report) {
	r.Functions += more.Functions
	r.Addresses += more.Addresses
	r.Differences += more.Differences
	r.Examples = append(r.Examples, more.Examples[:min(len(more.Examples), mostExamples-len(r.Examples))]...)
}

// betterThan reports whether r shows a closer match than another report on the same code.
func (r *Report) betterThan(other Report) bool {
	return r.Addresses > 0 && (other.Addresses == 0 || r.Differences < other.Differences)
}

// A verifier is what all cores share, and only read.
type verifier struct {
	data           *dwarf.Data
	gsym           *gsym.Reader
	index          *gsym.Index
	code, overlays span.Set
	modeBit        uint64
	symbols        map[uint64][]string
	relocatable    bool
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
		case locate.Object:
			return report, errors.New("debug/dwarf, which is the oracle, cannot follow a debug map; make a dSYM")
		case locate.Symbols: // it has no DWARF
			continue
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
	if id := object.ID(r.Header().UUID); !binary.ID.Matches(id) {
		return Report{}, fmt.Errorf("the GSYM was made from another binary: its ID is %q, not %q", id, binary.ID)
	}
	if !holder.HasDWARF() {
		return Report{}, errors.New("it has no DWARF to compare with")
	}
	if holder.PrelinkShift(&binary.Description) != 0 {
		return Report{}, errors.New("debug/dwarf, which is the oracle, cannot move DWARF to where prelink has put the code")
	}
	v := &verifier{
		gsym:        r,
		index:       gsym.NewIndex(r, math.MaxInt64),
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
	var report Report
	var err error
	v.data, err = stddwarf.Load(holder)
	if err == nil {
		report, err = v.checkAll()
	}
	if err != nil && !errors.Is(err, errSplit) {
		err = fmt.Errorf("debug/dwarf, which is the oracle, cannot read it: %w", err)
	}
	return report, err
}

// checkAll reads every unit before it compares any, since a name can lead to
// another unit, and functions of several can claim one address.
func (v *verifier) checkAll() (Report, error) {
	units, err := listUnits(v.data, v.modeBit)
	if err != nil {
		return Report{}, err
	}
	err = eachUnit(units, func() *verifier { return v }, (*verifier).read)
	if err != nil {
		return Report{}, err
	}
	won := v.resolveClaims(units)
	err = eachUnit(units, func() *checker { return newChecker(v, units, won) }, (*checker).checkUnit)
	return total(units), err
}

// eachUnit works on all cores, each with a state of its own. It returns the error of the earliest unit.
func eachUnit[State any](units []*unit, start func() State, work func(State, *unit) error) error {
	errs := make([]error, len(units))
	_ = parallel.For(len(units), start, func(state State, i int) error { // errs has the failure
		errs[i] = mmap.Guard(func() error { return work(state, units[i]) })
		return errs[i]
	})
	return cmp.Or(errs...)
}

// read fills in a unit, and keeps only the functions and lines of code that the linker kept.
func (v *verifier) read(u *unit) error {
	functions, sequences, err := u.read(v.data)
	if err != nil {
		return err
	}
	var live, discarded []span.Range
	for _, s := range sequences {
		if v.code.Contains(s.Start) {
			u.sequences = append(u.sequences, s)
			live = append(live, s.Range)
		}
		if s.Start == 0 {
			discarded = append(discarded, s.Range)
		}
	}
	slices.SortStableFunc(u.sequences, func(a, b *sequence) int { return cmp.Compare(a.Start, b.Start) })

	lines := coverage{span.NewSet(live), span.NewSet(discarded)}
	for _, fn := range functions {
		for _, r := range fn.ranges {
			if v.code.Covers(r) && v.isLive(u, fn, r.Start, lines) {
				u.parts = append(u.parts, part{Range: r, function: fn})
			}
		}
	}
	return nil
}

// coverage is the addresses for which a unit has lines. A linker moves discarded code to 0.
type coverage struct{ live, discarded span.Set }

func (v *verifier) isLive(u *unit, fn *call, start uint64, lines coverage) bool {
	if start == 0 && !v.relocatable && len(v.symbols) > 0 {
		name := newNamer(v.data, []*unit{u}).of(fn.offset, u.language)
		last := name[strings.LastIndexByte(name, ':')+1:]
		return slices.ContainsFunc(v.symbols[0], func(s string) bool {
			return s == name || strings.HasPrefix(s, name+".") ||
				strings.HasPrefix(s, "_Z") && strings.Contains(s, fmt.Sprint(len(last), last))
		})
	}
	// An assembler's DIE for a weak symbol moves to the code that overrides it.
	return lines.live.Contains(start) || !lines.discarded.Contains(start) && !u.isAssembly()
}

// resolveClaims returns the pieces of each part that no other takes from it.
func (v *verifier) resolveClaims(units []*unit) map[span.Range][]span.Range {
	var claims []span.Claim
	for _, u := range units {
		for _, p := range u.parts {
			claims = append(claims, span.Claim{Range: p.Range, Owner: len(claims)})
		}
	}
	won := map[span.Range][]span.Range{}
	for _, claim := range span.Flatten(nil, slices.Clone(claims)) {
		whole := claims[claim.Owner].Range
		won[whole] = slices.AppendSeq(won[whole], v.overlays.Gaps(claim.Range))
	}
	return won
}

// total adds up the parts' reports, by address. Where code was folded, any
// one of the functions with its range may be the answer.
func total(units []*unit) (sum Report) {
	best := map[span.Range]Report{}
	for _, u := range units {
		for _, p := range u.parts {
			if previous, tried := best[p.Range]; !tried || p.report.betterThan(previous) {
				best[p.Range] = p.report
			}
		}
	}
	byAddress := func(a, b span.Range) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) }
	for _, r := range slices.SortedFunc(maps.Keys(best), byAddress) {
		sum.add(best[r])
	}
	return sum
}
