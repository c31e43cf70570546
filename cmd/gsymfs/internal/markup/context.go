package markup

import (
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A Module is a binary that a module element declares.
type Module struct {
	Number  uint64 // by which its segments name it
	Name    string
	BuildID symbolizer.BuildID // empty if the log has none, or a damaged one
}

// Module reads module:NUMBER:NAME:elf:BUILDID, whose name may have colons of its own.
func (e Element) Module() (Module, error) {
	if len(e.Fields) < 4 {
		return Module{}, ErrMalformed
	}
	last := len(e.Fields) - 1
	fields := fieldReader{rest: e.Fields}
	m := Module{Number: fields.number(0), Name: strings.Join(e.Fields[1:last-1], ":")}
	m.BuildID, _ = symbolizer.ParseBuildID(e.Fields[last]) // the name may still lead to it
	return m, fields.err
}

// A Segment is the part of a module that an mmap element declares.
type Segment struct {
	gsym.Range         // of run-time addresses
	Module      uint64 // its Number
	Mode        string // such as "rx"
	LinkAddress uint64 // of its start
}

// Segment reads mmap:START:SIZE:load:MODULE:MODE:LINKADDRESS.
func (e Element) Segment() (Segment, error) {
	var s Segment
	fields := fieldReader{rest: e.Fields}
	s.Start = fields.number(0)
	s.End = s.Start + fields.number(0)
	fields.require(fields.text() == "load")
	s.Module = fields.number(0)
	s.Mode = strings.ToLower(fields.text())
	s.LinkAddress = fields.number(0)
	return s, fields.err
}

// A Context is what has been declared since the last reset element. The zero value is empty.
type Context struct {
	modules  map[uint64]Module
	segments []Segment
}

// IsEmpty reports whether no module has been declared.
func (c *Context) IsEmpty() bool { return len(c.modules) == 0 }

// Module returns the module with a number.
func (c *Context) Module(number uint64) (Module, bool) {
	m, declared := c.modules[number]
	return m, declared
}

// AddModule replaces any module with that number.
func (c *Context) AddModule(m Module) {
	if c.modules == nil {
		c.modules = map[uint64]Module{}
	}
	c.modules[m.Number] = m
}

// maxSegments is room for four thousand libraries. Each use is a pass over them, so past it the oldest are forgotten.
const maxSegments = 1 << 14

// AddSegment replaces any segment with that start, and hides what it covers of the others.
func (c *Context) AddSegment(s Segment) {
	c.segments = slices.DeleteFunc(c.segments, func(old Segment) bool { return old.Start == s.Start })
	c.segments = append(c.segments[max(0, len(c.segments)+1-maxSegments):], s)
}

// Overlaps reports whether a segment shares an address with one that was added.
func (c *Context) Overlaps(s Segment) bool {
	return slices.ContainsFunc(c.segments, func(old Segment) bool { return old.Start < s.End && s.Start < old.End })
}

// Find returns the module that holds a run-time address, and the link-time address in it.
func (c *Context) Find(address uint64) (m Module, linkAddress uint64, found bool) {
	for _, s := range slices.Backward(c.segments) {
		m, declared := c.modules[s.Module]
		if declared && s.Contains(address) {
			return m, address - s.Start + s.LinkAddress, true
		}
	}
	return Module{}, 0, false
}
