package source

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
)

// A memo is a note of what a load came to, where that took unpacking an archive or searching a
// source. It holds for as long as each path has the same content, so the next load needs neither.
type memo struct {
	Paths    []memoPath
	Searches []search

	Key                           pool.Key
	Description                   object.Description
	Detail                        locate.Detail
	DebugFiles, Missing, Warnings []string
}

// A memoPath is one that the load opened or sought.
type memoPath struct {
	Path    string
	Digest  access.Digest // of the file on disk that it leads to or into; zero for none
	Inside  string        // what it names in that file
	IsInput bool          // an input is that file, or in it
}

// memoName covers all but the files that a load depends on.
func (a *attempt) memoName() string {
	hasServer := a.Bucket != nil || a.Debuginfod != nil
	return fmt.Sprintf("v%d memo %q %q %q %q %q %t %t",
		currentVersion, a.target.Path, a.target.Arch, a.DebugDirs, a.DWP, a.Access.Roots, a.Access.Public, hasServer)
}

// writeMemo is for the result of converting the files at hand. It reports whether it wrote one.
func (a *attempt) writeMemo(result Result) bool {
	if !a.watch.HasMembers() && !a.pairing.paired || a.pairing.incomplete || a.Cache == store.None {
		return false
	}
	m := memo{
		Searches: a.pairing.open, Key: result.Entry.Key(), Description: result.Description, Detail: a.found.Detail,
		DebugFiles: result.DebugFiles, Missing: result.Missing, Warnings: result.Warnings,
	}
	for _, path := range a.watch.Paths() {
		p, identity, err := a.look(path)
		if err != nil {
			return false
		}
		p.IsInput = slices.ContainsFunc(a.found.Inputs, func(in locate.Input) bool { return a.watch.OnDisk(in.File) == identity })
		m.Paths = append(m.Paths, p)
	}
	var value bytes.Buffer
	if gob.NewEncoder(&value).Encode(m) != nil {
		return false
	}
	a.Cache.PutNote(a.memoName(), value.Bytes(), sizeLife)
	return true
}

// followMemo returns the result that an earlier load has noted, if that still holds and the cache has its entry.
func (a *attempt) followMemo() (Result, bool) {
	m, ok := a.readMemo()
	if !ok {
		return Result{}, false
	}
	result := Result{Description: m.Description, DebugFiles: m.DebugFiles, Missing: m.Missing, Warnings: m.Warnings}
	for _, p := range m.Paths {
		now, identity, err := a.look(p.Path)
		if err != nil || now.Digest != p.Digest || now.Inside != p.Inside {
			return Result{}, false
		}
		if p.IsInput {
			result.Changed = later(result.Changed, identity)
		}
	}
	for _, s := range m.Searches {
		if !a.endsAsBefore(s) {
			return Result{}, false
		}
	}
	result.Entry, result.Origin = a.cachedEntry(currentVersion, m.Key)
	if result.Entry == nil {
		return Result{}, false
	}
	if a.Republish {
		a.publish(result, m.Detail == locate.WholeDWARF)
	}
	return result, true
}

func (a *attempt) readMemo() (m memo, ok bool) {
	name := a.memoName()
	note := a.readNotes(name)[name]
	return m, note != nil && gob.NewDecoder(bytes.NewReader(note)).Decode(&m) == nil
}

// look returns what is at a path now, and the identity of that on disk. It unpacks nothing.
func (a *attempt) look(path string) (memoPath, access.Identity, error) {
	file, err := a.watch.Note(path)
	p := memoPath{Path: path, Inside: file.Inside}
	if err != nil || file.Stamp == (access.Stamp{}) {
		return p, access.Identity{}, err
	}
	life := store.BinaryLife
	if file.Inside != "" {
		life = store.ArchiveLife
	}
	in := locate.Input{Reopen: func() (*os.File, error) {
		return fileid.Reopen(a.Access.OpenFile, file.Path, file.Stamp.Identity)
	}}
	p.Digest, err = a.digester.Digest(a.ctx, in.Use, file.Stamp, life)
	if errors.Is(err, fs.ErrPermission) { // the load had nothing from it either
		err = nil
	}
	return p, file.Stamp.Identity, err
}
