package fs

import (
	"errors"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// A form is a kind of answer, and says what its subject is.
type form uint8

const (
	textForm     form = iota // a link-time address
	jsonForm                 // the same
	functionForm             // a function's number
	inlinedForm              // an inlined name's number
)

// An answer is a file in one of a binary's sub-folders. Only the latest few are
// remembered; any other is made again when it is needed.
type answer struct {
	*tree
	binary  *resolve.Binary
	form    form
	subject uint64
	data    []byte // nil until rendered
}

func (a *answer) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, size: int64(len(a.data)), time: a.binary.Changed}
}

// render fills in the file's bytes, given its binary held.
func (a *answer) render(m *module.Module) (err error) {
	var data []byte
	switch a.form {
	case functionForm:
		data, err = m.AppendFunction(nil, int(a.subject))
	case inlinedForm:
		data, err = m.AppendInlined(nil, int(a.subject))
	default:
		const usualFrames, usualLine = 6, 160
		found := module.Answer{Frames: make([]module.Frame, 0, usualFrames)}
		if err = m.Lookup(a.subject, &found); a.form == jsonForm {
			data = found.AppendJSON(make([]byte, 0, 2*usualLine*len(found.Frames)))
		} else {
			data = found.AppendText(make([]byte, 0, usualLine*len(found.Frames)), nil)
		}
	}
	a.data = data
	return err
}

func (a *answer) read(r *request) (content, error) {
	b, err := a.hold(r, a.binary)
	if err != nil {
		return content{}, err
	}
	if a.data == nil {
		err = a.render(b.Module)
	}
	if err != nil {
		b.Release()
		return content{}, err
	}
	// The hold lets fstat work on an open file whose binary has been replaced.
	return content{data: a.data, release: b.Release}, nil
}

func (a *answer) open(r *request) (content, error) {
	if a.form == textForm || a.form == jsonForm {
		defer a.resolver.Stats.Lookups.Done(time.Now())
	}
	return a.read(r)
}

func (a *answer) measure(r *request) (attributes, error) {
	c, err := a.read(r)
	if err == nil {
		c.release()
	}
	return a.attributes(), err
}

// An addressFolder is lookup/ or one of its three variants.
type addressFolder struct {
	*binaryFolder
	mode resolve.Mode
}

func (f addressFolder) list(*request) (listing, error) { return listing{}, nil }

func (f addressFolder) lookup(r *request, name string) (node, error) {
	a := &answer{tree: f.tree, form: textForm}
	if stem := len(name) - len(".json"); stem > 0 && strings.EqualFold(name[stem:], ".json") {
		name, a.form = name[:stem], jsonForm
	}
	spec, err := address.Parse(strings.TrimSpace(name)) // a line of a CRLF file ends in \r
	if err != nil {
		return nil, err
	}
	spec.Function = names.FromFileName(spec.Function)
	if a.binary, err = f.converted(r, f.target); err != nil {
		return nil, err
	}
	defer a.binary.Release()
	start := time.Now()
	if a.subject, err = a.binary.Address(spec, f.mode); err == nil {
		err = a.render(a.binary.Module)
	}
	if errors.Is(err, gsym.ErrNotFound) { // a hit is counted when it is opened
		f.resolver.Stats.Lookups.Done(start)
	}
	return a, err
}

// A nameFolder is functions/ or inlined/.
type nameFolder struct {
	*binaryFolder
	form form
}

func (f nameFolder) list(r *request) (l listing, err error) {
	b, err := f.converted(r, f.target)
	if err != nil {
		return l, err
	}
	defer b.Release()
	if f.form == functionForm {
		l.names, err = b.Module.FunctionNames()
	} else {
		l.names, err = b.Module.InlinedNames()
	}
	return l, err
}

func (f nameFolder) lookup(r *request, name string) (node, error) {
	b, err := f.converted(r, f.target)
	if err != nil {
		return nil, err
	}
	defer b.Release()
	find := b.Module.FindFunction
	if f.form == inlinedForm {
		find = b.Module.FindInlined
	}
	i, err := find(name)
	if err != nil {
		return nil, err
	}
	a := &answer{tree: f.tree, binary: b, form: f.form, subject: uint64(i)}
	err = a.render(b.Module)
	return a, err
}
