package breakpad

import (
	"bytes"
	"iter"
	"math"
)

// A kind is the type of the record on a line.
type kind uint8

const (
	kindRow kind = iota // the one record with no keyword, and so also whatever is not a record
	kindBlank
	kindModule
	kindInfo
	kindFile
	kindOrigin
	kindFunc
	kindInline
	kindPublic
	kindStack
)

const byteOrderMark = "\ufeff"

// A line reads the fields of one record. Like a cursor, it notes a
// failure and goes on, so that a caller checks once for each record.
type line struct {
	kind   kind
	offset int    // in the file
	rest   []byte // the unread fields, with no space before them
	bad    bool   // a field was missing, or not a number
}

// lines yields the lines between two offsets, each with its keyword read. It reuses the line.
func lines(data []byte, from, to int) iter.Seq[*line] {
	return func(yield func(*line) bool) {
		var l line
		for from < to {
			size := bytes.IndexByte(data[from:to], '\n')
			if size < 0 {
				size = to - from
			}
			l.offset, l.rest, l.bad = from, data[from:from+size], false
			l.kind = l.keyword()
			if !yield(&l) {
				return
			}
			from += size + 1
		}
	}
}

func (l *line) keyword() kind {
	l.skip(0)
	if len(l.rest) == 0 {
		return kindBlank
	}
	if l.rest[0] <= '9' { // as in most lines
		return kindRow
	}
	whole := l.rest
	switch string(l.word()) {
	case "MODULE", byteOrderMark + "MODULE": // as when files are joined
		return kindModule
	case "INFO":
		return kindInfo
	case "FILE":
		return kindFile
	case "INLINE_ORIGIN":
		return kindOrigin
	case "FUNC":
		return kindFunc
	case "INLINE":
		return kindInline
	case "PUBLIC":
		return kindPublic
	case "STACK":
		return kindStack
	}
	l.rest = whole
	return kindRow
}

func isSpace(b byte) bool { return b <= ' ' && (b == ' ' || b == '\t' || b == '\r') }

// skip moves past n bytes, and the space after them.
func (l *line) skip(n int) {
	for n < len(l.rest) && isSpace(l.rest[n]) {
		n++
	}
	l.rest = l.rest[n:]
}

// endsField reports whether the next field may end after n bytes.
func (l *line) endsField(n int) bool { return n == len(l.rest) || isSpace(l.rest[n]) }

func (l *line) word() []byte {
	n := 0
	for !l.endsField(n) {
		n++
	}
	word := l.rest[:n]
	l.skip(n)
	return word
}

// accept reads the next field if it is word.
func (l *line) accept(word string) bool {
	n := len(word)
	found := len(l.rest) >= n && string(l.rest[:n]) == word && l.endsField(n)
	if found {
		l.skip(n)
	}
	return found
}

// name returns the rest of the line.
func (l *line) name() []byte { return bytes.TrimRight(l.rest, " \t\r") }

// fieldsLeft counts the unread fields.
func (l *line) fieldsLeft() (n int) {
	for ahead := *l; len(ahead.rest) > 0; n++ {
		ahead.word()
	}
	return n
}

// digits holds the value of each hex digit, and notDigit for other bytes.
var digits = func() (table [256]uint8) {
	for b := range table {
		table[b] = notDigit
	}
	for value := range uint8(16) {
		table["0123456789abcdef"[value]] = value
		table["0123456789ABCDEF"[value]] = value
	}
	return table
}()

const notDigit = 0xff

// hex reads an address or a size.
func (l *line) hex() uint64 {
	var value uint64
	text, n := l.rest, 0
	for ; n < len(text) && digits[text[n]] != notDigit && value>>60 == 0; n++ {
		value = value<<4 | uint64(digits[text[n]])
	}
	l.endNumber(n)
	return value
}

// decimal reads a line number, a depth or the number of an entry in a table.
func (l *line) decimal() uint32 {
	var value uint64
	text, n := l.rest, 0
	for ; n < len(text) && text[n]-'0' < 10 && value <= math.MaxUint32; n++ {
		value = value*10 + uint64(text[n]-'0')
	}
	l.bad = l.bad || value > math.MaxUint32
	l.endNumber(n)
	return uint32(value)
}

// endNumber moves past n digits, which must be a whole field.
func (l *line) endNumber(n int) {
	if n == 0 || !l.endsField(n) {
		l.bad = true
	}
	l.skip(n)
}
