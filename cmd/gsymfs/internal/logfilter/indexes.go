package logfilter

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/infer"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

const (
	// minCachedCode is the size of code at which a search takes as long as to get its index from the cache.
	minCachedCode = 2 << 20
	// searchesPerIndex is how many searches take as long as to make an index.
	searchesPerIndex = 10
)

// An indexer gives binaries their indexes of calls. A first trace is answered without, since that is ten times as quick.
type indexer struct {
	store *cache.Store // nil for none
}

// indexState is what an indexer knows of an image.
type indexState struct {
	searches int
	cached   cache.Content // nil unless the store has the index
	stored   bool          // it has been put there
}

// prepare is called before each search of an image, inside mmap.Guard.
func (x indexer) prepare(ctx context.Context, img *image) {
	code := img.inferable()
	img.index.searches++
	switch {
	case img.index.searches == 1 && x.isWorthCaching(img):
		img.index.cached, _ = x.store.Get(ctx, indexKey(img)) // the store logs an error
		if img.index.cached != nil {
			code.UseIndex(img.index.cached)
		}
	case img.index.searches == searchesPerIndex && !code.HasIndex():
		code.UseIndex(bytes.NewReader(x.make(img)))
	}
}

func (x indexer) isWorthCaching(img *image) bool {
	return x.store != nil && img.inferable().CodeSize() >= minCachedCode
}

func (x indexer) make(img *image) []byte {
	index := img.inferable().MakeIndex()
	img.index.stored = true
	if !x.isWorthCaching(img) {
		return index
	}
	entry, err := mmap.Fill(func(f *os.File) error {
		_, err := f.Write(index)
		return err
	})
	if err == nil { // if not, the next run searches the code again
		x.store.Put(indexKey(img), "the calls of "+img.target.Path, entry)
		entry.Close()
	}
	return index
}

// storeMissing leaves the next run an index of each large binary that this one had to read.
func (x indexer) storeMissing(images []*image) {
	_ = parallel.Each(len(images), func(i int) error {
		img := images[i]
		if img.index.searches == 0 || img.index.stored || img.inferable().HasIndex() || !x.isWorthCaching(img) {
			return nil
		}
		_ = mmap.Guard(func() error { // a file that has been cut short needs no index
			x.make(img)
			return nil
		})
		return nil
	})
}

// indexKey goes by the file's identity, since to hash its code would take longer than to search it. Unlike a conversion,
// an index answers nothing: what it proposes is tried on the code.
func indexKey(img *image) cache.Key {
	file := img.file
	return sha256.Sum256(fmt.Appendf(nil, "calls %d %d %d %d %d %s %v",
		infer.IndexVersion, file.Device, file.Inode, file.Size, file.Changed.UnixNano(), img.Arch, img.ID))
}
