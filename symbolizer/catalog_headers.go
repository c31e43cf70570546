package symbolizer

import (
	"os"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer/internal/source"
)

// sniffed spares looking into a file again at each lookup, which for a
// compressed kernel module takes tens of milliseconds.
var sniffed, _ = lru.New[access.Stamp, []string](1 << 13) // fails only for a size below 1

// sniff returns the architectures in a file, and the stamp that it knows the file by.
//
// A true stamp can cost more than reading headers does, so only a compressed file
// gets one. Of any other, only that it is one binary is remembered: if a write
// that its identity missed makes that untrue, opening it says so.
func sniff(f *os.File, identity access.Identity) ([]string, access.Stamp) {
	stamp := access.Stamp{Identity: identity}
	if arches, known := sniffed.Get(stamp); known {
		return arches, stamp
	}
	if !object.IsPacked(f) {
		arches, _ := object.Sniff(f) // what cannot be read does not show
		if slices.Equal(arches, []string{""}) {
			sniffed.Add(stamp, arches)
		}
		return arches, stamp
	}
	stamp, err := access.StampOf(f)
	if err != nil {
		return nil, stamp
	}
	if arches, known := sniffed.Get(stamp); known {
		return arches, stamp
	}
	arches, err := object.Sniff(f)
	if err == nil {
		sniffed.Add(stamp, arches)
	}
	return arches, stamp
}

// writebackTime is when the kernel has written a file back by itself, so that settling it costs no I/O.
const writebackTime = time.Minute

// readID returns an entry's build ID, and whether that holds for as long as the entry's stamp does.
func (c *Catalog) readID(e Entry) (id BuildID, lasting bool) {
	f, err := c.openFileInTime(e.Target.Path)
	if err != nil {
		return "", false
	}
	defer f.Close()
	rested := time.Since(time.Unix(0, e.stamp.Changed)) > writebackTime
	lasting = object.IsPacked(f) || rested && access.Settle(f, e.stamp.Identity)
	if e.IsGSYM {
		id, _ = source.GSYMID(f) // a damaged file has no ID
		return id, lasting
	}
	binary, err := object.Open(f, e.Target.Arch)
	if err != nil {
		return "", false
	}
	defer binary.Close()
	return binary.ID, lasting
}
