package logfilter

import (
	"bytes"
	"slices"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// An image is a binary as it is stored, which takes no conversion to read. Its
// bytes are mapped, so they are read inside mmap.Guard.
type image struct {
	*object.File
	identity access.Identity
	code     *machine.Code
	banners  []string // of a kernel; nil until sought
}

// An imagePool keeps images open between traces, since a compressed module
// takes far longer to open than to answer.
type imagePool struct {
	open map[imageKey]*image
}

type imageKey struct {
	access.Identity
	arch string
}

// get returns the file that is at a target now. It lasts until the next trim.
func (p *imagePool) get(target symbolizer.Target) (*image, error) {
	f, info, err := new(access.Policy).Open(target.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	key := imageKey{info.Identity, target.Arch}
	if m := p.open[key]; m != nil {
		return m, nil
	}
	file, err := object.Open(f, target.Arch)
	if err != nil {
		return nil, err
	}
	m := &image{File: file, identity: info.Identity, code: machine.NewCode(file.Arch, file.CodeAt)}
	p.open[key] = m
	return m, nil
}

// trim closes all images if there are more than some.
func (p *imagePool) trim(most int) {
	if len(p.open) <= most {
		return
	}
	for _, m := range p.open {
		m.Close()
	}
	clear(p.open)
}

// section returns a section's contents, or nil.
func (m *image) section(name string) []byte {
	if m == nil {
		return nil
	}
	contents, _ := m.Section(name).Bytes() // what cannot be read is no evidence
	return contents
}

// mayExport reports whether other binaries may be able to call a function by its name.
func (m *image) mayExport(name string) bool {
	return bytes.Contains(m.section(".dynstr"), []byte(name+"\x00"))
}

// isIFUNC reports whether a symbol only chooses the code that its callers get.
func (m *image) isIFUNC(name string) bool {
	symbols, _ := m.Symbols() // those that it could read
	return slices.ContainsFunc(symbols, func(s object.Symbol) bool { return s.Kind == object.Indirect && string(s.Name) == name })
}
