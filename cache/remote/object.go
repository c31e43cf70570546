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

// An object is a SHA-256, and then its content compressed with zstd. The hash is
// of the object's name, a zero byte, and the compressed bytes.

const (
	// maxContent bounds what an object unpacks to: a GSYM's 4 GiB, and what is stored with it.
	maxContent = 5 << 30
	// maxWindow bounds the memory that a damaged object can make the decoder take.
	maxWindow = 64 << 20
)

var errDamaged = errors.New("it sent wrong bytes")

// newHash starts the hash of an object.
func newHash(name string) hash.Hash {
	h := sha256.New()
	h.Write(append([]byte(name), 0))
	return h
}

func pack(name string, content []byte) ([]byte, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	object := make([]byte, sha256.Size, sha256.Size+len(content)/2)
	object = encoder.EncodeAll(content, object)
	h := newHash(name)
	h.Write(object[sha256.Size:])
	copy(object, h.Sum(nil))
	return object, nil
}

// unpack writes out an object's content. Any failure but one to write the file is errDamaged.
func unpack(into *os.File, object io.Reader, name string) error {
	err := decode(into, object, name)
	if _, isLocal := errors.AsType[*fs.PathError](err); err == nil || isLocal {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

func decode(into io.Writer, object io.Reader, name string) error {
	var want [sha256.Size]byte
	if _, err := io.ReadFull(object, want[:]); err != nil {
		return err
	}
	h := newHash(name)
	decoder, err := zstd.NewReader(io.TeeReader(object, h), zstd.WithDecoderMaxWindow(maxWindow), zstd.IgnoreChecksum(true))
	if err != nil {
		return err
	}
	defer decoder.Close()
	// The wrapper hides a file's ReadFrom method, which would use a smaller buffer.
	n, err := io.CopyBuffer(struct{ io.Writer }{into}, io.LimitReader(decoder, maxContent), make([]byte, 256<<10))
	if err != nil {
		return err
	}
	if n == maxContent || !bytes.Equal(h.Sum(nil), want[:]) {
		return errors.New("its hash does not match")
	}
	return nil
}
