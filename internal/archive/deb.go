package archive

import (
	"errors"
	"io"
	"strconv"
	"strings"
)

const (
	arMagic  = "!<arch>\n"
	debMagic = arMagic + "debian-binary"
)

// readDeb reads the tar file of a package's data. See deb(5).
func readDeb(f *io.SectionReader, visit Visitor) error {
	const headerSize, sizeAt, sizeEnd = 60, 48, 58
	const mostParts = 16 // a package has three, and perhaps signatures
	at := int64(len(arMagic))
	for range mostParts {
		header := make([]byte, headerSize)
		if _, err := f.ReadAt(header, at); err != nil {
			return err
		}
		at += headerSize
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[sizeAt:sizeEnd])), 10, 64)
		switch name := string(header); {
		case err != nil || size < 0:
			return errors.New("a part of the package has no size")
		case size > f.Size()-at:
			return io.ErrUnexpectedEOF
		case strings.HasPrefix(name, "data.tar.lzma"):
			return errLegacyLZMA
		case strings.HasPrefix(name, "data.tar"):
			return readTar(io.NewSectionReader(f, at, size), visit)
		}
		at += size + size%2
	}
	return errors.New("the package has no data.tar")
}

const errLegacyLZMA = refusal("it is compressed with the old lzma format, which is not read")
