// Package inflate decompresses zlib data whose size is known in advance.
//
// Inflating is most of the time that a compressed debug file takes to convert.
// With all input and output in memory there is no window to maintain and no
// call for each byte, which is what makes this faster than a streaming reader.
package inflate

import (
	"encoding/binary"
	"errors"
)

// Errors that [Zlib] returns.
var (
	ErrCorrupt  = errors.New("the zlib data is damaged")
	ErrSize     = errors.New("the zlib data does not have the stated size")
	ErrChecksum = errors.New("the zlib data fails its checksum")
)

// Zlib decompresses src, which must fill dst exactly. If progress is not nil,
// it is called now and then with a length of dst that will not change again;
// those bytes are known to be right only once Zlib returns nil. An error
// from progress stops the work, and is returned.
func Zlib(dst, src []byte, progress func(written, read int) error) error {
	const deflate, presetDictionary = 8, 0x20
	if len(src) < 2 || src[0]&0xf != deflate || src[0]>>4 > 7 || src[1]&presetDictionary != 0 || binary.BigEndian.Uint16(src)%31 != 0 {
		return ErrCorrupt
	}
	d := &decoder{src: src, dst: dst, in: 2}
	sum := uint32(1)
	for final := false; !final; {
		start := d.out
		final = d.take(1) == 1
		if err := d.block(); err != nil {
			return err
		}
		sum = adler(sum, dst[start:d.out]) // while the block is in the processor's cache
		if progress != nil {
			if err := progress(d.out, min(d.in, len(src))); err != nil {
				return err
			}
		}
	}
	d.align()
	switch {
	case d.in+4 > len(src):
		return ErrCorrupt
	case d.out != len(dst):
		return ErrSize
	case binary.BigEndian.Uint32(src[d.in:]) != sum:
		return ErrChecksum
	}
	return nil
}

// A decoder is the state of one stream. The assembly reads its fields too.
type decoder struct {
	src, dst []byte
	in, out  int    // in may pass the end of src, where the input reads as zeros
	bits     uint64 // unread input, lowest bit first
	count    uint64 // how many of those bits are accounted for by in

	literals  [literalTableSize]entry
	distances [distanceTableSize]entry
}

// refill makes at least 56 bits available, enough for a whole match.
func (d *decoder) refill() {
	if d.in+8 <= len(d.src) {
		d.bits |= binary.LittleEndian.Uint64(d.src[d.in:]) << d.count
		d.in += int(63-d.count) >> 3
		d.count |= 56
		return
	}
	for ; d.count < 56; d.in, d.count = d.in+1, d.count+8 {
		if d.in < len(d.src) {
			d.bits |= uint64(d.src[d.in]) << d.count
		}
	}
}

func (d *decoder) drop(n uint64) { d.bits, d.count = d.bits>>n, d.count-n }

func (d *decoder) take(n uint64) int {
	if d.count < n {
		d.refill()
	}
	v := d.bits & (1<<n - 1)
	d.drop(n)
	return int(v)
}

// align gives back the whole bytes that are buffered, and drops the rest.
func (d *decoder) align() { d.in, d.bits, d.count = d.in-int(d.count>>3), 0, 0 }

func (d *decoder) overran() bool { return d.in-int(d.count>>3) > len(d.src) }

func (d *decoder) block() error {
	const stored, fixed, dynamic = 0, 1, 2
	switch d.take(2) {
	case stored:
		return d.storedBlock()
	case fixed:
		d.fixedCodes()
	case dynamic:
		if !d.dynamicCodes() {
			return ErrCorrupt
		}
	default:
		return ErrCorrupt
	}
	d.fastSymbols()
	return d.symbols()
}

func (d *decoder) storedBlock() error {
	d.align()
	if d.in+4 > len(d.src) {
		return ErrCorrupt
	}
	size, check := binary.LittleEndian.Uint16(d.src[d.in:]), binary.LittleEndian.Uint16(d.src[d.in+2:])
	data := d.src[d.in+4:]
	switch {
	case size != ^check || int(size) > len(data):
		return ErrCorrupt
	case int(size) > len(d.dst)-d.out:
		return ErrSize
	}
	d.out += copy(d.dst[d.out:], data[:size])
	d.in += 4 + int(size)
	return nil
}

// symbols decodes the rest of a block, checking every step.
func (d *decoder) symbols() error {
	for {
		d.refill()
		e, length := d.symbol(d.literals[:], literalBits)
		switch {
		case e&isInvalid != 0 || d.overran():
			return ErrCorrupt
		case e&isEnd != 0:
			return nil
		case e&isLiteral != 0:
			if d.out == len(d.dst) {
				return ErrSize
			}
			d.dst[d.out] = byte(length)
			d.out++
			continue
		}
		e, distance := d.symbol(d.distances[:], distanceBits)
		switch {
		case e&isInvalid != 0 || distance > d.out:
			return ErrCorrupt
		case length > len(d.dst)-d.out:
			return ErrSize
		}
		// A match may overlap its source, so each copy doubles what there is to copy.
		for from, end := d.out-distance, d.out+length; d.out < end; {
			d.out += copy(d.dst[d.out:end], d.dst[from:d.out])
		}
	}
}

// symbol decodes one code and its extra bits.
func (d *decoder) symbol(table []entry, tableBits uint64) (entry, int) {
	e := table[d.bits&(1<<tableBits-1)]
	if e&isLink != 0 {
		d.drop(tableBits)
		e = table[e.value()+int(d.bits&(1<<e.codeBits()-1))]
	}
	extra := d.bits & (1<<e.totalBits() - 1) >> e.codeBits()
	d.drop(e.totalBits())
	return e, e.value() + int(extra)
}
