package locate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
)

// A candidate is a file whose headers have been read.
type candidate struct {
	*object.File
	handle *os.File
	path   string
}

func (c *candidate) discard() {
	c.Close()
	_ = c.handle.Close() // read-only
}

// A search tries paths for one file.
type search struct {
	*finder
	tried, absent []string
}

// try returns the first file at paths that check accepts. The others are
// remembered as absent, or warned about.
func (s *search) try(check func(*candidate) error, paths ...string) *candidate {
	for _, path := range paths {
		// A path beside a download is not absolute, and not on this machine.
		if s.failure != nil || !filepath.IsAbs(path) || slices.Contains(s.tried, path) {
			continue
		}
		s.tried = append(s.tried, path)
		handle, err := s.Open(path)
		switch {
		case isAbsent(err):
			s.absent = append(s.absent, path)
		case err != nil:
			s.reject(path, err)
		default:
			if c := s.accept(path, handle, check); c != nil {
				return c
			}
		}
	}
	return nil
}

// A Query asks for debug files wherever they are. It has an ID or a Name.
type Query struct {
	Binary string // the path of the file that they are for
	Format object.Format
	ID     object.ID // of which only the first 16 bytes need match
	Name   string
	// IDIsWeak means that builds which differ only in their lines can have one ID, so that only nearness tells them apart.
	IDIsWeak bool
}

// elsewhere is try for the files in a format that [Options.Elsewhere] has for an ID.
func (s *search) elsewhere(check func(*candidate) error, binary *candidate, id object.ID, format object.Format) *candidate {
	return s.query(check, Query{Binary: binary.path, Format: format, ID: id, IDIsWeak: binary.Format.HasWeakID()})
}

func (s *search) query(check func(*candidate) error, q Query) *candidate {
	if s.Elsewhere == nil || q.ID == "" && q.Name == "" || s.failure != nil {
		return nil
	}
	for path, err := range s.Elsewhere(q) {
		s.tolerate(err)
		if c := s.try(check, path); c != nil || s.failure != nil {
			return c
		}
	}
	return nil
}

// fetch is try for the file with a build ID on a server.
func (s *search) fetch(check func(*candidate) error, id object.ID) *candidate {
	if id == "" || s.failure != nil {
		return nil
	}
	if s.Fetch != nil {
		what := "the download for build ID " + id.String()
		handle, err := s.Fetch(id)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			s.reject(what, err)
		default:
			if c := s.accept(what, handle, check); c != nil {
				return c
			}
		}
	}
	s.Wanted = append(s.Wanted, id)
	return nil
}

// errSkip rejects a candidate that is nothing to warn about.
var errSkip = errors.New("skip this file")

// accept returns the file as a candidate if it passes check, and otherwise closes it.
func (s *search) accept(what string, handle *os.File, check func(*candidate) error) *candidate {
	file, err := object.Open(handle, s.Arch)
	if err != nil {
		_ = handle.Close() // read-only
		s.reject(what, err)
		return nil
	}
	file.Go = s.pool.Go
	c := &candidate{File: file, handle: handle, path: handle.Name()}
	if err := mmap.Guard(func() error { return check(c) }); err != nil {
		c.discard()
		s.reject(what, err)
		return nil
	}
	return c
}

// reject records why a file that exists is not used.
func (s *search) reject(what string, err error) {
	cause := err
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		cause = pathErr.Err
	}
	switch {
	case IsTransient(err):
		s.failure = fmt.Errorf("%s %w: %w", what, ErrUnreadable, cause)
	case !errors.Is(err, errSkip):
		s.warnf("%s is ignored: %v", what, cause)
	}
}

// giveUp reports the paths at which nothing was found.
func (s *search) giveUp() {
	room := mostLines - len(s.Missing)
	s.Missing = append(s.Missing, s.absent[:min(len(s.absent), room)]...)
}
