package inflate

import "math/bits"

// An entry is what a decoding table holds for a bit pattern:
//
//	bits  0-7   the bits to consume: the code's and the extra ones after it
//	bits  8-11  the code's bits alone
//	bits 12-15  flags
//	bits 16-31  a literal, or the base of a length or distance
//
// A link leads to a second table for long codes. Its value is where that
// table starts, and its code bits are how many bits index it.
type entry uint32

const (
	isInvalid entry = 1 << 12
	isEnd     entry = 1 << 13
	isLink    entry = 1 << 14
	isLiteral entry = 1 << 15
)

func (e entry) totalBits() uint64 { return uint64(e & 0xff) }
func (e entry) codeBits() uint64  { return uint64(e >> 8 & 0xf) }
func (e entry) value() int        { return int(e >> 16) }

const (
	maxCodeBits  = 15
	literalBits  = 11
	distanceBits = 8
	numLiterals  = 288
	numDistances = 32

	// A complete code has at least two symbols behind every link.
	literalTableSize  = 1<<literalBits + numLiterals/2<<(maxCodeBits-literalBits)
	distanceTableSize = 1<<distanceBits + numDistances/2<<(maxCodeBits-distanceBits)
)

// The meaning of each symbol (RFC 1951, section 3.2.5): an entry without its code's length.
var literalSymbols, distanceSymbols = func() (literals [numLiterals]entry, distances [numDistances]entry) {
	for i := range 256 {
		literals[i] = isLiteral | entry(i)<<16
	}
	literals[256] = isEnd
	for i, base := 0, 3; i < 28; i++ {
		extra := max(0, i/4-1)
		literals[257+i], base = entry(base<<16|extra), base+1<<extra
	}
	literals[285], literals[286], literals[287] = 258<<16, isInvalid, isInvalid
	for i, base := 0, 1; i < 30; i++ {
		extra := max(0, i/2-1)
		distances[i], base = entry(base<<16|extra), base+1<<extra
	}
	distances[30], distances[31] = isInvalid, isInvalid
	return literals, distances
}()

func (d *decoder) fixedCodes() {
	var lengths [numLiterals + numDistances]uint8
	for i := range lengths {
		switch {
		case i >= numLiterals:
			lengths[i] = 5
		case i >= 280 || i < 144:
			lengths[i] = 8
		case i >= 256:
			lengths[i] = 7
		default:
			lengths[i] = 9
		}
	}
	d.setCodes(lengths[:numLiterals], lengths[numLiterals:])
}

func (d *decoder) setCodes(literals, distances []uint8) bool {
	return buildTable(d.literals[:], literalBits, literals, literalSymbols[:]) &&
		buildTable(d.distances[:], distanceBits, distances, distanceSymbols[:])
}

// dynamicCodes reads a block's code lengths, which are themselves coded (section 3.2.7).
func (d *decoder) dynamicCodes() bool {
	const metaBits = 7
	literals, distances, listed := 257+d.take(5), 1+d.take(5), 4+d.take(4)
	var metaLengths [19]uint8
	for _, symbol := range []uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:listed] {
		metaLengths[symbol] = uint8(d.take(3))
	}
	var meta [1 << metaBits]entry
	if literals > 286 || distances > 30 || !buildTable(meta[:], metaBits, metaLengths[:], literalSymbols[:]) {
		return false
	}

	lengths := make([]uint8, 0, numLiterals+numDistances+138)
	for len(lengths) < literals+distances {
		d.refill()
		e, symbol := d.symbol(meta[:], metaBits)
		length, repeat := uint8(symbol), 1
		switch {
		case e&isInvalid != 0 || symbol == 16 && len(lengths) == 0:
			return false
		case symbol == 16:
			length, repeat = lengths[len(lengths)-1], 3+d.take(2)
		case symbol == 17:
			length, repeat = 0, 3+d.take(3)
		case symbol == 18:
			length, repeat = 0, 11+d.take(7)
		}
		for range repeat {
			lengths = append(lengths, length)
		}
	}
	return len(lengths) == literals+distances && d.setCodes(lengths[:literals], lengths[literals:])
}

// buildTable fills table for the canonical code with the given lengths, and
// reports whether there is such a code.
func buildTable(table []entry, tableBits int, lengths []uint8, symbols []entry) bool {
	var counts, next [maxCodeBits + 2]int
	longest := 0
	for _, n := range lengths {
		counts[n]++
		longest = max(longest, int(n))
	}
	free := 1
	for n := 1; n <= maxCodeBits; n++ {
		next[n+1] = next[n] + counts[n]
		free = 2*free - counts[n]
		if free < 0 {
			return false
		}
	}
	if free > 0 && longest > 1 { // zlib allows unused patterns only beside a single code
		return false
	}
	var byLength [numLiterals]uint16
	for symbol, n := range lengths {
		if n > 0 {
			byLength[next[n]] = uint16(symbol)
			next[n]++
		}
	}

	// Codes arrive lowest bit first, so a short one repeats all through the
	// table. Growing the table by doubling does those repeats as block copies.
	table[0] = isInvalid
	pending, code, end := byLength[:], 0, 1<<tableBits
	for n := 1; n <= max(longest, tableBits); n++ {
		if n <= tableBits {
			copy(table[1<<(n-1):1<<n], table)
		}
		for _, symbol := range pending[:counts[n]] {
			pattern := int(bits.Reverse16(uint16(code)) >> (16 - n))
			code++
			if n <= tableBits {
				table[pattern] = symbols[symbol] + entry(n<<8|n)
				continue
			}
			link, rest := &table[pattern&(1<<tableBits-1)], n-tableBits
			if *link&isLink == 0 {
				*link, end = isLink|entry(end<<16|(longest-tableBits)<<8), end+1<<(longest-tableBits)
			}
			for i := pattern >> tableBits; i < 1<<(longest-tableBits); i += 1 << rest {
				table[link.value()+i] = symbols[symbol] + entry(rest<<8|rest)
			}
		}
		pending, code = pending[counts[n]:], code<<1
	}
	return true
}
