// Package pclntab reads the tables that Go's runtime uses for tracebacks. They
// survive stripping, and hold names, lines, inlined calls and the sizes of frames.
//
// It knows the layouts of Go 1.18 and later, which runtime/symtab.go defines.
// A Table belongs to one goroutine.
package pclntab

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// ErrNotGo means that a binary holds no Go code.
var ErrNotGo = errors.New("not a Go binary")

// Words of runtime.moduledata, which are the same from Go 1.18 on.
const (
	moduleNames = 1
	moduleMaxPC = 21
	moduleText  = 22
)

// Find locates the tables of a binary. Names and paths will be stored in b, which only [Table.Function] needs.
func Find(f *object.File, b *gsym.Builder) (*Table, error) {
	if f.DebugOnly || f.Relocatable || !isGo(f) {
		return nil, ErrNotGo
	}
	s := search{f, f.Memory()}
	// External linkers merge the table into other sections, so go by content:
	// a header is real if the runtime's module record points to it.
	for header, version := range s.headers() {
		t, namesAt, err := s.readHeader(header, version)
		if err != nil {
			continue
		}
		for module := range s.pointersTo(header) {
			if s.word(module, moduleNames) == namesAt {
				t.builder, t.fileIDs = b, map[uint32]gsym.FileID{}
				return t, s.readModule(t, module)
			}
		}
	}
	return nil, errors.New("no table of Go 1.18 or later was found")
}

func isGo(f *object.File) bool {
	if f.Has(".gopclntab") || f.Has(".go.buildinfo") || f.Has(".go_buildinfo") {
		return true
	}
	// These have no section of Go's own.
	return (f.IsPE() || f.Sectionless) && slices.ContainsFunc(f.Memory().Blocks, func(b object.Block) bool {
		return b.Writable && bytes.Contains(b.Data, []byte("\xff Go buildinf:"))
	})
}

type search struct {
	*object.File
	memory object.Memory
}

// occurrences yields the aligned addresses at which a pattern is stored.
func (s *search) occurrences(pattern []byte, writableOnly bool) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, block := range s.memory.Blocks {
			for at := 0; block.Writable || !writableOnly; at++ {
				i := bytes.Index(block.Data[at:], pattern)
				if i < 0 {
					break
				}
				at += i
				if address := block.Address + uint64(at); address%4 == 0 && !yield(address) {
					return
				}
			}
		}
	}
}

// mostCandidates bounds the search, each step of which scans the program's data.
const mostCandidates = 64

// headers yields the addresses of what may be a table, newest version first.
func (s *search) headers() iter.Seq2[uint64, *version] {
	return func(yield func(uint64, *version) bool) {
		for _, v := range versions {
			pattern := make([]byte, 6)
			s.Order.PutUint32(pattern, v.magic)
			tried := 0
			for address := range s.occurrences(pattern, false) {
				if head := s.memory.At(address); len(head) <= 8 || int(head[7]) != s.AddressSize {
					continue
				}
				tried++
				if tried > mostCandidates {
					break
				}
				if !yield(address, v) {
					return
				}
			}
		}
	}
}

func (s *search) pointersTo(target uint64) iter.Seq[uint64] {
	pattern := make([]byte, s.AddressSize)
	if s.AddressSize == 8 {
		s.Order.PutUint64(pattern, target)
	} else {
		s.Order.PutUint32(pattern, uint32(target))
	}
	found := slices.Collect(s.occurrences(pattern, true))
	for address, value := range s.memory.Pointers {
		if value == target {
			found = append(found, address)
		}
	}
	slices.Sort(found)
	return slices.Values(found)
}

// word returns field i of a record of pointer-sized fields, or 0.
func (s *search) word(record uint64, i int) uint64 {
	address := record + uint64(i*s.AddressSize)
	if value, relocated := s.memory.Pointers[address]; relocated {
		return value
	}
	c := cursor.New(s.memory.At(address), s.Order)
	return c.Uint(s.AddressSize)
}

func (s *search) readHeader(address uint64, v *version) (t *Table, namesAt uint64, err error) {
	data := s.memory.At(address)
	c := cursor.At(data, 6, s.Order)
	t = &Table{version: v, order: s.Order, quantum: uint64(c.U8())}
	c.Skip(1)
	t.count = c.Count(c.Uint(s.AddressSize), 8)
	c.Skip(2 * uint64(s.AddressSize)) // the number of files, and a field that Go 1.26 gave up
	for _, part := range []*[]byte{&t.names, &t.units, &t.paths, &t.values, &t.functions} {
		offset := c.Uint(s.AddressSize)
		if offset > uint64(len(data)) {
			return nil, 0, errors.New("a table lies outside its section")
		}
		*part = data[offset:]
		if part == &t.names {
			namesAt = address + offset
		}
	}
	if len(t.functions) < 8*t.count+4 {
		c.Failf("the function table is cut off")
	}
	return t, namesAt, c.Err()
}

// readModule takes the two addresses that the table counts from.
func (s *search) readModule(t *Table, module uint64) error {
	t.text = s.word(module, moduleText)
	if end := t.text + uint64(t.order.Uint32(t.functions[8*t.count:])); end != s.word(module, moduleMaxPC) {
		return fmt.Errorf("the code is in several sections, and does not end at %#x", end)
	}
	// Fields come and go after types, so find gofunc by what it leads to.
	for i := t.version.moduleTypes + 3; i < t.version.moduleTypes+9; i++ {
		t.funcData = s.memory.At(s.word(module, i))
		if t.funcData != nil && t.treesAreSound() {
			return nil
		}
	}
	return errors.New("its inline trees were not found")
}
