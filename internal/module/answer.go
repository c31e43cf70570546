package module

import (
	"math"
	"sort"
	"strconv"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/names"
)

// An Answer is what is known of a link-time address.
type Answer struct {
	Address uint64
	Start   uint64  // of the outer function
	Frames  []Frame // innermost first; none for a miss

	found []gsym.Frame
}

// A Frame is a function and a place in it.
type Frame struct {
	name
	path
	Line uint32
}

type name struct {
	Name     string // as stored
	Function string // demangled
	text     string // the same, safe to print
}

func (n name) size() int { return len(n.Name) + len(n.Function) }

type path struct {
	File string // empty if not known
	text string // safe to print
}

func (p path) size() int { return len(p.File) }

func (c *contents) readName(id gsym.StringID) name {
	stored := c.reader.String(id)
	function := names.Demangle(stored)
	return name{stored, function, names.Text(function)}
}

func (c *contents) readPath(id gsym.FileID) path {
	file := c.reader.Path(id)
	if file == "" {
		return path{text: gsym.UnknownPath}
	}
	return path{file, names.Text(file)}
}

func (c *contents) frame(f gsym.Frame) Frame {
	return Frame{*c.nameTexts.get(f.Name), *c.pathTexts.get(f.File), f.Line}
}

// ExpectMany trades memory for speed, in a process that does a large batch. It
// must be called before the Module is used by several goroutines.
func (c *contents) ExpectMany() {
	const bytesPerName = 64 // of a GSYM, at the least in practice
	c.index = gsym.NewIndex(c.reader, math.MaxInt64)
	c.nameTexts = newMemo(c.readName, len(c.bytes)/bytesPerName, names.MaxDemangled)
	c.pathTexts = newMemo(c.readPath, 2*c.reader.NumFiles(), names.MaxDemangled)
}

// Lookup fills a, reusing its memory. An address that no function covers gives
// [gsym.ErrNotFound], and no frames.
func (c *contents) Lookup(address uint64, a *Answer) error {
	location, err := c.index.Lookup(address, a.found)
	*a = Answer{Address: address, Start: location.Function.Start, Frames: a.Frames[:0], found: location.Frames}
	for _, f := range location.Frames {
		a.Frames = append(a.Frames, c.frame(f))
	}
	return err
}

// Variable returns the data symbol that holds an address.
func (c *contents) Variable(address uint64) (Symbol, bool) {
	all := c.variables()
	i := sort.Search(len(all), func(i int) bool { return all[i].Address > address }) - 1
	if i < 0 || address-all[i].Address >= max(all[i].Size, 1) {
		return Symbol{}, false
	}
	return all[i], true
}

// AppendFunction appends the demangled name, safe to print.
func (f *Frame) AppendFunction(dst []byte) []byte { return append(dst, f.name.text...) }

// AppendPlace appends "file:line", safe to print.
func (f *Frame) AppendPlace(dst []byte) []byte {
	return strconv.AppendUint(append(append(dst, f.path.text...), ':'), uint64(f.Line), 10)
}

func (f *Frame) appendLine(dst []byte) []byte {
	return append(f.AppendPlace(append(f.AppendFunction(dst), '\t')), '\n')
}

// AppendText appends a line for each frame, after the prefix.
func (a *Answer) AppendText(dst, prefix []byte) []byte {
	for i := range a.Frames {
		dst = a.Frames[i].appendLine(append(dst, prefix...))
	}
	return dst
}

// AppendJSON appends the answer as one line.
func (a *Answer) AppendJSON(dst []byte) []byte {
	dst = address.Append(append(dst, `{"address":"`...), a.Address)
	dst = address.Append(append(dst, `","start":"`...), a.Start)
	dst = append(dst, `","frames":[`...)
	for i, f := range a.Frames {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(dst, `{"function":"`...), names.JSON(f.Function)...)
		dst = append(append(dst, `","name":"`...), names.JSON(f.Name)...)
		dst = append(append(dst, `","file":"`...), names.JSON(f.File)...)
		dst = strconv.AppendUint(append(dst, `","line":`...), uint64(f.Line), 10)
		dst = append(strconv.AppendBool(append(dst, `,"inlined":`...), i < len(a.Frames)-1), '}')
	}
	return append(dst, "]}\n"...)
}
