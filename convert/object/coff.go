package object

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// This file reads object files by itself, since debug/pe knows neither /bigobj nor over 65,535 relocations.

const (
	coffSectionSize = 40
	// bigobjClass marks the form for more than 65,279 sections.
	bigobjClass = "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8"
)

type coffHeader struct {
	machine                  uint16
	sectionsAt, sectionCount uint64
	symbolsAt, symbolCount   uint64
	sectionNumberSize        int // in a symbol
}

func (h *coffHeader) symbolSize() uint64 { return 16 + uint64(h.sectionNumberSize) }

// readCOFFHeader reports false unless all that an object file starts with is plausible, as it has no magic number.
func readCOFFHeader(data []byte) (h coffHeader, ok bool) {
	c := cursor.New(data, binary.LittleEndian)
	if bytes.HasPrefix(data, []byte("\x00\x00\xff\xff")) {
		c.Skip(6) // that, and a version
		h.machine = c.U16()
		c.Skip(4) // the time
		ok = string(c.Bytes(uint64(len(bigobjClass)))) == bigobjClass
		c.Skip(16) // for managed code
		h.sectionCount, h.symbolsAt, h.symbolCount = uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
		h.sectionsAt, h.sectionNumberSize = c.Pos(), 4
	} else {
		h.machine, h.sectionCount = c.U16(), uint64(c.U16())
		c.Skip(4) // the time
		h.symbolsAt, h.symbolCount = uint64(c.U32()), uint64(c.U32())
		optionalHeaderSize, flags := c.U16(), c.U16()
		h.sectionsAt, h.sectionNumberSize = c.Pos(), 2
		ok = optionalHeaderSize == 0 && flags&pe.IMAGE_FILE_EXECUTABLE_IMAGE == 0 && isSectionName(c.Bytes(8))
	}
	hasTables := h.sectionCount > 0 && h.symbolCount > 0 && h.symbolsAt >= h.sectionsAt+h.sectionCount*coffSectionSize
	return h, ok && hasTables && peArches[h.machine] != ""
}

// isSectionName reports whether a field holds printable characters, and then only zeros.
func isSectionName(field []byte) bool {
	name := bytes.TrimRight(field, "\x00")
	return len(name) > 0 && !bytes.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}

func isCOFF(data []byte) bool {
	_, ok := readCOFFHeader(data)
	return ok
}

type coffFile struct {
	*File
	coffHeader
	headers        []coffSection
	table, strings []byte // the symbols, and the names that are too long for their fields
}

type coffSection struct {
	name            string
	offset, size    uint64
	relocationsAt   uint64
	relocationCount uint64
	flags           uint32
	base            uint64 // what its symbols count from
}

func (s *coffSection) isCode() bool { return s.flags&pe.IMAGE_SCN_MEM_EXECUTE != 0 }

func (f *File) readCOFF() (err error) {
	o := &coffFile{File: f}
	o.coffHeader, _ = readCOFFHeader(f.data) // isCOFF has checked it
	f.container = o
	f.Relocatable = true
	f.setMachine(o.machine)
	o.table, err = f.slice("the symbol table", o.symbolsAt, o.symbolCount*o.symbolSize())
	if err != nil {
		return err
	}
	o.strings = f.data[o.symbolsAt+uint64(len(o.table)):]
	if err := o.readSections(); err != nil {
		return err
	}
	if err := o.layOutCode(); err != nil {
		return err
	}
	return o.indexSections()
}

func (o *coffFile) readSections() error {
	c := cursor.At(o.data, o.sectionsAt, o.Order)
	o.headers = make([]coffSection, c.Count(o.sectionCount, coffSectionSize))
	for i := range o.headers {
		s := &o.headers[i]
		s.name = o.sectionName(c.Bytes(8))
		c.Skip(8) // where it is in an image
		s.size, s.offset, s.relocationsAt = uint64(c.U32()), uint64(c.U32()), uint64(c.U32())
		c.Skip(4) // COFF's own line numbers
		s.relocationCount = uint64(c.U16())
		c.Skip(2)
		s.flags = c.U32()
	}
	if c.Err() != nil {
		return headerError("COFF", c.Err())
	}
	return nil
}

func (o *coffFile) sectionName(field []byte) string {
	const longest = 64 // what matters in a name is at its start
	name := cString(field, 0)
	if digits, isLong := bytes.CutPrefix(name, []byte("/")); isLong {
		if offset, err := strconv.ParseUint(string(digits), 10, 32); err == nil {
			name = cString(o.strings[:min(offset+longest, uint64(len(o.strings)))], offset)
		}
	}
	return string(name)
}

func (o *coffFile) contents(s *coffSection) ([]byte, error) {
	if s.offset == 0 { // it is not initialised
		return nil, nil
	}
	return o.slice(fmt.Sprintf("section %q", s.name), s.offset, s.size)
}

// layOutCode puts the code sections end to end, with those named .text first.
func (o *coffFile) layOutCode() error {
	var next uint64
	for _, text := range []bool{true, false} {
		for i := range o.headers {
			s := &o.headers[i]
			if !s.isCode() || (s.name == ".text") != text {
				continue
			}
			code, err := o.contents(s)
			if err != nil {
				return err
			}
			s.base = next
			o.addCode(s.name, i, next, uint64(len(code)))
			next += uint64(len(code))
		}
	}
	return nil
}

// The sections of CodeView. [File.Section] returns them without their signatures.
const (
	CodeViewSymbols = ".debug$S" // in which all code is in section 1, at the addresses in [Description.Code]
	CodeViewTypes   = ".debug$T"
)

func (o *coffFile) indexSections() error {
	var total uint64
	for i := range o.headers {
		s := &o.headers[i]
		if s.flags&pe.IMAGE_SCN_MEM_DISCARDABLE == 0 || s.isCode() {
			continue
		}
		stored, err := o.contents(s)
		if err != nil {
			return err
		}
		total += uint64(len(stored))
		if total > uint64(len(o.data)) {
			return headerError("COFF", errors.New("sections overlap"))
		}
		var skipped uint64
		p := part{offset: s.offset, stored: stored, size: uint64(len(stored))}
		if s.name == CodeViewSymbols || s.name == CodeViewTypes {
			if !codeview.HasSignature(stored) {
				continue
			}
			skipped = codeview.SignatureSize
			p = part{offset: p.offset + skipped, stored: stored[skipped:], size: p.size - skipped}
		}
		if s.name == CodeViewSymbols {
			p.size += -p.size & 3 // so that the next one's subsections are aligned
		}
		if s.relocationCount > 0 || p.size != uint64(len(p.stored)) {
			p.relocate = func(contents []byte) error { return o.relocate(contents, s, skipped) }
		}
		s.base = o.addSection(s.name, p)
	}
	return nil
}

func (*coffFile) starts() []uint64 { return nil }

func (*coffFile) memory() Memory { return Memory{} }
