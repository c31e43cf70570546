//go:build unix

package locate

import "syscall"

// isBadName reports whether err says that no file can have a path.
func isBadName(err error) bool { return isAny(err, syscall.ENOTDIR, syscall.ENAMETOOLONG) }
