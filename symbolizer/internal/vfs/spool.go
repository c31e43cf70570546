package vfs

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/scratch"
)

// minOwnFile is the size from which a member gets a file of its own, which spares copying it.
// Smaller ones share a file, since an archive can have more of them than a process has descriptors.
const minOwnFile = 16 << 20

// A spool holds unpacked members on disk, by number. The zero spool is empty. Only one goroutine may add to it.
type spool struct {
	extents    sync.Map // from int to extent
	shared     *os.File // nil until it is needed
	sharedSize int64
	size       atomic.Int64
}

type extent struct {
	file         *os.File
	offset, size int64
}

func (s *spool) add(number int, content io.Reader, size int64) (err error) {
	e := extent{size: size}
	if size >= minOwnFile {
		e.file, err = copyOf(content, size)
	} else {
		e, err = s.addShared(content, size)
	}
	if err == nil {
		s.extents.Store(number, e)
		s.size.Add(size)
	}
	return err
}

func (s *spool) addShared(content io.Reader, size int64) (e extent, err error) {
	if s.shared == nil {
		s.shared, err = scratch.Create()
		if err != nil {
			return e, err
		}
	}
	e = extent{file: s.shared, offset: s.sharedSize, size: size}
	s.sharedSize += size
	return e, write(s.shared, content, size)
}

func (s *spool) has(number int) bool {
	_, ok := s.extents.Load(number)
	return ok
}

// open returns a file that holds just one member, and outlives the spool.
func (s *spool) open(number int) (*os.File, error) {
	value, _ := s.extents.Load(number)
	e := value.(extent)
	if e.size >= minOwnFile {
		return mmap.Dup(e.file)
	}
	return copyOf(io.NewSectionReader(e.file, e.offset, e.size), e.size)
}

func (s *spool) close() {
	for _, value := range s.extents.Range {
		_ = value.(extent).file.Close() // nothing in it is to last
	}
	_ = s.shared.Close() // it may be nil, or closed
}

// copyOf returns a file without a name that holds some content.
func copyOf(content io.Reader, size int64) (*os.File, error) {
	f, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	if err := write(f, content, size); err != nil {
		_ = f.Close() // nothing in it is to last
		return nil, err
	}
	return f, nil
}

// write reads to the content's end, where a member of a zip file has its checksum verified.
func write(f *os.File, content io.Reader, size int64) error {
	if err := scratch.CheckRoom(f, size); err != nil {
		return err
	}
	// Without its ReadFrom, the file takes our larger buffer, and its errors alone are PathErrors.
	n, err := io.CopyBuffer(struct{ io.Writer }{f}, content, make([]byte, min(size+1, 1<<20)))
	if err == nil && n != size {
		return archive.ErrCutOff
	}
	return err
}
