package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

// A damageError is proof, from the bytes of a file, that the database is damaged.
// That badger fails or crashes proves nothing: it does so for want of resources too.
type damageError string

func (e damageError) Error() string { return string(e) }

// Patterns for the names of badger's files. Those that hold no finished write are
// disposable: a writer empties its log into tables before it ends, no value is
// large enough for the value log, and nothing is encrypted.
const (
	dataFiles       = `\d{5,}\.sst|MANIFEST`
	disposableFiles = `\d{5,}\.(mem|vlog)|MANIFEST-REWRITE|(REWRITE-)?KEYREGISTRY|DISCARD|LOCK`
)

// runRepair removes as little as will let the database open again. If that is
// everything, it returns a description of the damage.
func runRepair(d directory, _ []*os.File) (string, error) {
	unlock, err := d.lockExclusive()
	if err != nil {
		return "", err
	}
	defer unlock()
	err = d.salvage()
	if damage, ok := errors.AsType[damageError](err); ok {
		return damage.Error(), d.removeFiles(dataFiles + "|" + disposableFiles)
	}
	return "", err
}

// salvage removes the disposable files, and returns a damageError if the data is damaged.
func (d directory) salvage() error {
	if err := d.checkData(); err != nil {
		return err
	}
	if err := d.removeFiles(disposableFiles); err != nil {
		return err
	}
	return d.checkKeyOrder()
}

// removeFiles removes the files whose whole names match a pattern.
func (d directory) removeFiles(pattern string) error {
	chosen := regexp.MustCompile("^(" + pattern + ")$")
	files, err := os.ReadDir(d.Path)
	for _, f := range files {
		if chosen.MatchString(f.Name()) {
			err = errors.Join(err, os.Remove(d.file(f.Name())))
		}
	}
	return err
}

// checkData verifies the manifest and its tables, with one file open at a time.
func (d directory) checkData() error {
	manifest, err := d.readManifest()
	if errors.Is(err, fs.ErrNotExist) {
		return d.checkManifestExists()
	}
	if err != nil {
		return err
	}
	for id := range manifest.Tables {
		name := table.IDToFilename(id)
		data, err := os.ReadFile(d.file(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return damageError(name + " is missing")
		case err != nil:
			return err
		case !isIntactTable(data):
			return damageError(name + " fails its checksums")
		}
	}
	return nil
}

func (d directory) readManifest() (badger.Manifest, error) {
	f, err := os.Open(d.file(badger.ManifestFilename))
	if err != nil {
		return badger.Manifest{}, err
	}
	defer f.Close()
	// Badger calls a manifest bad when it cannot read its start, for whatever reason.
	if _, err := f.ReadAt(make([]byte, 1), 0); isSystemError(err) {
		return badger.Manifest{}, err
	}
	manifest, _, err := badger.ReplayManifestFile(f, 0, d.badgerOptions())
	if err != nil && !isSystemError(err) {
		return badger.Manifest{}, damageError(fmt.Sprintf("%s: %v", badger.ManifestFilename, err))
	}
	return manifest, err
}

func isSystemError(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}

// checkManifestExists returns a damageError if there are tables but no manifest.
// Badger would delete those tables without a word.
func (d directory) checkManifestExists() error {
	if _, err := os.Stat(d.file(badger.ManifestFilename)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tables, err := fs.Glob(os.DirFS(d.Path), "*.sst")
	if len(tables) > 0 {
		return damageError(badger.ManifestFilename + " is missing")
	}
	return err
}

// checkKeyOrder finds a damaged key that a compaction has since given a good checksum.
func (d directory) checkKeyOrder() error {
	db, err := d.openReadOnly()
	switch {
	case err == nil:
		return db.Close()
	case strings.Contains(err.Error(), "Level validation"): // badger's errors are only text
		return damageError("the keys are out of order")
	}
	return nil // not damage; the call that follows the repair will report it
}
