package module

import (
	"cmp"
	"strconv"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/names"
)

// A Name is the name of a function.
type Name struct {
	Stored    string
	Demangled string
	Plain     bool // both are [names.IsPlain]
}

// A Path is the path of a source file.
type Path struct {
	Text  string // empty if it is not known
	Plain bool
}

func (n Name) size() int { return len(n.Stored) + len(n.Demangled) }
func (p Path) size() int { return len(p.Text) }

// Name returns a name, which the caller must not change. It allocates nothing for a recent one.
func (m *Module) Name(id gsym.StringID) *Name { return m.names.get(id) }

// Path is [Module.Name] for a path.
func (m *Module) Path(id gsym.FileID) *Path { return m.paths.get(id) }

// NewNamer returns a [Module.Name] that forgets nothing. It is for a listing
// that comes back to more names than the module remembers.
func (m *Module) NewNamer() func(gsym.StringID) *Name { return newMemo(m.readName, unlimited).get }

func (m *Module) readName(id gsym.StringID) Name {
	stored := m.reader.String(id)
	demangled := names.Demangle(stored)
	return Name{Stored: stored, Demangled: demangled, Plain: names.IsPlain(stored) && names.IsPlain(demangled)}
}

func (m *Module) readPath(id gsym.FileID) Path {
	path := m.reader.Path(id)
	return Path{Text: path, Plain: names.IsPlain(path)}
}

// AppendLocation appends "file:line", and escapes nothing.
func AppendLocation(dst []byte, file string, line int) []byte {
	dst = append(dst, cmp.Or(file, gsym.UnknownPath)...)
	return strconv.AppendInt(append(dst, ':'), int64(line), 10)
}
