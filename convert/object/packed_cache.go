package object

import (
	"context"
	"crypto/sha256"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

// lastUnpacked spares unpacking one binary for its ID, for its code and for
// its debug files, one after the other. A large one takes a second each time.
var lastUnpacked unpackedCache

// unpackedLife is how long a binary is kept after it was unpacked.
const unpackedLife = 3 * time.Second

// An unpackedCache keeps the latest binary, by the hash of its compressed bytes.
type unpackedCache struct {
	mu     sync.Mutex
	sum    [sha256.Size]byte
	binary *unpackedHandle // nil if there is none
}

func (c *unpackedCache) unpack(ctx context.Context, f *os.File) (*unpackedHandle, error) {
	hash := sha256.New()
	if _, err := io.Copy(hash, contextReader{ctx, io.NewSectionReader(f, 0, math.MaxInt64)}); err != nil {
		return nil, err
	}
	sum := [sha256.Size]byte(hash.Sum(nil))
	if known := c.get(sum); known != nil {
		return known, nil
	}
	region, err := unpackBinary(ctx, f)
	if err != nil {
		return nil, err
	}
	binary := newUnpackedHandle(region, new(atomic.Int32))
	c.put(sum, binary.clone())
	return binary, nil
}

func (c *unpackedCache) get(sum [sha256.Size]byte) *unpackedHandle {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.binary == nil || c.sum != sum {
		return nil
	}
	return c.binary.clone()
}

func (c *unpackedCache) put(sum [sha256.Size]byte, binary *unpackedHandle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.binary != nil {
		c.binary.Close()
	}
	c.sum, c.binary = sum, binary
	time.AfterFunc(unpackedLife, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.binary == binary {
			c.binary.Close()
			c.binary = nil
		}
	})
}

// An unpackedHandle is a reference to an unpacked binary, which is freed with its last one.
type unpackedHandle struct {
	*mmap.Region
	references *atomic.Int32
	release    sync.Once
}

func newUnpackedHandle(region *mmap.Region, references *atomic.Int32) *unpackedHandle {
	references.Add(1)
	return &unpackedHandle{Region: region, references: references}
}

func (h *unpackedHandle) clone() *unpackedHandle { return newUnpackedHandle(h.Region, h.references) }

// Close may be called again.
func (h *unpackedHandle) Close() {
	h.release.Do(func() {
		if h.references.Add(-1) == 0 {
			h.Region.Close()
		}
	})
}
