package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// An input is a file, and what it was when it was hashed.
type input struct {
	locate.Input
	stamp  access.Stamp
	digest access.Digest
}

type inputs []input

// key covers all that a conversion depends on. Never a path, never a time.
func (in inputs) key(arch string) pool.Key {
	text := fmt.Appendf(nil, "gsymfs %d %s\n", convert.Version, arch)
	for _, file := range in {
		text = fmt.Appendf(text, "%d %x %x\n", file.Role, file.digest, file.Units)
	}
	return sha256.Sum256(text)
}

// verify checks that the files still hold what was hashed.
func (in inputs) verify() error {
	for _, file := range in {
		if err := file.Use(file.verify); err != nil {
			return err
		}
	}
	return nil
}

func (in *input) verify(f *os.File) error {
	identity, err := fileid.Of(f)
	switch {
	case err != nil:
		return err
	case identity != in.stamp.Identity:
		return fileid.ErrChanged
	case in.stamp.Settled():
		return nil
	}
	// What is stored under the key must not rest on a checksum, which can be forged.
	digest, err := in.stamp.Digest(f)
	if err == nil && digest != in.digest {
		return fileid.ErrChanged
	}
	return err
}

const (
	// minNotedSize is the size at which hashing a file costs more than asking the cache for its digest.
	minNotedSize = 16 << 20
	// digestLife bounds the harm of a file system whose times miss a write, as a network's can.
	digestLife = 24 * time.Hour
)

func (in *input) noteName() string { return fmt.Sprintf("digest of %x", in.stamp) }

// A digester hashes files, and remembers each digest by the file's stamp.
type digester struct {
	memory *lru.Cache[access.Stamp, access.Digest]
	cache  Cache
}

func newDigester(cache Cache) *digester {
	return &digester{memory: newLRU[access.Stamp, access.Digest](), cache: cache}
}

// hash gives each file its digest.
func (d *digester) hash(ctx context.Context, watch *tracker.Watch, files []locate.Input) (inputs, error) {
	in := make(inputs, len(files))
	var asked []string
	for i, file := range files {
		stamp, err := watch.Stamp(file.File)
		if err != nil {
			return nil, err
		}
		in[i] = input{Input: file, stamp: stamp}
		if stamp.Size >= minNotedSize && !d.memory.Contains(stamp) {
			asked = append(asked, in[i].noteName())
		}
	}
	notes, _ := d.cache.Notes(ctx, asked...) // without them, we hash
	for i := range in {
		digest, err := d.digestOf(&in[i], notes[in[i].noteName()])
		if err != nil {
			return nil, err
		}
		in[i].digest = digest
		d.memory.Add(in[i].stamp, digest)
	}
	return in, nil
}

func (d *digester) digestOf(in *input, note []byte) (digest access.Digest, err error) {
	if known, ok := d.memory.Get(in.stamp); ok {
		return known, nil
	}
	if len(note) == len(digest) {
		return access.Digest(note), nil
	}
	err = in.Use(func(f *os.File) error {
		digest, err = in.stamp.Digest(f)
		return err
	})
	if err == nil && in.stamp.Size >= minNotedSize {
		d.cache.PutNote(in.noteName(), digest[:], digestLife)
	}
	return digest, err
}
