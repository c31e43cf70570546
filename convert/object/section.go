package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/gsymfs/gsymfs/convert/internal/inflate"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// MaxSectionSize is the largest size that a compressed section may claim.
const MaxSectionSize = 16 << 30

const (
	maxZlibRatio = 1032 // a 258-byte match in two bits
	// releaseStep is how much of a file is given back at a time. Each call
	// interrupts the other cores, so smaller steps cost more than they save.
	releaseStep = 4 << 20
)

type compression uint8

const (
	uncompressed compression = iota
	zlibCompressed
	zstdCompressed
	unknownCompression
)

// A part is a section as the file stores it. In relocatable files several
// parts can have one name, and are joined as a linker would join them.
type part struct {
	offset      uint64
	stored      []byte
	start       uint64 // among the parts of its name
	size        uint64 // once decompressed
	compression compression
	relocate    func(contents []byte) error // nil if there is nothing to apply
}

// addSection notes a section under its ELF name, and returns where it starts
// among the parts of that name.
func (f *File) addSection(name string, p part) (start uint64) {
	if rest, ok := strings.CutPrefix(name, ".zdebug_"); ok {
		name = ".debug_" + rest
		if len(p.stored) >= 12 && bytes.HasPrefix(p.stored, []byte("ZLIB")) {
			p.size, p.compression = binary.BigEndian.Uint64(p.stored[4:]), zlibCompressed
			p.offset, p.stored = p.offset+12, p.stored[12:]
		}
	}
	if p.size == 0 {
		return 0
	}
	if parts := f.sections[name]; len(parts) > 0 {
		last := &parts[len(parts)-1]
		p.start = last.start + last.size
	}
	f.sections[name] = append(f.sections[name], p)
	return p.start
}

// Has reports whether the file stores a section. Names are as ELF spells them,
// such as ".debug_info", whatever the container.
func (f *File) Has(name string) bool { return len(f.sections[name]) > 0 }

// InPlace reports whether a section is read where it lies in the file, with nothing to inflate or relocate.
func (f *File) InPlace(name string) bool { return areInPlace(f.sections[name]) }

func areInPlace(parts []part) bool {
	return len(parts) == 1 && parts[0].compression == uncompressed && parts[0].relocate == nil
}

// A Section is a section's contents, decompressed and relocated. If that
// work runs in the background, the start can be used while the rest comes.
type Section struct {
	data   []byte
	file   *File
	name   string
	parts  []part
	mapped *part        // set if data is a view of the file
	own    *mmap.Region // set if data is a copy

	mu       sync.Mutex
	changed  sync.Cond
	ready    int
	done     bool
	err      error
	released int
}

// Section starts loading a section, unless that has been done. One that is absent is empty.
func (f *File) Section(name string) *Section {
	s, needsFilling := f.section(name)
	switch {
	case !needsFilling:
	case f.Go != nil:
		f.Go(s.load)
	default:
		s.load()
	}
	return s
}

// section returns the one Section for a name, and tells its first caller whether to fill it.
func (f *File) section(name string) (s *Section, needsFilling bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.loaded[name] == nil {
		f.loaded[name], needsFilling = f.newSection(name, f.sections[name])
	}
	return f.loaded[name], needsFilling
}

// newSection returns a Section that is either complete, or needs a call of load.
func (f *File) newSection(name string, parts []part) (s *Section, needsFilling bool) {
	s = &Section{file: f, name: name, parts: parts}
	s.changed.L = &s.mu
	switch {
	case len(parts) == 0:
		s.finish(nil)
	case areInPlace(parts):
		s.data, s.mapped = parts[0].stored, &parts[0]
		s.finish(nil)
	default:
		err := s.allocate()
		if err == nil {
			return s, true
		}
		s.finish(err)
	}
	return s, false
}

