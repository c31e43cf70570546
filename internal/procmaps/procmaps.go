// Package procmaps turns run-time addresses into link-time ones, given a
// process's /proc/PID/maps or a copy of it.
package procmaps

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/span"
)

// A Mapping is a file's code in a process.
type Mapping struct {
	span.Range
	Offset  uint64
	Path    string
	Deleted bool // the file at Path is another one now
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
	if absolute, err := filepath.Abs(path); err == nil && strings.HasPrefix(absolute, "/proc/") && filepath.Base(path) == "maps" {
		for i := range maps {
			maps[i].Path = filepath.Dir(absolute) + "/root" + maps[i].Path
		}
	}
	return maps, nil
}

// Parse reads lines in the format of /proc/PID/maps or smaps.
func Parse(text string) (maps Maps, err error) {
	format := regexp.MustCompile(`(?i)^([0-9a-f]+)-([0-9a-f]+)\s+..(.).\s+([0-9a-f]+)\s+\S+:\S+\s+\d+\s*(.*)$`)
	detail := regexp.MustCompile(`^\w+:`) // of smaps
	number, listed := 0, false
	for line := range strings.Lines(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)) {
		number, line = number+1, strings.TrimSpace(line)
		fields := format.FindStringSubmatch(line)
		if fields == nil && (line == "" || detail.MatchString(line)) {
			continue
		}
		var m Mapping
		for i, into := range map[int]*uint64{1: &m.Start, 2: &m.End, 4: &m.Offset} {
			if fields != nil && err == nil {
				*into, err = strconv.ParseUint(fields[i], 16, 64)
			}
		}
		if fields == nil || err != nil {
			return nil, fmt.Errorf("line %d is not in the format of /proc/PID/maps: %.80q", number, line)
		}
		if listed = true; strings.EqualFold(fields[3], "x") && filepath.IsAbs(fields[5]) {
			m.Path, m.Deleted = strings.CutSuffix(strings.ReplaceAll(fields[5], `\012`, "\n"), " (deleted)")
			maps = append(maps, m)
		}
	}
	if !listed {
		return nil, errors.New("it lists no mappings")
	}
	slices.SortFunc(maps, func(a, b Mapping) int { return cmp.Compare(a.Start, b.Start) })
	return maps, nil
}

// Find returns the mapping that holds an address.
func (m Maps) Find(address uint64) (*Mapping, bool) {
	i := sort.Search(len(m), func(i int) bool { return m[i].End > address })
	if i == len(m) || !m[i].Contains(address) {
		return nil, false
	}
	return &m[i], true
}

// Address returns the link-time address of a run-time one in the mapping. A
// maps file has no build IDs, but it fails for a binary that could not have
// been mapped so, which must be another build.
func (m *Mapping) Address(d *object.Description, runtime uint64) (uint64, error) {
	// The pages are as large as the mapping's alignment allows, up to 64 KiB.
	page := min(uint64(1)<<bits.TrailingZeros64(m.Start|m.End|m.Offset), 64<<10)
	fits := slices.ContainsFunc(d.Segments, func(s object.Segment) bool {
		return s.Executable && s.Offset&-page <= m.Offset && m.Offset+m.Size() <= (s.Offset+s.Size+page-1)&-page
	})
	if !fits {
		return 0, fmt.Errorf("%s is not the build that was mapped: its code lies elsewhere in the file", m.Path)
	}
	if address, ok := d.AddressOf(runtime - m.Start + m.Offset); ok {
		return address, nil
	}
	return 0, gsym.ErrNotFound
}
