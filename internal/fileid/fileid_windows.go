package fileid

import (
	"os"

	"golang.org/x/sys/windows"
)

// Of returns the present identity of an open file.
func Of(f *os.File) (Identity, error) {
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info); err != nil {
		return Identity{}, err
	}
	return Identity{
		Device:   uint64(info.VolumeSerialNumber),
		Inode:    uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow),
		Size:     int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow),
		Modified: info.LastWriteTime.Nanoseconds(),
	}, nil
}