func (s *Section) allocate() (err error) {
	var total uint64
	for _, p := range s.parts {
		total += p.size
		switch {
		case p.size > MaxSectionSize || total > MaxSectionSize:
			return fmt.Errorf("%w: a size of %d bytes is past the limit of %d GiB", ErrUnsupported, max(total, p.size), MaxSectionSize>>30)
		case p.compression == zlibCompressed && p.size > uint64(len(p.stored))*maxZlibRatio:
			return fmt.Errorf("%d bytes of zlib data cannot hold the %d that it claims", len(p.stored), p.size)
		}
	}
	s.own, err = mmap.Anonymous(int64(total))
	if err == nil {
		s.data = s.own.Bytes()
	}
	return err
}

func (s *Section) load() { s.finish(mmap.Guard(s.fill)) }

func (s *Section) fill() error {
	for _, p := range s.parts {
		if err := s.file.ctx.Err(); err != nil {
			return err
		}
		dst := s.data[p.start : p.start+p.size : p.start+p.size]
		if err := s.decompress(dst, p); err != nil {
			return err
		}
		s.file.release(p.offset, 0, len(p.stored))
		if p.relocate != nil {
			if err := p.relocate(dst); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Section) decompress(dst []byte, p part) error {
	switch p.compression {
	case uncompressed:
		copy(dst, p.stored)
		return nil
	case zlibCompressed:
		released := 0
		return inflate.Zlib(dst, p.stored, func(written, read int) error {
			if read-released >= releaseStep {
				s.file.release(p.offset, released, read)
				released = read
			}
			if p.relocate == nil {
				s.advance(int(p.start) + written)
			}
			return s.file.ctx.Err()
		})
	case zstdCompressed:
		d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
		defer d.Close()
		out, err := d.DecodeAll(p.stored, dst[:0])
		if err == nil && len(out) != len(dst) {
			err = errors.New("the zstd data does not have the stated size")
		}
		copy(dst, out) // in case the library moved it
		return err
	default:
		return fmt.Errorf("%w: compression other than zlib or zstd", ErrUnsupported)
	}
}

func (s *Section) advance(ready int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = ready
	s.changed.Broadcast()
}

func (s *Section) finish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done = true
	if err != nil {
		s.err = fmt.Errorf("section %s: %w", s.name, err)
	} else {
		s.ready = len(s.data)
	}
	s.changed.Broadcast()
}

// Bytes waits for the whole section.
func (s *Section) Bytes() ([]byte, error) {
	if err := s.Await(len(s.data) + 1); err != nil {
		return nil, err
	}
	return s.data, nil
}

// Partial returns the section without waiting. Call Await before reading any of
// it, and Bytes before trusting what was read: the checksum comes last.
func (s *Section) Partial() []byte { return s.data }

// Await waits until the first n bytes are there, or all of them are.
func (s *Section) Await(n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.ready < n && !s.done {
		s.changed.Wait()
	}
	return s.err
}

// Release says that the first n bytes are unlikely to be read again, so that
// those which are merely mapped stop counting as the process's memory.
func (s *Section) Release(n int) {
	s.mu.Lock()
	from := s.released
	step := min(releaseStep, max(len(s.data)/8, releaseStep/8))
	due := s.mapped != nil && n-from >= step
	if due {
		s.released = n
	}
	s.mu.Unlock()
	if due {
		// A slower thread may have touched the step before again.
		s.file.release(s.mapped.offset, max(0, from-step), n)
	}
}

func (s *Section) close() {
	_, _ = s.Bytes() // only to wait
	s.free()
	if s.mapped != nil && len(s.data) >= 1<<16 {
		s.file.release(s.mapped.offset, 0, len(s.data))
	}
}

// free gives back the section's own memory, if it has any.
func (s *Section) free() {
	if s.own != nil {
		s.own.Close()
	}
}

func (f *File) release(offset uint64, from, to int) {
	if f.region != nil {
		f.region.Discard(f.origin+int(offset)+from, f.origin+int(offset)+to)
	}
}

// CloseDWARF gives back the memory of the debug sections, which must not be used again.
func (f *File) CloseDWARF() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, s := range f.loaded {
		if strings.HasPrefix(name, ".debug_") {
			s.close()
			delete(f.loaded, name)
		}
	}
}
