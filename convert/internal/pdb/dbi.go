package pdb

import (
	"bytes"
	"debug/pe"
	"fmt"

	"github.com/gsymfs/gsymfs/convert/internal/codeview"
	"github.com/gsymfs/gsymfs/convert/internal/msf"
	"github.com/gsymfs/gsymfs/internal/cursor"
	"github.com/gsymfs/gsymfs/internal/span"
)

// dbi is what the DBI stream's header says.
type dbi struct {
	stream                 msf.Stream
	publics, records       msf.Stream // an index of the public symbols, and the records of all global ones
	modules, contributions part
	optional               []msf.Stream // by slot
}

// A part is a substream.
type part struct{ offset, size uint64 }

func (d *dbi) read(p part) cursor.Cursor { return read(d.stream, p.offset, p.size) }

// A slot is a place in the list of optional streams.
type slot int

const (
	omapFromSource  slot = 4
	sectionHeaders  slot = 5
	originalHeaders slot = 10 // of the sections before the code was reordered
)

func (d *dbi) inSlot(s slot) msf.Stream {
	if int(s) >= len(d.optional) {
		return msf.Stream{}
	}
	return d.optional[s]
}

// nextStream reads the number of a stream.
func (f *File) nextStream(c *cursor.Cursor) msf.Stream {
	const noStream = 0xffff
	if number := c.U16(); number != noStream {
		return f.streams.Stream(uint32(number))
	}
	return msf.Stream{}
}

func (f *File) readDBI() error {
	const headerSize, ageAt, flagStripped, mostSlots = 64, 8, 2, 16
	d := &f.dbi
	d.stream = f.streams.Stream(dbiStream)
	if d.stream.Size() == 0 {
		return errTypesOnly
	}
	c := read(d.stream, 0, headerSize)
	c.Seek(ageAt)
	f.Age = c.U32()
	c.Skip(4) // the index of global symbols, and a version
	d.publics = f.nextStream(&c)
	c.Skip(2)
	d.records = f.nextStream(&c)
	c.Skip(2)

	end := uint64(headerSize)
	next := func(size uint32) part {
		p := part{end, uint64(size)}
		end += p.size
		return p
	}
	d.modules = next(c.U32())
	d.contributions = next(c.U32())
	next(c.U32()) // the section map
	next(c.U32()) // the source files
	next(c.U32()) // the type servers
	c.Skip(4)
	// The last two substreams are stored in the other order than their sizes.
	optionalSize := c.U32()
	next(c.U32()) // edit and continue
	optional := d.read(next(min(optionalSize, 2*mostSlots)))
	f.Stripped = c.U16()&flagStripped != 0
	f.Machine = c.U16()
	if c.Err() != nil {
		return c.Err()
	}
	for optional.Len() > 0 {
		d.optional = append(d.optional, f.nextStream(&optional))
	}
	return optional.Err()
}

// A Section is a section of the program.
type Section struct {
	Name string
	span.Range
	IsCode bool
}

func isCode(characteristics uint32) bool { return characteristics&pe.IMAGE_SCN_MEM_EXECUTE != 0 }

func (f *File) readSections(s slot) (sections []Section, err error) {
	for c := readAll(f.dbi.inSlot(s)); c.Len() > 0 || c.Err() != nil; {
		name := bytes.TrimRight(c.Bytes(8), "\x00")
		size, start := uint64(c.U32()), uint64(c.U32())
		c.Skip(20) // where things are in the file
		sections = append(sections, Section{string(name), span.Range{Start: start, End: start + size}, isCode(c.U32())})
		if c.Err() != nil {
			return nil, fmt.Errorf("the section headers: %w", c.Err())
		}
	}
	return sections, nil
}

// A module is an entry in the list of modules.
type module struct {
	name                 []byte
	stream               msf.Stream
	symbols, subsections part
}

func (f *File) readModules() ([]module, error) {
	var modules []module
	c := f.dbi.read(f.dbi.modules)
	for c.Len() > 0 {
		c.Skip(34) // its first contribution, and flags
		m := module{stream: f.nextStream(&c)}
		m.symbols.size = uint64(c.U32())
		oldLinesSize := uint64(c.U32())
		m.subsections = part{m.symbols.size + oldLinesSize, uint64(c.U32())}
		c.Skip(16) // its files
		m.name = c.CString()
		c.CString() // its library
		codeview.Align(&c)
		if c.Err() == nil {
			modules = append(modules, m)
		}
	}
	return modules, c.Err()
}

// A contribution is what one section of an object file became.
type contribution struct {
	span.Range
	isCode bool
}

func (f *File) readContributions(sections codeview.Sections) ([]contribution, error) {
	const version2, entrySize = 0xeffe0000 + 20140516, 28
	c := f.dbi.read(f.dbi.contributions)
	if c.Len() == 0 {
		return nil, c.Err()
	}
	unused := uint64(12) // the module and two checksums
	if c.U32() == version2 {
		unused += 4
	}
	contributions := make([]contribution, 0, c.Len()/entrySize)
	for c.Len() > 0 {
		section := c.U16()
		c.Skip(2)
		r, ok := sections.Resolve(section, c.U32(), c.U32())
		characteristics := c.U32()
		c.Skip(unused)
		if ok && !r.Empty() {
			contributions = append(contributions, contribution{r, isCode(characteristics)})
		}
	}
	return contributions, c.Err()
}
