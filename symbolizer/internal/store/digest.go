package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gsymfs/gsymfs/internal/access"
)

const (
	// minNotedSize is the size at which hashing a file costs more than asking the cache for its digest.
	minNotedSize = 256 << 10
	// minSharedSize is the size at which it costs more than waiting for another process to do it.
	minSharedSize = 16 << 20
)

// How long the cache keeps a digest. That bounds the harm of a file system whose times miss a write, as a network's can.
const (
	BinaryLife = 24 * time.Hour
	// ArchiveLife is longer, since a search meets every archive, and no tool patches one in place.
	ArchiveLife = 30 * 24 * time.Hour
)

// A Digester hashes files, and remembers each digest by the file's stamp.
type Digester struct {
	memory *lru.Cache[access.Stamp, access.Digest]
	cache  Cache
}

// NewDigester returns a Digester that shares its digests with other processes through a cache.
func NewDigester(cache Cache) *Digester {
	memory, _ := lru.New[access.Stamp, access.Digest](1 << 15) // fails only for a size below 1
	return &Digester{memory: memory, cache: cache}
}

// A File lends an open file to use.
type File func(use func(*os.File) error) error

// Opened returns the File for one that is open already.
func Opened(f *os.File) File { return func(use func(*os.File) error) error { return use(f) } }

func noteName(stamp access.Stamp) string { return fmt.Sprintf("digest of %x", stamp) }

// Digest returns that of a stamped file, which it reads only if it must.
func (d *Digester) Digest(ctx context.Context, file File, stamp access.Stamp, life time.Duration) (digest access.Digest, err error) {
	if known, ok := d.Known(ctx, stamp); ok {
		return known, nil
	}
	if stamp.Size >= minSharedSize {
		defer d.cache.Lock(ctx, sha256.Sum256([]byte(noteName(stamp))), PatienceFor(stamp.Size))()
		if known, ok := d.Known(ctx, stamp); ok {
			return known, nil
		}
	}
	err = file(func(f *os.File) error {
		digest, err = stamp.Digest(f)
		return err
	})
	if err != nil {
		return digest, err
	}
	d.memory.Add(stamp, digest)
	if stamp.Size >= minNotedSize {
		d.cache.PutNote(noteName(stamp), digest[:], life)
	}
	return digest, nil
}

// Known returns a file's digest if memory or the cache has it.
func (d *Digester) Known(ctx context.Context, stamp access.Stamp) (digest access.Digest, ok bool) {
	if digest, ok = d.memory.Get(stamp); ok || stamp.Size < minNotedSize {
		return digest, ok
	}
	name := noteName(stamp)
	notes, _ := d.cache.Notes(ctx, name) // without them, we hash
	if copy(digest[:], notes[name]) < len(digest) {
		return access.Digest{}, false
	}
	d.memory.Add(stamp, digest)
	return digest, true
}
