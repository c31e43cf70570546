package logfilter

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/infer"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/machine"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// An image is a binary as it is stored, which takes no conversion to read. Its
// bytes are mapped, so they are read inside mmap.Guard.
type image struct {
	*object.File
	target symbolizer.Target
	file   symbolizer.File
	code   *machine.Code

	index indexState

	// These are read at their first use.
	inferable func() *infer.Binary // nil if its code cannot be read
	banners   []string             // of a kernel
	needed    []string             // libraries
	hash      string
}

func openImage(engine *symbolizer.Symbolizer, target symbolizer.Target) (*image, error) {
	f, file, err := engine.OpenFile(target.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	opened, err := object.Open(f, target.Arch)
	if err != nil {
		return nil, err
	}
	return &image{
		File: opened, target: target, file: file,
		code:      machine.NewCode(opened.Arch, opened.CodeAt),
		inferable: sync.OnceValue(func() *infer.Binary { return infer.NewBinary(opened) }),
	}, nil
}

// Close also lets go of the index.
func (img *image) Close() {
	if img.index.cached != nil {
		img.index.cached.Close()
	}
	img.File.Close()
}

// fileHash returns the file's SHA-256 in hex, or "" if it cannot be read.
func (img *image) fileHash() string {
	if img.hash != "" {
		return img.hash
	}
	_ = mmap.Guard(func() error { // a file that has been cut short has none
		sum := sha256.Sum256(img.Bytes())
		img.hash = hex.EncodeToString(sum[:])
		return nil
	})
	return img.hash
}

// An imageCache keeps images open between traces, since a compressed module takes
// far longer to open than to answer. Only trim closes any, so that a trace can use as many as it needs.
type imageCache struct {
	engine *symbolizer.Symbolizer
	open   *simplelru.LRU[imageKey, *image]
	// seen has what each path has led to since input last came. No later file can be what that input is about.
	seen map[symbolizer.Target]*image
}

// maxImages is how many stay open between traces.
const maxImages = 64

func newImageCache(engine *symbolizer.Symbolizer) *imageCache {
	return &imageCache{engine: engine, open: newLRU[imageKey, *image](math.MaxInt), seen: map[symbolizer.Target]*image{}}
}

type imageKey struct {
	symbolizer.File
	arch string
}

// get returns the file that is at a target, or has been since the last recheck. It lasts until the next trim.
func (c *imageCache) get(target symbolizer.Target) (*image, error) {
	if img := c.seen[target]; img != nil {
		return img, nil
	}
	img, err := c.getNow(target)
	c.seen[target] = img
	return img, err
}

// recheck makes get look at each path again.
func (c *imageCache) recheck() { clear(c.seen) }

func (c *imageCache) getNow(target symbolizer.Target) (*image, error) {
	file, err := c.engine.Stat(target.Path)
	if err != nil {
		return nil, err
	}
	if img, ok := c.open.Get(imageKey{file, target.Arch}); ok {
		return img, nil
	}
	img, err := openImage(c.engine, target)
	if err != nil {
		return nil, err
	}
	key := imageKey{img.file, target.Arch}
	if earlier, ok := c.open.Get(key); ok { // the path has just come to lead to it again
		img.Close()
		return earlier, nil
	}
	c.open.Add(key, img)
	return img, nil
}

// trim closes all but the most recently used images.
func (c *imageCache) trim(keep int) {
	for c.open.Len() > keep {
		_, img, _ := c.open.RemoveOldest()
		img.Close()
		c.recheck()
	}
}

// section returns a section's contents, or nil.
func (img *image) section(name string) []byte {
	if img == nil {
		return nil
	}
	contents, _ := img.Section(name).Bytes() // what cannot be read is no evidence
	return contents
}

// mayExport reports whether other binaries may be able to call a function by its name.
func (img *image) mayExport(name string) bool {
	return bytes.Contains(img.section(".dynstr"), []byte(name+"\x00"))
}

// isIFUNC reports whether a symbol only chooses the code that its callers get.
func (img *image) isIFUNC(name string) bool {
	symbols, _ := img.Symbols() // those that it could read
	return slices.ContainsFunc(symbols, func(s object.Symbol) bool { return s.Kind == object.Indirect && string(s.Name) == name })
}
