//go:build unix

package fileid

import (
	"os"

	"golang.org/x/sys/unix"
)

// Of returns the present identity of an open file.
func Of(f *os.File) (Identity, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &st)
	return FromStat(&st), err
}

// FromStat returns the identity in a result of stat.
func FromStat(st *unix.Stat_t) Identity {
	return Identity{
		Device:   uint64(st.Dev), //nolint:unconvert // its type depends on the system
		Inode:    st.Ino,
		Size:     st.Size,
		Modified: st.Mtim.Nano(),
		Changed:  st.Ctim.Nano(),
	}
}
