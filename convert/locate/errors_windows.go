package locate

import "golang.org/x/sys/windows"

// isBadName reports whether err says that no file can have a path. Those inside
// a binary may come from any system.
func isBadName(err error) bool {
	return isAny(err, windows.ERROR_INVALID_NAME, windows.ERROR_BAD_PATHNAME, windows.ERROR_FILENAME_EXCED_RANGE, windows.ERROR_DIRECTORY)
}
