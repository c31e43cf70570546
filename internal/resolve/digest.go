package resolve

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// A digest stands for a file's content.
type digest [sha256.Size]byte

// hashFile hashes the hashes of a file's blocks, so that all cores can share the work.
func hashFile(f *os.File, size int64) (digest, error) {
	const block = 4 << 20
	blocks := int((size + block - 1) / block)
	sums := make([]byte, blocks*sha256.Size)
	err := parallel.For(blocks, func() []byte { return make([]byte, min(size, 128<<10)) }, func(buf []byte, i int) error {
		sum := sha256.New()
		_, err := io.CopyBuffer(sum, io.NewSectionReader(f, int64(i)*block, block), buf)
		copy(sums[i*sha256.Size:], sum.Sum(nil))
		return err
	})
	return sha256.Sum256(sums), err
}

// A hashed input is an open file, and what it was when it was hashed.
type hashed struct {
	convert.Input
	identity access.Identity
	digest   digest
	settled  bool
}

type inputs []hashed

const (
	// noteFrom is the size at which hashing a file costs more than asking the cache for its digest.
	noteFrom = 16 << 20
	noteLife = 30 * 24 * time.Hour
)

func (h *hashed) noteName() string { return fmt.Sprint("digest ", h.identity) }

// hash gives each input its digest, from memory or the cache if its identity is known.
func (r *Resolver) hash(files []convert.Input) (inputs, error) {
	in := make(inputs, len(files))
	var asked []string
	for i, file := range files {
		h := &in[i]
		identity, err := access.IdentityOf(file.File)
		if err != nil {
			return nil, err
		}
		h.Input, h.identity, h.settled = file, identity, identity.SettledAt(time.Now())
		if h.digest, _ = r.digests.Get(identity); h.digest == (digest{}) && h.settled && identity.Size >= noteFrom {
			asked = append(asked, h.noteName())
		}
	}
	notes := r.notes(asked...)
	for i := range in {
		h := &in[i]
		if h.digest != (digest{}) {
			continue
		}
		if copy(h.digest[:], notes[h.noteName()]) == 0 {
			var err error
			if h.digest, err = hashFile(h.File, h.identity.Size); err != nil {
				return nil, err
			}
			if h.settled && h.identity.Size >= noteFrom {
				r.putNote(cache.Note{Name: h.noteName(), Value: h.digest[:], Life: noteLife})
			}
		}
		if h.settled {
			r.digests.Add(h.identity, h.digest)
		}
	}
	return in, nil
}

func (r *Resolver) notes(names ...string) map[string][]byte {
	if r.Store == nil {
		return nil
	}
	return r.Store.Notes(r.ctx, names...)
}

func (r *Resolver) putNote(note cache.Note) {
	if r.Store != nil {
		r.Store.PutNote(note)
	}
}

// key covers all that a result depends on. Never a path, never a time.
func (in inputs) key(arch string) cache.Key {
	text := fmt.Appendf(nil, "gsymfs %d %s\n", convert.Version, arch)
	for _, h := range in {
		text = fmt.Appendf(text, "%d %x %x\n", h.Role, h.digest, h.Units)
	}
	return sha256.Sum256(text)
}

var errChanged = errors.New("it keeps changing while it is read")

// verify checks that the files still hold what was hashed.
func (in inputs) verify() error {
	for _, h := range in {
		if now, err := access.IdentityOf(h.File); err != nil || now != h.identity {
			return errChanged
		}
		if !h.settled {
			if now, err := hashFile(h.File, h.identity.Size); err != nil || now != h.digest {
				return errChanged
			}
		}
	}
	return nil
}
