// Package archive reads the members of packages and archives, in order: deb, rpm, zip,
// and tar with any compression that package packed knows. It writes nothing.
//
// An archive is known by its content. Names are made safe here, so that none can
// lead outside its archive, and the limits are kept here too.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/internal/packed"
)

// The limits. The debug package of a distribution's kernel has some 7,000 members, of 8 GiB in all.
const (
	MaxMembers = 500_000
	MaxSize    = 32 << 30 // of all members, unpacked
	maxNames   = 64 << 20 // the bytes of all their names and links
)

// The errors for an archive that is past a limit.
var (
	ErrTooMany  = errors.New("it has more than the limit of 500,000 members")
	ErrTooLarge = fmt.Errorf("it unpacks to more than the limit of %d GiB", MaxSize>>30)
)

const errLongNames = refusal("the names of its members take more than the limit of 64 MiB")

// ErrCutOff means that an archive ends too soon.
var ErrCutOff = errors.New("it is cut off")

// ErrNotArchive means that a file is none of the kinds that this package reads.
var ErrNotArchive = errors.New("not an archive")

// A Kind is what a member is.
type Kind uint8

// The kinds of member.
const (
	Other Kind = iota // a folder or a device
	Regular
	Symlink
	HardLink
)

// A Member is an entry of an archive.
type Member struct {
	Kind   Kind
	Name   string // clean and relative
	Number int    // its place among all entries
	Size   int64
	// Modified is in seconds since 1970, or 0 if the archive does not say exactly.
	Modified int64
	// Target is a Symlink's text, or the Name of the Regular member that a HardLink shares.
	Target string
	// Offset is where a member of a zip file lies if it is not compressed, and otherwise 0.
	Offset int64
}

// A Visitor is given each member, and may read a Regular one's content until it returns.
type Visitor func(m Member, content io.Reader) error

// A format calls visit for every entry, with its name as it is stored.
type format func(f *io.SectionReader, visit Visitor) error

// Is reports whether a file is an archive. It unpacks no more than the first few bytes.
// Its name counts only if not even those can be unpacked, so that [Walk] can say what is wrong.
func Is(f io.ReaderAt, name string) (bool, error) {
	read, err := formatOf(f, HasName(name))
	return read != nil, err
}

// formatOf returns nil for no archive, and an error only if the file cannot be read.
func formatOf(f io.ReaderAt, isLikely bool) (format, error) {
	start := make([]byte, tarBlockSize)
	if _, err := f.ReadAt(start, 0); packed.IsIOError(err) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(start, []byte(debMagic)):
		return readDeb, nil
	case bytes.HasPrefix(start, []byte(rpmMagic)):
		return readRPM, nil
	case isZip(start):
		return readZip, nil
	case isTar(start):
		return readTar, nil
	case packed.UnpackerFor(start) == nil:
		return nil, nil
	}
	content, err := packed.OpenStart(f)
	if err == nil {
		defer content.Close()
		_, err = io.ReadFull(content, start)
	}
	switch {
	case packed.IsIOError(err):
		return nil, err
	case err == nil && isTar(start), err != nil && isLikely:
		return readTar, nil
	}
	return nil, nil
}

// Walk visits the files and links of an archive, and stops at the first error. A member's
// content is known to be sound only once Walk has returned nil, since checksums come last.
func Walk(ctx context.Context, f *io.SectionReader, visit Visitor) error {
	read, err := formatOf(f, true)
	if read == nil {
		return cmp.Or(err, ErrNotArchive)
	}
	var count, names int
	var size int64
	var visitorErr error
	err = read(io.NewSectionReader(interruptible{ctx, f}, 0, f.Size()), func(m Member, content io.Reader) error {
		m.Number = count
		count++
		if count > MaxMembers {
			return ErrTooMany
		}
		if m.Size < 0 || m.Size > MaxSize-size {
			return ErrTooLarge
		}
		size += m.Size
		names += len(m.Name) + len(m.Target)
		if names > maxNames {
			return errLongNames
		}
		if !m.clean() {
			return nil
		}
		visitorErr = visit(m, explained{content})
		return visitorErr
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case visitorErr != nil:
		return visitorErr
	}
	return explain(err)
}

// The longest path and name that Linux takes.
const maxPath, maxName = 4096, 255

const maxDepth = 128

// clean takes a member's names as if the archive were the root of a file system, and reports whether a folder could hold it.
func (m *Member) clean() bool {
	m.Name = cleanName(m.Name)
	if m.Kind == HardLink {
		m.Target = cleanName(m.Target)
	}
	isUnfit := func(name string) bool { return name == "" || len(name) > maxName || strings.Contains(name, "\x00") }
	steps := strings.Split(m.Name, "/")
	return m.Kind != Other && max(len(m.Name), len(m.Target)) < maxPath && len(steps) <= maxDepth && !slices.ContainsFunc(steps, isUnfit)
}

func cleanName(name string) string { return path.Clean("/" + name)[1:] }

// A refusal is a fault of an archive other than damage.
type refusal string

func (r refusal) Error() string { return string(r) }

// explain words what the libraries report.
func explain(err error) error {
	_, isRefusal := errors.AsType[refusal](err)
	switch {
	case err == nil || isRefusal || packed.IsIOError(err) || errors.Is(err, ErrTooMany) || errors.Is(err, ErrTooLarge):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return ErrCutOff
	}
	return fmt.Errorf("it is damaged: %w", err)
}

// An explained reader words its errors, so that a visitor can return them along with its own.
type explained struct{ io.Reader }

func (r explained) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, explain(err)
}

// unpack calls read with the content of a stream that may be compressed. It then goes on to the end, where the checksum is.
func unpack(f *io.SectionReader, read func(io.Reader) error) error {
	content, err := packed.Open(f)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := read(content); err != nil {
		return err
	}
	const maxPadding = 1 << 30
	n, err := io.CopyN(io.Discard, content, maxPadding)
	switch {
	case n == maxPadding:
		return refusal("over 1 GiB of data follows its last member")
	case errors.Is(err, io.EOF) || packed.IsTrailingData(err):
		return nil
	}
	return err
}

// An interruptible file fails once its context has ended.
type interruptible struct {
	ctx context.Context
	io.ReaderAt
}

func (f interruptible) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	return f.ReaderAt.ReadAt(p, offset)
}
