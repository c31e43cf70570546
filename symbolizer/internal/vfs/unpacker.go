package vfs

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/packed"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
)

// An unpacker is one pass over an archive, which goes on only as far as it is asked to.
// It keeps each member that may be of use, so that asking for them in any order costs no second pass.
type unpacker struct {
	file     *os.File
	spool    spool
	zip      func() (*archive.Zip, error) // nil for any other kind
	unpacked atomic.Int64                 // the bytes that its compressed members have come to

	mu      sync.Mutex
	next    func() (archive.Member, bool)
	stop    func()
	members []archive.Member // the files that were kept, and all links
	err     error            // why the pass ended
}

// newUnpacker takes over a file.
func newUnpacker(ctx context.Context, file *os.File, size int64) *unpacker {
	u := &unpacker{file: file}
	u.zip = sync.OnceValues(func() (*archive.Zip, error) { return archive.OpenZip(io.NewSectionReader(file, 0, size)) })
	u.next, u.stop = iter.Pull(func(yield func(archive.Member) bool) {
		keptNames := map[string]bool{}
		buffered := bufio.NewReaderSize(nil, peekSize)
		u.err = archive.Walk(ctx, io.NewSectionReader(file, 0, size), func(m archive.Member, content io.Reader) error {
			buffered.Reset(content)
			kept, err := u.keep(m, buffered)
			if !kept && keptNames[m.Name] { // it replaces one that was
				m.Kind, kept = archive.Other, true
			}
			if kept {
				keptNames[m.Name] = true
			}
			if kept && err == nil && !yield(m) {
				return errStopped
			}
			return err
		})
	})
	return u
}

var errStopped = errors.New("no more of the archive is wanted")

func (u *unpacker) keep(m archive.Member, content *bufio.Reader) (kept bool, err error) {
	if m.Kind != archive.Regular {
		return true, nil
	}
	isUseful, err := mayBeOfUse(content)
	if isUseful {
		err = u.spool.add(m.Number, content, m.Size)
	}
	return isUseful && err == nil, err
}

// peekSize holds the first block of a file that is compressed in any way.
const peekSize = 1 << 20

// mayBeOfUse reports whether a member starts as something does that a conversion can read.
func mayBeOfUse(content *bufio.Reader) (bool, error) {
	start, err := content.Peek(object.MagicSize)
	if packed.UnpackerFor(start) != nil {
		start, err = content.Peek(peekSize)
		start = unpackedStart(start)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	const cabinet, library = "MSCF", "!<arch>\n" // a symbol store packs a PDB in the one, and a debug map can name the other
	isContainer := bytes.HasPrefix(start, []byte(cabinet)) || bytes.HasPrefix(start, []byte(library))
	return object.StartsAsBinary(start) || gsym.HasMagic(start) || isContainer, nil
}

// unpackedStart returns nothing for a stream that is damaged.
func unpackedStart(stored []byte) []byte {
	content, err := packed.OpenStart(bytes.NewReader(stored))
	if err != nil {
		return nil
	}
	defer content.Close()
	start, _ := io.ReadAll(io.LimitReader(content, object.MagicSize))
	return start
}

// member returns the member at a place among those that are kept, or [errEnd].
func (u *unpacker) member(i int) (archive.Member, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for i >= len(u.members) {
		m, ok := u.next()
		if !ok {
			return m, cmp.Or(u.err, errEnd)
		}
		u.members = append(u.members, m)
	}
	return u.members[i], nil
}

// errEnd is not [io.EOF], which an archive that is cut off can give.
var errEnd = errors.New("the archive has no more members")

// open returns a copy of a member. In a zip file it goes straight there.
func (u *unpacker) open(file indexedFile) (*os.File, error) {
	zip, err := u.zip()
	if err != nil {
		return nil, err
	}
	if zip != nil {
		content, err := zip.Open(file.Number)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return copyOf(content, file.Size)
	}
	for i := 0; !u.spool.has(file.Number); i++ {
		if _, err := u.member(i); err != nil {
			return nil, err
		}
	}
	return u.spool.open(file.Number)
}

// Size is what the unpacker counts for in its pool, whose bound is meant for
// memory. The spool is on disk, and a package and its debug package must fit at any size.
func (u *unpacker) Size() int { return int(min(u.spool.size.Load()/8, pool.MaxBytes/2)) }

func (u *unpacker) Close() {
	u.stop()
	u.spool.close()
	_ = u.file.Close() // read-only
}
