package logfilter

import (
	"bytes"
	"fmt"
)

// startSize is how much of a log tells its encoding.
const startSize = 64

// checkEncoding goes by the start of a log: a byte order mark, or a zero beside most letters.
func checkEncoding(start []byte) error {
	var zeros [2]int // at even and odd places
	for i, c := range start {
		if c == 0 {
			zeros[i%2]++
		}
	}
	isWide := func(high, low int) bool { return high > max(3, len(start)/3) && low == 0 }
	var encoding string
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")), isWide(zeros[1], zeros[0]):
		encoding = "UTF-16LE"
	case bytes.HasPrefix(start, []byte("\xfe\xff")), isWide(zeros[0], zeros[1]):
		encoding = "UTF-16BE"
	default:
		return nil
	}
	return fmt.Errorf("the log is in %s; convert it with iconv -f %[1]s -t UTF-8", encoding)
}
