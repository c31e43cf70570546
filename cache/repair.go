package cache

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"google.golang.org/protobuf/proto"

	"github.com/gsymfs/gsymfs/internal/child"
)

// The repairer replies with the damage for which it cleared the store, if it did.
var repairer = child.Task[place, string]{Name: "gsymfs: repair cache", Run: runRepair}

// A damage is proof, from the bytes of a file, that the store is broken. That
// badger fails or crashes proves nothing: it does so for want of resources too.
type damage string

func (d damage) Error() string { return string(d) }

// The names of badger's files. Those that hold no finished write are disposable:
// a writer empties its log into tables before it ends, no value is large enough
// for the value log, and nothing is encrypted.
const (
	dataFiles       = `\d{5,}\.sst|MANIFEST`
	disposableFiles = `\d{5,}\.(mem|vlog)|MANIFEST-REWRITE|(REWRITE-)?KEYREGISTRY|DISCARD|LOCK`
)

// runRepair removes as little as will let the store open again.
func runRepair(p place, _ []*os.File) (string, error) {
	unlock, err := p.lock(context.Background(), exclusive)
	if err != nil {
		return "", err
	}
	defer unlock()
	err = p.checkData()
	if err == nil {
		err = p.remove(disposableFiles)
	}
	if err == nil {
		err = p.checkOrder()
	}
	if proof, ok := errors.AsType[damage](err); ok {
		return string(proof), p.remove(dataFiles + "|" + disposableFiles)
	}
	return "", err
}

// remove removes the files whose names match a pattern.
func (p place) remove(pattern string) error {
	chosen := regexp.MustCompile("^(" + pattern + ")$")
	files, err := os.ReadDir(p.Dir)
	for _, f := range files {
		if chosen.MatchString(f.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(p.Dir, f.Name())))
		}
	}
	return err
}

// checkData verifies the manifest and its tables, with one file open at a time.
func (p place) checkData() error {
	f, err := os.Open(filepath.Join(p.Dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return p.checkManifestExists()
	} else if err != nil {
		return err
	}
	defer f.Close()
	// Badger calls a manifest bad when it cannot read its start, for whatever reason.
	if _, err := f.ReadAt(make([]byte, 1), 0); isSystemError(err) {
		return err
	}
	manifest, _, err := badger.ReplayManifestFile(f, 0, p.options())
	if isSystemError(err) {
		return err
	} else if err != nil {
		return damage(fmt.Sprintf("%s: %v", badger.ManifestFilename, err))
	}
	for id := range manifest.Tables {
		name := table.IDToFilename(id)
		data, err := os.ReadFile(filepath.Join(p.Dir, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return damage(name + " is missing")
		case err != nil:
			return err
		case !isSoundTable(data):
			return damage(name + " fails its checksums")
		}
	}
	return nil
}

func isSystemError(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}

// checkManifestExists keeps badger from deleting, without a word, tables that no manifest lists.
func (p place) checkManifestExists() error {
	if _, err := os.Stat(filepath.Join(p.Dir, badger.ManifestFilename)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tables, err := fs.Glob(os.DirFS(p.Dir), "*.sst")
	if len(tables) > 0 {
		return damage(badger.ManifestFilename + " is missing")
	}
	return err
}

// checkOrder finds a damaged key that a compaction has since given a good checksum.
func (p place) checkOrder() error {
	db, err := badger.Open(p.options().WithReadOnly(true))
	switch {
	case err == nil:
		return db.Close()
	case strings.Contains(err.Error(), "Level validation"): // badger's errors are only text
		return damage("the keys are out of order")
	}
	return nil // the work that is tried again will say why
}

// isSoundTable does what badger's own check does, but that one ends the process
// at some damage. A table is blocks and then an index, each with a checksum.
func isSoundTable(data []byte) bool {
	rest, sum := cutSized(data)
	_, indexBytes := cutSized(rest)
	if len(indexBytes) == 0 || !hasChecksum(indexBytes, sum) {
		return false
	}
	index := fb.GetRootAsTableIndex(indexBytes, 0)
	for i := range index.OffsetsLength() {
		var at fb.BlockOffset
		index.Offsets(&at, i)
		start := int64(at.Offset())
		end := start + int64(at.Len())
		if end > int64(len(data)) || !hasChecksum(cutSized(data[start:end])) {
			return false
		}
	}
	return true
}

// cutSized cuts off a last field that is followed by its size. It returns nothing if there is none.
func cutSized(data []byte) (rest, field []byte) {
	end := len(data) - 4
	if end < 0 {
		return nil, nil
	}
	start := int64(end) - int64(binary.BigEndian.Uint32(data[end:]))
	if start < 0 {
		return nil, nil
	}
	return data[:start], data[start:end]
}

func hasChecksum(data, encoded []byte) bool {
	var sum pb.Checksum
	if len(data) == 0 || proto.Unmarshal(encoded, &sum) != nil {
		return false
	}
	return sum.Algo == pb.Checksum_CRC32C && sum.Sum == uint64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}
