package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// standardInput stands for it among logs.
const standardInput = "-"

// sortedPaths is the arguments of symbolize, by what each is.
type sortedPaths struct {
	folders, logs []string
	files         []string // binaries, archives, and paths into archives
}

func (s *sortedPaths) searched() []string { return slices.Concat(s.folders, s.files) }

func sortPaths(paths []string) (sorted sortedPaths, err error) {
	for _, path := range paths {
		if err := sorted.add(path); err != nil {
			return sorted, about(path, err)
		}
	}
	return sorted, nil
}

func (s *sortedPaths) add(path string) error {
	if path == standardInput {
		s.logs = append(s.logs, path)
		return nil
	}
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) { // the engine says if it does not lead into an archive
		s.files = append(s.files, path)
		return nil
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		path, err = access.RealDir(path)
		s.folders = append(s.folders, path)
		return err
	}
	isBinary := false
	if info.Mode().IsRegular() && info.Size() > 0 { // to look into a pipe, or /proc/kmsg, would take from it
		isBinary, err = holdsBinary(path)
	}
	if isBinary {
		s.files = append(s.files, path)
	} else {
		s.logs = append(s.logs, path)
	}
	return err
}

// checkArchives refuses one that is of no use. Whoever has named it may well have meant the logs in it.
func (s *sortedPaths) checkArchives(engine *symbolizer.Symbolizer) error {
	for _, path := range s.files {
		catalog, err := engine.CatalogOf(path)
		if err != nil {
			return about(path, err)
		}
		err = errors.New("it is an archive with no binary in it; if it has logs, unpack those first")
		for _, err = range catalog.Walk() {
			break
		}
		if err != nil {
			return about(path, err)
		}
	}
	return nil
}

// holdsBinary tells a binary or an archive from a log. It refuses what is neither, rather than copy that to a terminal.
func holdsBinary(path string) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	head := make([]byte, 512)
	n, err := io.ReadFull(f, head)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return false, err
	}
	head = head[:n]
	if isArchive, err := archive.Is(f, f.Name()); isArchive || err != nil {
		return true, err
	}
	arches, err := object.Sniff(f)
	isText := bytes.IndexByte(head, 0) < 0
	if err != nil || len(arches) > 0 || gsym.HasMagic(head) && !isText {
		return true, err
	}
	for magic, what := range map[string]string{
		"\x7fELF":          "has no code to search; if it is a core file, give it with --core, or to gsymfs backtrace",
		"\x1f\x8b":         "is compressed; if it is a log, pipe it through zcat",
		"\xfd7zXZ":         "is compressed; if it is a log, pipe it through xzcat",
		"\x28\xb5\x2f\xfd": "is compressed; if it is a log, pipe it through zstdcat",
		"LPKSHHRH":         "is a journal; pipe it through journalctl --file",
		"!<arch>\n":        "is a static library, whose code has no addresses yet",
	} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return false, fmt.Errorf("it %s", what)
		}
	}
	return false, nil
}
