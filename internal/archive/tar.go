package archive

import (
	"archive/tar"
	"errors"
	"io"
)

const tarBlockSize = 512

// isTar also wants the NUL that ends the magic, which keeps out text.
func isTar(block []byte) bool {
	const magicAt = 257
	magic := string(block[magicAt : magicAt+8])
	return magic == "ustar\x0000" || magic == "ustar  \x00"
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
