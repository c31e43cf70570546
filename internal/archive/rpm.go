package archive

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"

	"github.com/cavaliergopher/cpio"
)

const rpmMagic = "\xed\xab\xee\xdb"

// readRPM reads the payload, which follows a lead, a header of signatures and the package's own header.
//
// The libraries for whole packages link OpenPGP or C code, which every start of the program would pay for.
func readRPM(f *io.SectionReader, visit Visitor) error {
	const leadSize = 96
	signatures, err := readRPMHeader(f, leadSize)
	if err != nil {
		return err
	}
	header, err := readRPMHeader(f, (signatures.end+7)&^7)
	if err != nil {
		return err
	}
	if slices.Equal(header.strings(tagPayloadCompressor), []string{"lzma"}) {
		return errLegacyLZMA
	}
	stored := io.NewSectionReader(f, header.end, f.Size()-header.end)
	err = unpack(stored, func(content io.Reader) error {
		payload := bufio.NewReaderSize(unended{content}, 64<<10)
		if start, _ := payload.Peek(len(strippedMagic)); bytes.Equal(start, []byte(strippedMagic)) { // a later read meets any error
			return readStripped(payload, header, visit)
		}
		return readCPIO(payload, visit)
	})
	if err != nil {
		return err
	}
	return checkPayload(stored, header.strings(tagPayloadSHA256))
}

// checkPayload is needed since rpm writes zstd without a checksum. Packages from before that have no digest.
func checkPayload(stored io.Reader, digests []string) error {
	if len(digests) == 0 || len(digests[0]) != 2*sha256.Size {
		return nil
	}
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, stored, make([]byte, 256<<10)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != digests[0] {
		return errors.New("its payload does not have the digest that its header states")
	}
	return nil
}

func readCPIO(payload io.Reader, visit Visitor) error {
	r := cpio.NewReader(payload)
	links := hardLinks{}
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		m := Member{Kind: kindOfMode(header.Mode), Name: header.Name, Size: header.Size, Target: header.Linkname}
		m.Modified = header.ModTime.Unix()
		if m.Kind == Regular && header.Links > 1 {
			err = links.visit(header.Inode, m, r, visit)
		} else {
			err = visit(m, r)
		}
		if err != nil {
			return err
		}
	}
}

func kindOfMode(mode cpio.FileMode) Kind {
	switch mode & cpio.ModeType {
	case cpio.TypeReg:
		return Regular
	case cpio.TypeSymlink:
		return Symlink
	}
	return Other
}

// hardLinks holds names by inode until their content comes, which cpio stores with the last of them.
type hardLinks map[int64][]string

func (l hardLinks) visit(inode int64, m Member, content io.Reader, visit Visitor) error {
	if m.Size == 0 {
		l[inode] = append(l[inode], m.Name)
		return visit(Member{}, nil) // it counts towards the limit
	}
	err := visit(m, content)
	for _, name := range l[inode] {
		if err == nil {
			err = visit(Member{Kind: HardLink, Name: name, Target: m.Name}, nil)
		}
	}
	delete(l, inode)
	return err
}

// An unended stream has no proper end but its trailer. The library would take any end for that.
type unended struct{ io.Reader }

func (r unended) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if n > 0 && errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // the next read has it again
	}
	return n, err
}
