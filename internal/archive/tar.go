package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
)

const tarBlockSize = 512

// isTar goes by a header's checksum, since the oldest format and GNU's volume labels have no magic. Text has no NUL.
func isTar(block []byte) bool {
	const checksumAt, checksumEnd = 148, 156
	stated, err := strconv.ParseUint(string(bytes.Trim(block[checksumAt:checksumEnd], " \x00")), 8, 32)
	sum := uint64(' ' * (checksumEnd - checksumAt))
	for _, b := range slices.Concat(block[:checksumAt], block[checksumEnd:]) {
		sum += uint64(b)
	}
	return err == nil && sum == stated && bytes.IndexByte(block, 0) >= 0
}

// HasName reports whether a name is one that an archive usually has.
func HasName(name string) bool {
	name = strings.ToLower(path.Base(name))
	suffixes := []string{".tar", ".tgz", ".txz", ".tzst", ".tbz", ".tbz2", ".deb", ".ddeb", ".rpm", ".zip", ".apk", ".whl", ".nupkg", ".jar"}
	return slices.Contains(suffixes, path.Ext(name)) || strings.Contains(name, ".tar.")
}

func readTar(f *io.SectionReader, visit Visitor) error {
	return unpack(f, func(content io.Reader) error {
		r := tar.NewReader(content)
		for {
			header, err := r.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // we clean each name
				return err
			}
			m := Member{Kind: tarKinds[header.Typeflag], Name: header.Name, Size: header.Size, Target: header.Linkname}
			m.Modified = header.ModTime.Unix()
			if err := visit(m, r); err != nil {
				return err
			}
		}
	})
}

var tarKinds = [256]Kind{
	tar.TypeReg: Regular, tar.TypeCont: Regular, tar.TypeGNUSparse: Regular, tar.TypeSymlink: Symlink, tar.TypeLink: HardLink,
}
