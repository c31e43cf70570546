package symbolizer

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// An ArtifactKind is one of the two files of a build that a debugger asks debuginfod for.
type ArtifactKind uint8

// The kinds of artifact.
const (
	DebugInfo  ArtifactKind = iota // has the DWARF, or failing that the symbols that were stripped
	Executable                     // has the code
)

// An Artifact is one version of such a file.
type Artifact struct {
	File File
	Size int64 // unpacked, if the file is compressed as a whole
	ID   BuildID
}

// Artifact returns the first file of a build that it meets, on disk before in archives, or [fs.ErrNotExist].
// A debug file may also come from under its ID in a debug folder.
func (c *Catalog) Artifact(id BuildID, kind ArtifactKind) (Artifact, error) {
	hasCode := summary.Slice.IsLoadable
	hasDWARF := func(s summary.Slice) bool { return s.Detail == locate.WholeDWARF }
	hasSymbolsOnly := func(s summary.Slice) bool { return s.DebugOnly }
	if kind == Executable {
		return c.firstArtifact(id, hasCode)
	}
	installed, err := c.symbolizer.InspectID(id)
	if err != nil {
		return Artifact{}, err
	}
	for _, found := range installed {
		if hasDWARF(found.slice) && !found.slice.Format.IsSymbolFile() {
			return artifactOf(found.Entry), nil
		}
	}
	artifact, err := c.firstArtifact(id, hasDWARF)
	if errors.Is(err, fs.ErrNotExist) {
		return c.firstArtifact(id, hasSymbolsOnly)
	}
	return artifact, err
}

func (c *Catalog) firstArtifact(id BuildID, wants func(summary.Slice) bool) (Artifact, error) {
	isWanted := func(s summary.Slice) bool { return s.ID == id && s.Format != 0 && !s.Format.IsSymbolFile() && wants(s) }
	for e, err := range c.seek(quest{id: id, wants: isWanted}) {
		if err != nil { // a client would remember a miss
			return Artifact{}, err
		}
		err = c.refresh(&e)
		if err == nil && isWanted(e.slice) {
			return artifactOf(e), nil
		}
		if err := onlyShortage(err); err != nil {
			return Artifact{}, err
		}
	}
	return Artifact{}, fs.ErrNotExist
}

// refresh brings an entry up to date, since it may have changed after the scan. One in an archive that has is stale.
func (c *Catalog) refresh(e *Entry) error {
	now, err := c.symbolizer.Stat(e.Target.Path)
	switch {
	case err != nil:
		return err
	case e.InArchive && now != e.File:
		return ErrStale
	case !e.InArchive:
		e.File = now
		_, _, err = c.reread(e)
	}
	return err
}

func artifactOf(e Entry) Artifact {
	return Artifact{File: e.File, Size: cmp.Or(e.slice.UnpackedSize, e.File.Size), ID: e.slice.ID}
}

// An ArtifactReader reads an artifact's bytes. A read fails once the file has been written to.
type ArtifactReader interface {
	io.ReaderAt
	io.Closer
}

// OpenArtifact returns [ErrStale] if the file is no longer that version.
func (s *Symbolizer) OpenArtifact(a Artifact) (ArtifactReader, error) {
	f, now, err := s.OpenFile(a.File.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && now != a.File {
		_ = f.Close() // it may be nil
		return nil, ErrStale
	}
	if err != nil {
		return nil, err
	}
	if object.IsPacked(f) {
		defer f.Close()
		return unpackArtifact(f, a)
	}
	identity, err := fileid.Of(f)
	if err != nil {
		_ = f.Close() // read-only
		return nil, err
	}
	return fileid.Unchanged{File: f, Identity: identity}, nil
}

type unpackedArtifact struct {
	*bytes.Reader
	binary *object.File
}

func unpackArtifact(f *os.File, a Artifact) (ArtifactReader, error) {
	binary, err := object.Open(f, "")
	if err != nil {
		return nil, err
	}
	if binary.ID != a.ID || int64(len(binary.Bytes())) != a.Size {
		binary.Close()
		return nil, ErrStale
	}
	return unpackedArtifact{bytes.NewReader(binary.Bytes()), binary}, nil
}

func (u unpackedArtifact) Close() error {
	u.binary.Close()
	return nil
}
