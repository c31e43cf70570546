package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/gsymfs/gsymfs/internal/packed"
)

// A Zip is a zip file, the one kind of archive whose members can be read in any order.
type Zip struct{ files []*zip.File }

// OpenZip reads a zip file's directory. It returns nil for any other file.
func OpenZip(f *io.SectionReader) (*Zip, error) {
	start := make([]byte, 4)
	if _, err := f.ReadAt(start, 0); err != nil || !isZip(start) {
		return nil, err
	}
	r, err := openZip(f)
	if err != nil {
		return nil, explain(err)
	}
	return &Zip{r.File}, nil
}

// Open returns the content of the member that [Walk] gives a number.
func (z *Zip) Open(number int) (io.ReadCloser, error) {
	if number >= len(z.files) {
		return nil, ErrCutOff
	}
	return z.files[number].Open()
}

// isZip also takes a file with no members.
func isZip(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("PK\x05\x06"))
}

func readZip(f *io.SectionReader, visit Visitor) error {
	r, err := openZip(f)
	if err != nil {
		return err
	}
	for _, file := range r.File {
		if err := visitZipped(file, visit); err != nil {
			return err
		}
	}
	return nil
}

// openZip reads the directory, which shows every reason for a refusal before anything is unpacked.
func openZip(f *io.SectionReader) (*zip.Reader, error) {
	stored := &rationed{ReaderAt: f, left: maxNames} // the library holds the whole directory in memory
	r, err := zip.NewReader(stored, f.Size())
	switch {
	case errors.Is(err, zip.ErrFormat):
		return nil, errors.New("the directory at its end is missing or unreadable, as when a copy is cut off")
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // we clean each name
		return nil, err
	case len(r.File) > MaxMembers:
		return nil, ErrTooMany
	}
	stored.unlimited = true
	room := uint64(MaxSize)
	for _, file := range r.File {
		const encrypted = 1 << 0
		switch {
		case file.Flags&encrypted != 0:
			return nil, refusal("it is encrypted")
		case file.Method != zip.Store && zipMethods[file.Method] == nil:
			return nil, refusal(fmt.Sprintf("%q is compressed by method %d, which is not read", file.Name, file.Method))
		case file.UncompressedSize64 > room:
			return nil, ErrTooLarge
		}
		room -= file.UncompressedSize64
	}
	for method, decompressor := range zipMethods {
		r.RegisterDecompressor(method, decompressor)
	}
	return r, nil
}

const zipBzip2, zipXZ = 12, 95

var zipMethods = map[uint16]zip.Decompressor{
	zip.Deflate:          flate.NewReader,
	zipBzip2:             decompressor(packed.Bzip2),
	zstd.ZipMethodWinZip: decompressor(packed.Zstd),
	zipXZ:                decompressor(packed.XZ),
}

// decompressor leaves the error of a stream's header to its first read.
func decompressor(unpack packed.Unpacker) zip.Decompressor {
	return func(r io.Reader) io.ReadCloser {
		return &lazyReader{open: func() (io.ReadCloser, error) { return unpack(r) }}
	}
}

func visitZipped(file *zip.File, visit Visitor) (err error) {
	m := Member{Name: strings.ReplaceAll(file.Name, `\`, "/"), Size: int64(file.UncompressedSize64)} // as PowerShell has written them
	if file.Modified.Location() != time.UTC {                                                        // which stands for MS-DOS's local time, in steps of two seconds
		m.Modified = file.Modified.Unix()
	}
	content := &lazyReader{open: file.Open}
	defer content.Close()
	switch mode := file.Mode(); {
	case strings.HasSuffix(m.Name, "/"):
	case mode&fs.ModeSymlink != 0:
		m.Kind = Symlink
		m.Target, err = readTarget(content)
	case mode.IsRegular() && file.Method == zip.Store:
		m.Kind = Regular
		m.Offset, err = file.DataOffset()
	case mode.IsRegular():
		m.Kind = Regular
	}
	if err != nil {
		return err
	}
	return visit(m, content)
}

// readTarget reads a link's text, or enough to show that it is too long.
func readTarget(content io.Reader) (string, error) {
	target, err := io.ReadAll(io.LimitReader(content, maxPath))
	return string(target), err
}

// A lazyReader spares opening a member that nobody reads.
type lazyReader struct {
	open   func() (io.ReadCloser, error)
	opened io.ReadCloser
}

func (r *lazyReader) Read(p []byte) (int, error) {
	if r.opened == nil {
		opened, err := r.open()
		if err != nil {
			return 0, err
		}
		r.opened = opened
	}
	return r.opened.Read(p)
}

func (r *lazyReader) Close() error {
	if r.opened == nil {
		return nil
	}
	return r.opened.Close()
}

// A rationed file lets only so many bytes be read.
type rationed struct {
	io.ReaderAt
	left      int
	unlimited bool
}

func (f *rationed) ReadAt(p []byte, offset int64) (int, error) {
	f.left -= len(p)
	if f.left < 0 && !f.unlimited {
		return 0, errLongNames
	}
	return f.ReaderAt.ReadAt(p, offset)
}
