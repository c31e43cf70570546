package resolve

import (
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/cache"
	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
)

// A hashed input is a file, and what it was when it was hashed.
type hashed struct {
	locate.Input
	stamp  access.Stamp
	digest access.Digest
}

type inputs []hashed

const (
	// noteFrom is the size at which hashing a file costs more than asking the cache for its digest.
	noteFrom = 16 << 20
	noteLife = 30 * 24 * time.Hour
	// digestLife bounds the harm of a file system whose times miss a write, as a network's can.
	digestLife = 24 * time.Hour
)

func (h *hashed) noteName() string { return fmt.Sprintf("digest of %x", h.stamp) }

// hash gives each input its digest, from memory or the cache if its stamp is known.
func (l *loader) hash(files []locate.Input) (inputs, error) {
	in := make(inputs, len(files))
	var asked []string
	for i, file := range files {
		stamp, err := l.watch.stampOf(file.File)
		if err != nil {
			return nil, err
		}
		digest, known := l.digests.Get(stamp)
		in[i] = hashed{file, stamp, digest}
		if !known && stamp.Size >= noteFrom {
			asked = append(asked, in[i].noteName())
		}
	}
	notes := l.notes(asked...)
	for i := range in {
		if err := l.fillDigest(&in[i], notes); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// fillDigest gives an input the digest that memory lacked, from a note or else from its content.
func (r *Resolver) fillDigest(h *hashed, notes map[string][]byte) (err error) {
	if h.digest != (access.Digest{}) {
		return nil
	}
	if note := notes[h.noteName()]; len(note) == len(h.digest) {
		h.digest = access.Digest(note)
	} else {
		err = h.Use(func(f *os.File) error {
			h.digest, err = h.stamp.Digest(f)
			return err
		})
		if err != nil {
			return err
		}
		if h.stamp.Size >= noteFrom {
			r.putNote(h.noteName(), h.digest[:], digestLife)
		}
	}
	r.digests.Add(h.stamp, h.digest)
	return nil
}

// key covers all that a result depends on. Never a path, never a time.
func (in inputs) key(arch string) cache.Key {
	text := fmt.Appendf(nil, "gsymfs %d %s\n", convert.Version, arch)
	for _, h := range in {
		text = fmt.Appendf(text, "%d %x %x\n", h.Role, h.digest, h.Units)
	}
	return sha256.Sum256(text)
}

var errChanged = access.ErrChanged

// verify checks that the files still hold what was hashed.
func (in inputs) verify() error {
	for _, h := range in {
		if err := h.Use(h.verify); err != nil {
			return err
		}
	}
	return nil
}

func (h *hashed) verify(f *os.File) error {
	identity, err := access.IdentityOf(f)
	if err == nil && identity != h.stamp.Identity {
		return errChanged
	}
	if err != nil || h.stamp.Settled() {
		return err
	}
	// What is stored under the key must not rest on a checksum, which can be forged.
	digest, err := h.stamp.Digest(f)
	if err == nil && digest != h.digest {
		return errChanged
	}
	return err
}
