package symbolizer

import "time"

// Modified returns the mtime of the file that the target led to. Unlike Changed, it stays the time of the
// build through a chmod, a move, or a copy that keeps times. For a download, or a file in an archive, it is Changed.
func (info *Info) Modified() time.Time {
	if info.file.Modified == 0 {
		return info.Changed
	}
	return time.Unix(0, info.file.Modified)
}
