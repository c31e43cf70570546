package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
)

// Executable returns the program or library with a build ID from debuginfod, or [fs.ErrNotExist].
// Unlike a debug file it is kept in the cache as it is, since unwinding needs more of it than a conversion has.
func (l *Loader) Executable(ctx context.Context, id object.ID) (*os.File, error) {
	a := attempt{Loader: l}
	return a.downloadExecutable(ctx, id)
}

func (a *attempt) downloadExecutable(ctx context.Context, id object.ID) (*os.File, error) {
	if a.Debuginfod == nil || id == "" {
		return nil, fs.ErrNotExist
	}
	name := fmt.Sprint("executable ", id)
	key := sha256.Sum256([]byte(name))
	defer a.Cache.Lock(ctx, key, store.PatienceFor(0))()
	if f := a.cachedFile(ctx, key); f != nil {
		return f, nil
	}
	f, err := a.downloadUnlessMissed(fmt.Sprintf("missing %s %v", name, a.Debuginfod), func() (*os.File, error) {
		return a.Debuginfod.FetchExecutable(ctx, id)
	})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// The cache needs a file that cannot change, which one in a file:// server's folder can.
	sealed, err := sealedCopy(f, object.MaxSectionSize)
	if err == nil {
		a.Cache.Put(key, name, sealed)
	}
	return sealed, err
}

// cachedFile returns a copy of an entry, or nil. One that is damaged is a miss.
func (a *attempt) cachedFile(ctx context.Context, key pool.Key) *os.File {
	content, _ := a.Cache.Get(ctx, key) // the cache has logged its error
	if content == nil {
		return nil
	}
	defer content.Close()
	f, _ := sealedCopy(content, content.Size())
	return f
}

func sealedCopy(content io.ReaderAt, most int64) (*os.File, error) {
	return mmap.Fill(func(f *os.File) error {
		_, err := io.Copy(f, io.NewSectionReader(content, 0, most))
		return err
	})
}
