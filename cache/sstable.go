package cache

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"
)

// isIntactTable verifies the checksums of one of badger's .sst files. Badger's own
// check does the same, but ends the process at some kinds of damage.
//
// A table is blocks, an index of them, and the index's checksum. A block ends in
// its checksum too. The index and each checksum are followed by their size.
func isIntactTable(data []byte) bool {
	rest, indexSum := cutLastField(data)
	_, indexData := cutLastField(rest)
	if !matchesChecksum(indexData, indexSum) {
		return false
	}
	index := fb.GetRootAsTableIndex(indexData, 0)
	for i := range index.OffsetsLength() {
		var at fb.BlockOffset
		index.Offsets(&at, i)
		start := int64(at.Offset())
		end := start + int64(at.Len())
		if end > int64(len(data)) {
			return false
		}
		block, sum := cutLastField(data[start:end])
		if !matchesChecksum(block, sum) {
			return false
		}
	}
	return true
}

// cutLastField cuts off a field that is followed by its size. It returns nothing if there is none.
func cutLastField(data []byte) (rest, field []byte) {
	end := len(data) - 4
	if end < 0 {
		return nil, nil
	}
	start := int64(end) - int64(binary.BigEndian.Uint32(data[end:]))
	if start < 0 {
		return nil, nil
	}
	return data[:start], data[start:end]
}

// matchesChecksum reports whether data is not empty, and has the checksum that a protocol buffer holds.
func matchesChecksum(data, encoded []byte) bool {
	var want pb.Checksum
	if len(data) == 0 || proto.Unmarshal(encoded, &want) != nil {
		return false
	}
	got := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return want.Algo == pb.Checksum_CRC32C && want.Sum == uint64(got)
}
