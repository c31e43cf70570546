package gsym

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gsymfs/gsymfs/internal/parallel"
)

// tables holds the final string and file tables, and maps the Builder's
// numbers to places in them.
type tables struct {
	strings [][]byte    // in file order, without their NULs
	size    uint64      // of the string table
	offsets []uint32    // by StringID
	files   [][2]uint32 // directory and base name, as string offsets
	numbers []uint32    // by FileID
}

// usage is what a run of records refers to.
type usage struct {
	names []StringID // in order of first use
	files []uint32   // the number of uses, by FileID
}

func (b *Builder) usageOf(records []*Record) usage {
	u := usage{files: make([]uint32, b.paths.limit())}
	seen := make([]bool, b.strings.limit())
	use := func(name StringID) {
		if !seen[name] {
			seen[name], u.names = true, append(u.names, name)
		}
	}
	seen[0] = true
	for _, rec := range records {
		use(rec.Name)
		lines, inlines := rec.body.lines(), rec.body.inlines()
		for at := range lines.positions() {
			file, _ := uleb(lines.data, at)
			u.files[file]++
		}
		for at := range inlines.positions() {
			use(StringID(binary.LittleEndian.Uint32(inlines.data[at:])))
			file, _ := uleb(inlines.data, at+4)
			u.files[file]++
		}
	}
	return u
}

// newTables numbers what the records use, given the usage of consecutive runs
// of them. Names go in order of first use, which keeps a function's together.
// Files go by falling use, so that the busiest take one byte to name.
func (b *Builder) newTables(runs []usage) (*tables, error) {
	uses := runs[0].files
	names := runs[0].names
	for _, run := range runs[1:] {
		names = append(names, run.names...)
		for id, n := range run.files {
			uses[id] += n
		}
	}
	var files []uint32
	for id, n := range uses {
		if id != 0 && n > 0 {
			files = append(files, uint32(id))
		}
	}
	slices.SortFunc(files, func(x, y uint32) int {
		if uses[x] != uses[y] {
			return cmp.Compare(uses[y], uses[x])
		}
		return bytes.Compare(b.paths.get(x), b.paths.get(y))
	})

	t := &tables{files: make([][2]uint32, 1, 1+len(files)), numbers: make([]uint32, len(uses))}
	for _, id := range files {
		dir, base := splitPath(b.paths.get(id))
		entry := [2]uint32{b.strings.intern(dir), b.strings.intern(base)}
		names = append(names, StringID(entry[0]), StringID(entry[1]))
		t.numbers[id], t.files = uint32(len(t.files)), append(t.files, entry)
	}
	t.placeStrings(&b.strings, names, b.Jobs)
	if t.size > math.MaxUint32 {
		return nil, ErrTooLarge
	}
	for i, entry := range t.files {
		t.files[i] = [2]uint32{t.offsets[entry[0]], t.offsets[entry[1]]}
	}
	return t, nil
}

// splitPath undoes the joining that readers do. They add no slash after an
// empty directory, so a file in the root keeps its own.
func splitPath(path []byte) (dir, base []byte) {
	if i := bytes.LastIndexByte(path, '/'); i > 0 {
		return path[:i], path[i+1:]
	}
	return nil, path
}

// placeStrings gives each name an offset. C names often end in another, as
// __read does in read, and then the shorter points into the longer. Trying
// only the tails after underscores finds nearly all such pairs without a sort.
func (t *tables) placeStrings(all *interner, names []StringID, jobs int) {
	const unused, standalone = 0, math.MaxUint32
	hosts := make([]uint32, all.limit()) // the name that each one is the tail of
	names = slices.DeleteFunc(names, func(id StringID) bool {
		again := id == 0 || hosts[id] != unused
		hosts[id] = standalone
		return again
	})
	for _, run := range parallel.Runs(jobs, names, all.tails) {
		for _, pair := range run {
			if hosts[pair.tail] == standalone {
				hosts[pair.tail] = pair.host
			}
		}
	}

	t.offsets, t.strings, t.size = make([]uint32, len(hosts)), make([][]byte, 1, 1+len(names)), 1
	for _, id := range names {
		if hosts[id] == standalone {
			s := all.get(uint32(id))
			t.offsets[id], t.strings = uint32(t.size), append(t.strings, s)
			t.size += uint64(len(s)) + 1
		}
	}
	for _, id := range names {
		host := uint32(id)
		for hosts[host] != standalone {
			host = hosts[host]
		}
		if host != uint32(id) {
			t.offsets[id] = t.offsets[host] + uint32(len(all.get(host))-len(all.get(uint32(id))))
		}
	}
}

type tailPair struct{ tail, host uint32 }

// tails finds the strings that are the end of one of the names.
func (t *interner) tails(names []StringID) (pairs []tailPair) {
	const longest = 128 // since the search is quadratic in a name's length
	for _, id := range names {
		s := t.get(uint32(id))
		if len(s) > longest || bytes.HasPrefix(s, []byte("_Z")) {
			continue
		}
		for i := 1; i < len(s); i++ {
			if s[i-1] != '_' {
				continue
			}
			if tail := t.find(s[i:]); tail != 0 {
				pairs = append(pairs, tailPair{tail, uint32(id)})
			}
		}
	}
	return pairs
}
