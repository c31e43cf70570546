package archive

import (
	"bufio"
	"errors"
	"io"
	"strconv"

	"github.com/cavaliergopher/cpio"
)

// strippedMagic starts each entry of the payload that rpm's format 6 has, as does format 4 for a file over 4 GiB.
// Such an entry is only a number in the header's list of files, and then the content.
const strippedMagic = "07070X"

var errFileList = errors.New("the package's payload does not match its list of files")

// An rpmFile is a member as the header lists it.
type rpmFile struct {
	Member
	inode    int64
	isLinked bool // it has other names
}

func readStripped(payload *bufio.Reader, header *rpmHeader, visit Visitor) error {
	files, err := header.files()
	if err != nil {
		return err
	}
	links := hardLinks{}
	entry := make([]byte, 16) // the magic, eight hex digits and padding
	for {
		if _, err := io.ReadFull(payload, entry); err != nil {
			return err
		}
		if string(entry[:len(strippedMagic)]) == "070701" { // the trailer is cpio's
			return nil
		}
		number, err := strconv.ParseUint(string(entry[len(strippedMagic):][:8]), 16, 32)
		if err != nil || number >= uint64(len(files)) {
			return errFileList
		}
		if err := files[number].visit(payload, links, visit); err != nil {
			return err
		}
	}
}

// visit reads the file's part of the payload.
func (f rpmFile) visit(payload io.Reader, links hardLinks, visit Visitor) (err error) {
	content := &io.LimitedReader{R: payload, N: f.Size}
	if f.Kind == Symlink {
		f.Target, err = readTarget(content)
	}
	switch {
	case err != nil:
	case f.isLinked:
		err = links.visit(f.inode, f.Member, content, visit)
	default:
		err = visit(f.Member, content)
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, payload, content.N+(-f.Size&3))
	}
	return err
}

// files returns the header's list, with the sizes that the payload has room for.
func (h *rpmHeader) files() ([]rpmFile, error) {
	names, dirs, dirIndexes := h.strings(tagBaseNames), h.strings(tagDirNames), h.numbers(tagDirIndexes, 4)
	modes, inodes, sizes := h.numbers(tagFileModes, 2), h.numbers(tagFileInodes, 4), h.numbers(tagLongFileSizes, 8)
	if len(names) > MaxMembers {
		return nil, ErrTooMany
	}
	if min(len(dirIndexes), len(modes), len(inodes), len(sizes)) < len(names) {
		return nil, errFileList
	}
	files := make([]rpmFile, len(names))
	lastName := map[int64]*rpmFile{}
	for i, name := range names {
		if dirIndexes[i] >= uint64(len(dirs)) || len(dirs[dirIndexes[i]]) > maxPath {
			return nil, errFileList
		}
		f := &files[i]
		f.Name = dirs[dirIndexes[i]] + name
		f.Kind = kindOfMode(cpio.FileMode(modes[i]))
		f.inode = int64(inodes[i])
		if f.Kind != Other {
			f.Size = int64(sizes[i])
		}
		if f.Kind != Regular {
			continue
		}
		if earlier := lastName[f.inode]; earlier != nil {
			earlier.Size = 0
			earlier.isLinked, f.isLinked = true, true
		}
		lastName[f.inode] = f
	}
	return files, nil
}
