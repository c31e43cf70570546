// Package procmaps turns run-time addresses into link-time ones, given a
// process's /proc/PID/maps or a copy of it.
package procmaps

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Mapping is a file's code in a process.
type Mapping struct {
	span.Range
	Offset  uint64
	Path    string
	Deleted bool // the file at Path is another one now
	// Around is the run of executable pages that the mapping is part of. A
	// segment is in pieces after mprotect, or once moved to huge pages.
	Around span.Range

	device, inode uint64
	saved         time.Time // of a copy of the maps
}

// Maps is the executable mappings of a process, by address.
type Maps []Mapping

// Read parses a maps file. For that of a live process, paths lead through its
// own root, which differs in a container.
func Read(path string) (Maps, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	const most = 256 << 20 // smaps of a process with all the mappings that it may have
	text, err := io.ReadAll(io.LimitReader(f, most))
	if err != nil {
		return nil, err
	}
	maps, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	live := strings.HasPrefix(absolute, "/proc/") && filepath.Base(path) == "maps"
	for i := range maps {
		if live {
			maps[i].Path = access.ProcessPath(filepath.Dir(absolute), maps[i].Path)
		} else if info.Mode().IsRegular() && info.Size() > 0 {
			maps[i].saved = info.ModTime()
		}
	}
	return maps, nil
}

// Parse reads lines in the format of /proc/PID/maps or smaps.
func Parse(text string) (maps Maps, err error) {
	format := regexp.MustCompile(`(?i)^([0-9a-f]+)-([0-9a-f]+)\s+..(.).\s+([0-9a-f]+)\s+([0-9a-f]+):([0-9a-f]+)\s+(\d+)\s*(.*)$`)
	detail := regexp.MustCompile(`^\w+:`) // of smaps
	number, listed := 0, false
	for line := range strings.Lines(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)) {
		number, line = number+1, strings.TrimSpace(line)
		fields := format.FindStringSubmatch(line)
		if fields == nil && (line == "" || detail.MatchString(line)) {
			continue
		}
		m, ok := parseMapping(fields)
		if !ok {
			return nil, fmt.Errorf("line %d is not in the format of /proc/PID/maps: %.80q", number, line)
		}
		listed = true
		if strings.EqualFold(fields[3], "x") {
			maps = append(maps, m)
		}
	}
	if !listed {
		return nil, errors.New("it lists no mappings")
	}
	slices.SortFunc(maps, func(a, b Mapping) int { return cmp.Compare(a.Start, b.Start) })
	maps.findRuns()
	return slices.DeleteFunc(maps, func(m Mapping) bool { return !filepath.IsAbs(m.Path) }), nil
}

func parseMapping(fields []string) (m Mapping, ok bool) {
	if fields == nil {
		return m, false
	}
	ok = true
	number := func(field, base int) uint64 {
		value, err := strconv.ParseUint(fields[field], base, 64)
		ok = ok && err == nil
		return value
	}
	m.Start, m.End, m.Offset = number(1, 16), number(2, 16), number(4, 16)
	m.device, m.inode = unix.Mkdev(uint32(number(5, 16)), uint32(number(6, 16))), number(7, 10)
	m.Path, m.Deleted = strings.CutSuffix(strings.ReplaceAll(fields[8], `\012`, "\n"), " (deleted)")
	return m, ok
}

func (m Maps) findRuns() {
	ranges := make([]span.Range, len(m))
	for i := range m {
		ranges[i] = m[i].Range
	}
	runs := span.NewSet(ranges)
	for i := range m {
		if from := runs.From(m[i].Start); len(from) > 0 {
			m[i].Around = from[0]
		}
	}
}

// Find returns the mapping that holds an address.
func (m Maps) Find(address uint64) (*Mapping, bool) {
	i := sort.Search(len(m), func(i int) bool { return m[i].End > address })
	if i == len(m) || !m[i].Contains(address) {
		return nil, false
	}
	return &m[i], true
}
