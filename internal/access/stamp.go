package access

import (
	"crypto/sha256"
	"hash"
	"io"
	"os"

	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/parallel"
)

// A Stamp is equal to another only if the file held the same bytes at both times.
// It costs a few system calls for a file that has settled, and otherwise a quick
// pass over the content. The zero Stamp is no file's.
type Stamp struct {
	Identity
	checksum Digest // zero if the file had settled
}

// A Digest stands for a file's content.
type Digest [sha256.Size]byte

// StampOf stamps an open file. Take the stamp first, and read the file after.
func StampOf(f *os.File) (Stamp, error) {
	identity, err := fileid.Of(f)
	if err != nil || Settle(f, identity) {
		return Stamp{Identity: identity}, err
	}
	return checksummed(f, identity)
}

// StampOfScratch is [StampOf] for a file that is soon to be deleted, and so is not worth writing back.
func StampOfScratch(f *os.File) (Stamp, error) {
	identity, err := fileid.Of(f)
	if err != nil {
		return Stamp{}, err
	}
	return checksummed(f, identity)
}

func checksummed(f *os.File, identity Identity) (Stamp, error) {
	sums, err := hashBlocks(f, identity.Size, newChecksum)
	return Stamp{identity, sums[0]}, err
}

// Settled reports whether the identity alone will show any later change.
func (s Stamp) Settled() bool { return s.checksum == Digest{} }

// Digest hashes the content of the stamped file.
func (s Stamp) Digest(f *os.File) (Digest, error) {
	if s.Settled() {
		sums, err := hashBlocks(f, s.Size, sha256.New)
		return sums[0], err
	}
	// One pass feeds both, so that the digest is of the very bytes that were stamped.
	sums, err := hashBlocks(f, s.Size, sha256.New, newChecksum)
	if err == nil && sums[1] != s.checksum {
		err = fileid.ErrChanged
	}
	return sums[0], err
}

// Verify checks that content, which was read from f, is what was stamped.
func (s Stamp) Verify(f *os.File, content io.ReaderAt) error {
	if now, err := fileid.Of(f); err != nil || now != s.Identity {
		return fileid.ErrChanged
	}
	if s.Settled() {
		return nil
	}
	sums, err := hashBlocks(content, s.Size, newChecksum)
	if err != nil || sums[0] != s.checksum {
		return fileid.ErrChanged
	}
	return nil
}

func newChecksum() hash.Hash { return xxh3.New() }

// hashBlocks returns a digest for each kind of hash. It hashes the hashes of
// the content's blocks, so that all cores can share the work.
func hashBlocks(content io.ReaderAt, size int64, kinds ...func() hash.Hash) ([]Digest, error) {
	const block = 4 << 20
	blocks := make([][][]byte, (size+block-1)/block)
	newBuffer := func() []byte { return make([]byte, min(size, 128<<10)) }
	err := parallel.For(len(blocks), newBuffer, func(buf []byte, i int) (err error) {
		blocks[i], err = hashAll(io.NewSectionReader(content, int64(i)*block, block), buf, kinds)
		return err
	})
	digests := make([]Digest, len(kinds))
	if err != nil {
		return digests, err
	}
	for kind := range kinds {
		var joined []byte
		for _, sums := range blocks {
			joined = append(joined, sums[kind]...)
		}
		digests[kind] = sha256.Sum256(joined)
	}
	return digests, nil
}

// hashAll reads r once, and returns its sum under each kind of hash.
func hashAll(r io.Reader, buf []byte, kinds []func() hash.Hash) (sums [][]byte, err error) {
	hashes := make([]hash.Hash, len(kinds))
	writers := make([]io.Writer, len(kinds))
	for i, newHash := range kinds {
		hashes[i] = newHash()
		writers[i] = hashes[i]
	}
	_, err = io.CopyBuffer(io.MultiWriter(writers...), r, buf)
	for _, h := range hashes {
		sums = append(sums, h.Sum(nil))
	}
	return sums, err
}
