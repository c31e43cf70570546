package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// An rpmTag names a value in a header; see rpm's rpmtag.h.
type rpmTag uint32

const (
	tagFileModes         rpmTag = 1030
	tagFileInodes        rpmTag = 1096
	tagDirIndexes        rpmTag = 1116
	tagBaseNames         rpmTag = 1117
	tagDirNames          rpmTag = 1118
	tagPayloadCompressor rpmTag = 1125
	tagPayloadSHA256     rpmTag = 5092
	tagLongFileSizes     rpmTag = 5008
)

// An rpmHeader is an index of tags, and the store that holds their values.
type rpmHeader struct {
	index, store []byte
	end          int64 // in the file
}

const rpmEntrySize = 16

func readRPMHeader(f *io.SectionReader, at int64) (*rpmHeader, error) {
	const magic, introSize, maxSize = "\x8e\xad\xe8\x01", 16, 256 << 20 // the limit is rpm's own
	intro := make([]byte, introSize)
	if _, err := f.ReadAt(intro, at); err != nil {
		return nil, err
	}
	at += introSize
	indexSize := rpmEntrySize * int64(binary.BigEndian.Uint32(intro[8:]))
	size := indexSize + int64(binary.BigEndian.Uint32(intro[12:]))
	switch {
	case !bytes.HasPrefix(intro, []byte(magic)) || size > maxSize:
		return nil, errors.New("the package has no valid header")
	case size > f.Size()-at:
		return nil, io.ErrUnexpectedEOF
	}
	data := make([]byte, size)
	_, err := f.ReadAt(data, at)
	return &rpmHeader{index: data[:indexSize], store: data[indexSize:], end: at + size}, err
}

// find returns a cursor at a tag's values, and their number if the store has room for so many of a size.
func (h *rpmHeader) find(tag rpmTag, size int) (cursor.Cursor, int) {
	for entries := cursor.New(h.index, binary.BigEndian); entries.Len() > 0; {
		entryTag, _, offset, count := entries.U32(), entries.U32(), entries.U32(), entries.U32()
		if rpmTag(entryTag) == tag {
			values := cursor.At(h.store, uint64(offset), binary.BigEndian)
			n := values.Count(uint64(count), size)
			return values, min(n, MaxMembers+1)
		}
	}
	return cursor.Cursor{}, 0
}

func (h *rpmHeader) strings(tag rpmTag) (values []string) {
	c, count := h.find(tag, 1)
	for range count {
		values = append(values, string(c.CString()))
	}
	return values
}

func (h *rpmHeader) numbers(tag rpmTag, size int) (values []uint64) {
	c, count := h.find(tag, size)
	for range count {
		values = append(values, c.Uint(size))
	}
	return values
}
