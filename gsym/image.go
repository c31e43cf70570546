package gsym

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"math"

	"github.com/gsymfs/gsymfs/internal/parallel"
)

// An Image is a finished file.
type Image struct {
	front   []byte   // the header and the tables before the strings
	strings [][]byte // without their NULs
	padding int
	records [][]byte // consecutive runs of records
	count   int
	size    int64
}

// Len returns the number of functions.
func (m *Image) Len() int { return m.count }

// Size returns the number of bytes that WriteTo writes.
func (m *Image) Size() int64 { return m.size }

// WriteTo writes the file.
func (m *Image) WriteTo(w io.Writer) (int64, error) {
	counted := &countingWriter{w: w}
	out := bufio.NewWriterSize(counted, 256<<10) // keeps the first error for Flush
	_, _ = out.Write(m.front)
	for _, s := range m.strings {
		_, _ = out.Write(s)
		_ = out.WriteByte(0)
	}
	_, _ = out.Write(make([]byte, m.padding))
	for _, run := range m.records {
		_, _ = out.Write(run)
	}
	err := out.Flush()
	return counted.n, err
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}

// layOut gives the records their final numbers, a run of them on each core.
func (b *Builder) layOut(h Header, records []*Record) (*Image, error) {
	t, err := b.newTables(parallel.Runs(b.Jobs, records, b.usageOf))
	if err != nil {
		return nil, err
	}
	encoded := parallel.Runs(b.Jobs, records, func(run []*Record) encodedRun { return t.encodeRun(run, h.Order) })

	addresses := len(records) * h.AddressWidth
	stringsAt := headerSize + addresses + padding(addresses) + 4*len(records) + 4 + 8*len(t.files)
	m := &Image{strings: t.strings, padding: padding(int(t.size)), count: len(records)}
	m.size = int64(stringsAt) + int64(t.size) + int64(m.padding)

	order := h.Order
	out := order.AppendUint16(order.AppendUint32(make([]byte, 0, stringsAt), magic), version1)
	out = order.AppendUint64(append(out, byte(h.AddressWidth), byte(len(h.UUID))), h.Base)
	for _, field := range [...]uint32{uint32(len(records)), uint32(stringsAt), uint32(t.size)} {
		out = order.AppendUint32(out, field)
	}
	out = append(out, h.UUID...)[:headerSize]
	for _, rec := range records {
		out = appendUint(out, order, h.AddressWidth, rec.extent.Start-h.Base)
	}
	out = out[:len(out)+padding(addresses)]
	for _, run := range encoded {
		for _, offset := range run.offsets {
			out = order.AppendUint32(out, uint32(m.size)+offset)
		}
		m.records, m.size = append(m.records, run.data), m.size+int64(len(run.data))
	}
	out = order.AppendUint32(out, uint32(len(t.files)))
	for _, file := range t.files {
		out = order.AppendUint32(order.AppendUint32(out, file[0]), file[1])
	}
	m.front = out
	if m.size > math.MaxUint32 {
		return nil, ErrTooLarge
	}
	return m, nil
}

func appendUint(dst []byte, order ByteOrder, width int, v uint64) []byte {
	switch width {
	case 1:
		return append(dst, byte(v))
	case 2:
		return order.AppendUint16(dst, uint16(v))
	case 4:
		return order.AppendUint32(dst, uint32(v))
	default:
		return order.AppendUint64(dst, v)
	}
}

type encodedRun struct {
	data    []byte
	offsets []uint32
}

func (t *tables) encodeRun(records []*Record, order ByteOrder) encodedRun {
	size := 0
	for _, rec := range records {
		size += len(rec.body.bytes) + 36 // headers and padding
	}
	out, offsets := make([]byte, 0, size), make([]uint32, len(records))
	for i, rec := range records {
		offsets[i] = uint32(len(out))
		out = order.AppendUint32(order.AppendUint32(out, uint32(rec.extent.Size())), t.offsets[rec.Name])
		out = t.appendChunk(out, order, chunkLines, rec.body.lines(), rec.Name)
		out = t.appendChunk(out, order, chunkInlines, rec.body.inlines(), rec.Name)
		out = append(out, make([]byte, 8+padding(len(out)))...) // chunkEnd, of length 0
	}
	return encodedRun{out, offsets}
}

// appendChunk copies a draft with final numbers in place of the Builder's.
func (t *tables) appendChunk(out []byte, order ByteOrder, kind chunkType, d draft, root StringID) []byte {
	if len(d.data) == 0 {
		return out
	}
	out = order.AppendUint32(order.AppendUint32(out, uint32(kind)), 0)
	start, copied := len(out), 0
	for at := range d.positions() {
		out = append(out, d.data[copied:at]...)
		if kind == chunkInlines {
			name := cmp.Or(StringID(binary.LittleEndian.Uint32(d.data[at:])), root)
			out, at = order.AppendUint32(out, t.offsets[name]), at+4
		}
		var file uint64
		file, copied = uleb(d.data, at)
		out = binary.AppendUvarint(out, uint64(t.numbers[file]))
	}
	out = append(out, d.data[copied:]...)
	order.PutUint32(out[start-4:], uint32(len(out)-start))
	return out
}
