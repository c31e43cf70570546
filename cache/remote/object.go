package remote

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/zstd"
)

// maxObject bounds what an object unpacks to: a GSYM's 4 GiB, and its facts.
const maxObject = 5 << 30

var errDamaged = errors.New("it sent wrong bytes")

// An object is the SHA-256 of its name and its compressed bytes, then those bytes, in zstd.
func newSum(name string) hash.Hash {
	sum := sha256.New()
	sum.Write(append([]byte(name), 0))
	return sum
}

func pack(name string, data []byte) ([]byte, error) {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	object, sum := w.EncodeAll(data, make([]byte, sha256.Size, sha256.Size+len(data)/2)), newSum(name)
	sum.Write(object[sha256.Size:])
	sum.Sum(object[:0])
	return object, nil
}

// unpack blames the object for any failure but one to write the file.
func unpack(into *os.File, from io.Reader, name string) error {
	err := decode(into, from, name)
	if _, isLocal := errors.AsType[*fs.PathError](err); err == nil || isLocal {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

func decode(into io.Writer, from io.Reader, name string) error {
	var want [sha256.Size]byte
	if _, err := io.ReadFull(from, want[:]); err != nil {
		return err
	}
	sum := newSum(name)
	r, err := zstd.NewReader(io.TeeReader(from, sum), zstd.WithDecoderMaxWindow(64<<20), zstd.IgnoreChecksum(true))
	if err != nil {
		return err
	}
	defer r.Close()
	n, err := io.CopyBuffer(struct{ io.Writer }{into}, io.LimitReader(r, maxObject), make([]byte, 256<<10))
	if err != nil {
		return err
	}
	if n == maxObject || !bytes.Equal(sum.Sum(nil), want[:]) {
		return errors.New("its hash does not match")
	}
	return nil
}
