package codeview

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gsymfs/gsymfs/internal/span"
)

// The kinds of symbol record that open or close a scope.
const (
	sEnd           = 0x0006
	sThunk32       = 0x1102
	sBlock32       = 0x1103
	sWith32        = 0x1104
	sLProc32       = 0x110f
	sGProc32       = 0x1110
	sGManProc      = 0x112a
	sLManProc      = 0x112b
	sSepCode       = 0x1132
	sLProc32ID     = 0x1146
	sGProc32ID     = 0x1147
	sInlineSite    = 0x114d
	sInlineSiteEnd = 0x114e
	sProcIDEnd     = 0x114f
	sLProc32DPC    = 0x1155
	sLProc32DPCID  = 0x1156
	sInlineSite2   = 0x115d
)

// maxDepth bounds the nesting of scopes, and so of recursion.
const maxDepth = 4096

// none is the index of nothing.
const none = -1

// symbols is what a module's symbol records say of its code.
type symbols struct {
	sections   Sections
	procedures []procedure
	pieces     []span.Range // of all procedures, in the order of their records
	sites      []site       // each comes right before the sites inside it
	scopes     []scope      // those that are open

	numbers []int        // memory for the procedures' pieces
	chunks  []span.Range // the result of chunksOf
}

// A procedure is a function or a thunk.
type procedure struct {
	name []byte
	// pieces indexes the procedure's own code, and then each part that was separated from it.
	pieces             []int
	firstSite, endSite int
}

func (p *procedure) sites(s *symbols) []site { return s.sites[p.firstSite:p.endSite] }

// A site is a call that was inlined.
type site struct {
	inlinee     uint32
	annotations []byte
	inside      int // the number of sites in it, at any depth
}

type scope struct {
	procedure int // that sites in the scope belong to, or none
	site      int // that opened the scope, or none
}

func (s *symbols) reset(sections Sections) {
	s.sections = sections
	s.procedures = s.procedures[:0]
	s.pieces = s.pieces[:0]
	s.sites = s.sites[:0]
	s.scopes = s.scopes[:0]
	s.numbers = s.numbers[:0]
}

func (s *symbols) read(data []byte) error {
	for rest := data; len(rest) > 0; {
		record, after, ok := CutRecord(rest)
		err := errCutOff
		if ok {
			err = s.add(record)
		}
		if err != nil {
			return fmt.Errorf("at offset %#x: %w", len(data)-len(rest), err)
		}
		rest = after
	}
	return nil
}

func (s *symbols) add(record Record) (err error) {
	opened := scope{none, none}
	switch record.Kind {
	case sLProc32, sGProc32, sLProc32ID, sGProc32ID, sLProc32DPC, sLProc32DPCID:
		opened.procedure, err = s.addFunction(record)
	case sThunk32:
		opened.procedure, err = s.addThunk(record)
	case sSepCode:
		err = s.addSeparated(record)
	case sInlineSite, sInlineSite2:
		opened, err = s.addSite(record)
	case sBlock32, sWith32:
		opened.procedure = s.current()
	case sGManProc, sLManProc:
	case sEnd, sInlineSiteEnd, sProcIDEnd:
		s.closeScope()
		return nil
	default:
		return nil
	}
	if len(s.scopes) == maxDepth {
		return fmt.Errorf("scopes are nested past the limit of %d", maxDepth)
	}
	s.scopes = append(s.scopes, opened)
	return err
}

// current returns the procedure whose sites are being read, or none.
func (s *symbols) current() int {
	if len(s.scopes) == 0 {
		return none
	}
	return s.scopes[len(s.scopes)-1].procedure
}

func (s *symbols) closeScope() {
	if len(s.scopes) == 0 {
		return
	}
	closed := s.scopes[len(s.scopes)-1]
	s.scopes = s.scopes[:len(s.scopes)-1]
	if closed.site == none {
		return
	}
	s.sites[closed.site].inside = len(s.sites) - closed.site - 1
	// A site counts only once all around it are closed, so that each lies within its procedure's.
	isOutermost := !slices.ContainsFunc(s.scopes, func(open scope) bool { return open.site != none })
	if isOutermost && closed.procedure == len(s.procedures)-1 {
		s.procedures[closed.procedure].endSite = len(s.sites)
	}
}

func (s *symbols) addFunction(record Record) (int, error) {
	c := record.At(12)
	size := c.U32()
	c.Skip(12) // the prologue's end, the epilogue's start and the type
	offset, section := c.U32(), c.U16()
	c.Skip(1) // flags
	return s.addProcedure(c.CString(), section, offset, size), c.Err()
}

func (s *symbols) addThunk(record Record) (int, error) {
	c := record.At(12)
	offset, section, size := c.U32(), c.U16(), c.U16()
	c.Skip(1) // the kind of thunk
	return s.addProcedure(c.CString(), section, offset, uint32(size)), c.Err()
}

// addProcedure returns its index, or none if it has no code or no name.
func (s *symbols) addProcedure(name []byte, section uint16, offset, size uint32) int {
	code, ok := s.sections.Resolve(section, offset, size)
	if !ok || code.Empty() || len(name) == 0 {
		return none
	}
	s.numbers = append(s.numbers, len(s.pieces))
	s.pieces = append(s.pieces, code)
	pieces := slices.Clip(s.numbers[len(s.numbers)-1:])
	s.procedures = append(s.procedures, procedure{name, pieces, len(s.sites), len(s.sites)})
	return len(s.procedures) - 1
}

// addSeparated adds cold code to its procedure, whose record comes right before it or holds it.
func (s *symbols) addSeparated(record Record) error {
	c := record.At(8)
	size := c.U32()
	c.Skip(4) // flags
	offset, ownerOffset := c.U32(), c.U32()
	section, ownerSection := c.U16(), c.U16()
	code, isLive := s.sections.Resolve(section, offset, size)
	owner, hasOwner := s.sections.Resolve(ownerSection, ownerOffset, 0)
	if c.Err() != nil || !hasOwner {
		return c.Err()
	}
	if !isLive {
		return errors.New("separated code lies outside its section")
	}
	// Of folded procedures, the nearest is the owner.
	for i := len(s.procedures) - 1; i >= 0; i-- {
		if p := &s.procedures[i]; s.pieces[p.pieces[0]].Start == owner.Start {
			p.pieces = append(p.pieces, len(s.pieces))
			s.pieces = append(s.pieces, code)
			break
		}
	}
	return nil
}

func (s *symbols) addSite(record Record) (scope, error) {
	owner := s.current()
	if owner == none || owner != len(s.procedures)-1 {
		return scope{none, none}, nil
	}
	c := record.At(8)
	inlinee := c.U32()
	if record.Kind == sInlineSite2 {
		c.Skip(4) // the number of calls in a profile
	}
	s.sites = append(s.sites, site{inlinee: inlinee, annotations: c.Rest()})
	return scope{owner, len(s.sites) - 1}, c.Err()
}

// chunksOf returns the code of a procedure's pieces, as its annotations number them.
func (s *symbols) chunksOf(p *procedure) []span.Range {
	s.chunks = s.chunks[:0]
	for _, piece := range p.pieces {
		s.chunks = append(s.chunks, s.pieces[piece])
	}
	return s.chunks
}
