package access

import (
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// FSName is the kind of file system that gsymfs mounts, after "fuse.".
const FSName = "gsymfs"

// StoreName is that of the folder in which a cache keeps all its files.
const StoreName = "gsymfs-store"

// InStore reports whether a path without links leads to that folder of any cache, or into it.
// The files there start as binaries and GSYM files do, but have checksums in between.
func InStore(path string) bool { return strings.Contains(path+"/", "/"+StoreName+"/") }

// IsTree reports whether a device is some gsymfs mount's. To search all of one would convert every binary in it.
func IsTree(device uint64) bool {
	if unix.Major(device) != 0 { // it is a disk's
		return false
	}
	trees, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { // without /proc, none is known
		return m.FSType != "fuse."+FSName || unix.Mkdev(uint32(m.Major), uint32(m.Minor)) != device, false
	})
	return len(trees) > 0
}
