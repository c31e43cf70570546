// Package sourcetext reads the source files that debug data names.
//
// Those paths come from inside binaries, so they may lead anywhere. Only a regular file
// of text is read, never one that the kernel makes up, and the memory for all is bounded.
package sourcetext

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/gsymfs/gsymfs/internal/access"
)

const (
	maxFileSize  = 32 << 20 // over three times SQLite's amalgamation
	maxKeptSize  = 64 << 20
	maxKeptFiles = 4096
)

var (
	errTooLarge   = fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	errKernelFile = errors.New("it is one of the kernel's files")
)

// A Reader reads source files, and keeps the latest. It is safe for concurrent use.
type Reader struct {
	policy access.Policy

	mu       sync.Mutex // held while a file is read, so that only one is in flight
	kept     *simplelru.LRU[access.Identity, *File]
	keptSize int
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader {
	r := &Reader{}
	forget := func(_ access.Identity, f *File) { r.keptSize -= f.size() }
	r.kept, _ = simplelru.NewLRU(maxKeptFiles, forget) // it fails only for a size below 1
	return r
}

// Read returns the file that is at a path now.
func (r *Reader) Read(path string) (*File, error) {
	info, err := r.policy.Stat(path)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	file, isKept := r.kept.Get(info.Identity)
	if !isKept {
		file, err = r.load(path)
		if err != nil {
			return nil, err
		}
		r.keep(file)
	}
	if !file.isText {
		return nil, errNotText
	}
	return file, nil
}

func (r *Reader) load(path string) (*File, error) {
	if r.policy.IsKernelFolder(path) {
		return nil, errKernelFile
	}
	f, info, err := r.policy.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size > maxFileSize {
		return nil, errTooLarge
	}
	// A regular file that blocks, such as tracefs's trace_pipe, says that it is empty, and so is never read.
	content := make([]byte, info.Size)
	if _, err := io.ReadFull(f, content); err != nil {
		return nil, err
	}
	return newFile(content, info.Identity), nil
}

func (r *Reader) keep(file *File) {
	r.kept.Remove(file.identity) // Add would replace it without a word
	r.kept.Add(file.identity, file)
	r.keptSize += file.size()
	for r.keptSize > maxKeptSize {
		r.kept.RemoveOldest()
	}
}
