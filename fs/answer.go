package fs

import (
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A form is a kind of answer, and says what its subject is.
type form uint8

const (
	textForm     form = iota // a link-time address
	jsonForm                 // the same
	functionForm             // a function's number
	inlinedForm              // an inlined name's number
	sourceForm               // a source file's number
)

// An answer is a file in one of a binary's sub-folders. Only the latest few are
// remembered; any other is made again when it is needed.
type answer struct {
	*tree
	binary  *symbolizer.Info
	form    form
	subject uint64
	size    int64  // 0 until measured
	data    []byte // nil until rendered

	uncachedName bool
}

func (t *tree) newAnswer(b *symbolizer.Binary, f form, subject uint64) (*answer, error) {
	a := &answer{tree: t, binary: b.Info(), form: f, subject: subject}
	return a, a.findSize(b)
}

// findSize renders the answer only if it must, since ls -l asks for the size of thousands.
func (a *answer) findSize(b *symbolizer.Binary) error {
	if size, known := knownSize(b, a.form, a.subject); known {
		a.size = size
		return nil
	}
	return a.render(b)
}

func (a *answer) render(b *symbolizer.Binary) (err error) {
	if a.data == nil {
		a.data, err = renderAnswer(b, a.form, a.subject)
	}
	a.size = int64(len(a.data))
	return err
}

func (a *answer) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, size: a.size, time: a.binary.Changed, uncachedName: a.uncachedName}
}

func (a *answer) open(r *request) (content, error) {
	if a.form == textForm || a.form == jsonForm {
		defer a.stats.addLookup(time.Now())
	}
	b, err := a.symbolizer.Reopen(r, a.binary)
	if err != nil {
		return content{}, err
	}
	if err := a.render(b); err != nil {
		b.Close()
		return content{}, err
	}
	// The binary stays open so that fstat works on an open file whose binary has been replaced.
	return content{data: a.data, binary: b}, nil
}

func (a *answer) measure(r *request) (attributes, error) {
	b, err := a.symbolizer.Reopen(r, a.binary)
	if err != nil {
		return attributes{}, err
	}
	defer b.Close()
	err = a.findSize(b)
	return a.attributes(), err
}

// A nameFolder is functions/ or inlined/.
type nameFolder struct {
	*binaryFolder
	form form
}

func (f nameFolder) list(r *request) (l listing, err error) {
	b, err := f.symbolizer.OpenWhole(r, f.target)
	if err != nil {
		return l, err
	}
	defer b.Close()
	if f.form == functionForm {
		l.names, err = b.FunctionNames()
	} else {
		l.names, err = b.InlinedNames()
	}
	return l, err
}

func (f nameFolder) lookup(r *request, name string) (node, error) {
	b, err := f.symbolizer.OpenWhole(r, f.target)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	find := b.FindFunction
	if f.form == inlinedForm {
		find = b.FindInlined
	}
	i, err := find(name)
	if err != nil {
		return nil, err
	}
	return f.newAnswer(b, f.form, uint64(i))
}
