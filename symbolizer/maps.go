package symbolizer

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

// Maps is the executable mappings of files in a process, by address.
type Maps []Mapping

// ReadMaps reads /proc/PID/maps or a copy of it. For a live process, the
// paths lead through its own root, which differs in a container.
func ReadMaps(path string) (Maps, error) {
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
	maps, err := ParseMaps(string(text))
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
			maps[i].saved = time.Now() // the process may end, and a rebuild get its file's inode
		} else if info.Mode().IsRegular() && info.Size() > 0 {
			maps[i].saved = info.ModTime()
		}
	}
	return maps, nil
}

// ParseMaps reads lines in the format of /proc/PID/maps or smaps.
func ParseMaps(text string) (Maps, error) {
	mappingLine := regexp.MustCompile(`(?i)^([0-9a-f]+)-([0-9a-f]+)\s+..(.).\s+([0-9a-f]+)\s+([0-9a-f]+):([0-9a-f]+)\s+(\d+)\s*(.*)$`)
	smapsLine := regexp.MustCompile(`^\w+:`)
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	var maps Maps
	listed := false
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		fields := mappingLine.FindStringSubmatch(line)
		if fields == nil && (line == "" || smapsLine.MatchString(line)) {
			continue
		}
		m, ok := parseMapping(fields)
		if !ok {
			return nil, fmt.Errorf("line %d is not in the format of /proc/PID/maps: %.80q", i+1, line)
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
	m.Start = number(1, 16)
	m.End = number(2, 16)
	m.Offset = number(4, 16)
	m.device = unix.Mkdev(uint32(number(5, 16)), uint32(number(6, 16)))
	m.inode = number(7, 10)
	m.Path, m.Deleted = strings.CutSuffix(strings.ReplaceAll(fields[8], `\012`, "\n"), " (deleted)")
	return m, ok
}

// findRuns tells each mapping which executable pages adjoin it, anonymous ones included.
func (m Maps) findRuns() {
	ranges := make([]span.Range, len(m))
	for i := range m {
		ranges[i] = m[i].Range
	}
	runs := span.NewSet(ranges)
	for i := range m {
		if from := runs.From(m[i].Start); len(from) > 0 {
			m[i].run = from[0]
		}
	}
}

// Find returns the mapping that holds a run-time address.
func (m Maps) Find(address uint64) (*Mapping, bool) {
	i := sort.Search(len(m), func(i int) bool { return m[i].End > address })
	if i == len(m) || !m[i].Contains(address) {
		return nil, false
	}
	return &m[i], true
}
