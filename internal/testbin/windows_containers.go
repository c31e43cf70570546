package testbin

import (
	"bytes"
	"compress/flate"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// MSF returns a container of streams, with some blocks out of order as link.exe leaves them.
func MSF(streams [][]byte) []byte {
	const blockSize = 512
	rng := rand.New(rand.NewPCG(1, 0))
	file := make([]byte, blockSize)
	store := func(data []byte) (numbers []byte) {
		blocks := slices.Collect(slices.Chunk(data, blockSize))
		order := make([]uint32, len(blocks))
		for i := range order {
			order[i] = uint32(len(file)/blockSize + i)
			if i > 0 && rng.IntN(3) == 0 {
				order[i-1], order[i] = order[i], order[i-1]
			}
		}
		file = append(file, make([]byte, len(blocks)*blockSize)...)
		for i, block := range blocks {
			copy(file[order[i]*blockSize:], block)
		}
		return Pack(order)
	}
	var sizes, numbers []byte
	for _, stream := range streams {
		sizes = Pack(sizes, len(stream))
		numbers = Pack(numbers, store(stream))
	}
	directory := Pack(len(streams), sizes, numbers)
	list := store(store(directory))
	copy(file, Pack("Microsoft C/C++ MSF 7.00\r\n\x1aDS\x00\x00", blockSize, 1, len(file)/blockSize, len(directory), 0, list))
	return file
}

// A Codec is a compression in MSFZ.
type Codec uint32

// The codecs.
const (
	Uncompressed Codec = iota
	Zstd
	Deflate
)

func (c Codec) pack(data []byte) []byte {
	switch c {
	case Zstd:
		return zstd.EncodeTo(nil, data)
	case Deflate:
		return deflate(data, nil)
	}
	return data
}

func deflate(data, dictionary []byte) []byte {
	var out bytes.Buffer
	// The level is valid, and a buffer takes every write.
	w, _ := flate.NewWriterDict(&out, flate.DefaultCompression, dictionary)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

// MSFZ returns a compressed container of streams. The first bytes of each lie outside the chunks, and the rest runs across them.
func MSFZ(streams [][]byte, codec Codec) []byte {
	const headerSize, chunkSize, outside = 80, 700, 8
	file := make([]byte, headerSize)
	var directory, chunked, table []byte
	for _, stream := range streams {
		head, rest := stream[:min(outside, len(stream))], stream[min(outside, len(stream)):]
		if len(head) > 0 {
			directory = Pack(directory, len(head), uint64(len(file)))
		}
		if len(rest) > 0 {
			directory = Pack(directory, len(rest), len(chunked)%chunkSize, 1<<31|uint32(len(chunked)/chunkSize))
		}
		directory = Pack(directory, 0)
		file = append(file, head...)
		chunked = append(chunked, rest...)
	}
	for chunk := range slices.Chunk(chunked, chunkSize) {
		packed := codec.pack(chunk)
		table = Pack(table, uint64(len(file)), codec, len(packed), len(chunk))
		file = append(file, packed...)
	}
	packed := codec.pack(directory)
	copy(file, Pack("Microsoft MSFZ Container\r\n\x1aALD\x00", uint64(0), uint64(len(file)), uint64(len(file)+len(packed)),
		len(streams), codec, len(packed), len(directory), len(table)/20, len(table)))
	return slices.Concat(file, packed, table)
}

// Cabinet returns one file compressed with MSZIP, in blocks that refer to those before.
func Cabinet(name string, contents []byte) []byte {
	const blockSize, filesAt, mszip = 32 << 10, 44, 1
	var blocks, previous []byte
	var count uint16
	for block := range slices.Chunk(contents, blockSize) {
		packed := Pack([]byte("CK"), deflate(block, previous))
		rest := Pack(uint16(len(packed)), uint16(len(block)), packed)
		var sum [4]byte
		whole := len(rest) &^ 3
		for i, b := range rest {
			if i >= whole {
				i = len(rest) - 1 - i
			}
			sum[i%4] ^= b
		}
		blocks = Pack(blocks, sum, rest)
		previous = block
		count++
	}
	entry := Pack(len(contents), 0, [4]uint16{}, name)
	blocksAt := filesAt + len(entry)
	return Pack([]byte("MSCF"), 0, blocksAt+len(blocks), 0, filesAt, 0, []byte{3, 1}, []uint16{1, 1, 0, 0, 0},
		blocksAt, count, uint16(mszip), entry, blocks)
}
