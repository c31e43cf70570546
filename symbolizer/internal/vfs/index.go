package vfs

import (
	"encoding/binary"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// indexVersion changes whenever an archive can get other contents.
const indexVersion = 1

// contents is what the cache keeps of an archive. Names are relative, and the top's is empty.
type contents struct {
	Fault string // why it cannot be read
	Files map[string]indexedFile
	Links map[string]string
}

type indexedFile struct {
	summary.File
	Number       int
	Size, Offset int64
	Modified     int64
}

// An index is contents with their folders.
type index struct {
	contents
	folders map[string][]string // the names in each
}

func newIndex(c contents) *index {
	x := &index{contents: c, folders: map[string][]string{"": nil}}
	for name := range c.Files {
		x.addToFolder(name)
	}
	for name := range c.Links {
		x.addToFolder(name)
	}
	for dir, names := range x.folders {
		slices.Sort(names)
		x.folders[dir] = slices.Compact(names) // a file and a folder can have one name
	}
	return x
}

func (x *index) addToFolder(name string) {
	for isKnown := false; !isKnown; {
		dir, base := path.Split(name)
		name = strings.TrimSuffix(dir, "/")
		_, isKnown = x.folders[name]
		x.folders[name] = append(x.folders[name], base)
	}
}

// withUsefulLinks returns the contents with those links that lead to a file or a folder of theirs, by the shortest way.
func (c contents) withUsefulLinks() contents {
	x := newIndex(contents{Files: c.Files})
	useful := map[string]string{}
	for name := range c.Links {
		target, ok := c.resolve(name)
		_, isFile := c.Files[target]
		_, isFolder := x.folders[target]
		if ok && (isFile || isFolder) {
			useful[name] = "/" + target
		}
	}
	c.Links = useful
	return c
}

// resolve follows links as if the archive were the root of a file system, so that none leads out of it.
func (c *contents) resolve(name string) (resolved string, ok bool) {
	const maxLinks = 40 // as in the kernel
	links := 0
	for rest := name; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join("/", resolved, step)[1:]
		target, isLink := c.Links[next]
		switch {
		case !isLink:
			resolved = next
			continue
		case links == maxLinks:
			return "", false
		case path.IsAbs(target):
			resolved = ""
		}
		links++
		rest = target + "/" + rest
	}
	return resolved, true
}

// placeOf returns a name with the links among its folders followed.
func (c *contents) placeOf(name string) string {
	dir, base := path.Split(name)
	if resolved, ok := c.resolve(dir); ok {
		return path.Join(resolved, base)
	}
	return name
}

// stat describes a name in the archive, which is the file that at describes.
func (a *Archive) stat(at access.Info, name string) (Info, bool) {
	resolved, ok := a.resolve(name)
	m := &Member{archive: a, at: at, name: resolved, Linked: a.Links[a.placeOf(name)] != ""}
	info := Info{Info: access.Info{Identity: at.Identity, Path: path.Join(at.Path, resolved)}, Member: m}
	info.Inode = inodeOf(at, resolved)
	if _, isFolder := a.folders[resolved]; isFolder {
		info.Mode = syscall.S_IFDIR
		return info, ok
	}
	file, isFile := a.Files[resolved]
	m.File, m.file = file.File, file
	info.Mode, info.Size = syscall.S_IFREG, file.Size
	return info, ok && isFile
}

// inodeOf also covers the archive's size, since the member's takes its place in the identity.
func inodeOf(archive access.Info, name string) uint64 {
	return xxh3.HashSeed(binary.BigEndian.AppendUint64([]byte(name), uint64(archive.Size)), archive.Inode)
}

// Children yields what a folder in an archive holds, by name.
func (folder Info) Children() iter.Seq2[string, Info] {
	return func(yield func(string, Info) bool) {
		m := folder.Member
		for _, name := range m.archive.folders[m.name] {
			child, ok := m.archive.stat(m.at, path.Join(m.name, name))
			if ok && !yield(name, child) {
				return
			}
		}
	}
}

// largestBinary returns "" if there is none.
func (c *contents) largestBinary() (largest string) {
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if file := c.Files[name]; file.Kind == summary.Binary && file.Size > c.Files[largest].Size {
			largest = name
		}
	}
	return largest
}

// StoredAt returns the member that lies uncompressed at an offset into its archive, and where it starts.
// Android maps libraries straight from an APK.
func (m *Member) StoredAt(offset int64) (name string, start int64, ok bool) {
	for _, name := range slices.Sorted(maps.Keys(m.archive.Files)) {
		file := m.archive.Files[name]
		if file.Offset > 0 && offset >= file.Offset && offset-file.Offset < file.Size {
			return name, file.Offset, true
		}
	}
	return "", 0, false
}
