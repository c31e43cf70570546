package object

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/gsymfs/gsymfs/internal/cursor"
)

// A member is a file in a static archive.
type member struct {
	time int64 // of its last change, in Unix seconds; 0 if the archive does not say
	data []byte
}

// readArchive returns the members of an archive in BSD's or GNU's format, by name. Several can have one name.
func readArchive(data []byte) (map[string][]member, error) {
	members := map[string][]member{}
	var longNames []byte
	c := cursor.At(data, uint64(len(archiveMagic)), binary.LittleEndian)
	for c.Len() > 0 {
		name, m := readMember(&c)
		if offset, err := strconv.ParseUint(strings.TrimPrefix(name, "/"), 10, 32); err == nil && name[0] == '/' {
			long, _, _ := bytes.Cut(longNames[min(offset, uint64(len(longNames))):], []byte("\n"))
			name = string(long)
		}
		if name == "//" {
			longNames = m.data
		}
		name = strings.TrimSuffix(name, "/")
		members[name] = append(members[name], m)
		if c.Len() > 0 {
			c.Skip(c.Pos() % 2)
		}
	}
	return members, c.Err()
}

func readMember(c *cursor.Cursor) (name string, m member) {
	field := func(width uint64) string { return string(bytes.TrimRight(c.Bytes(width), " ")) }
	number := func(text string) uint64 {
		n, err := strconv.ParseUint(text, 10, 63)
		if err != nil && text != "" {
			c.Failf("a member's header has %q for a number", text)
		}
		return n
	}
	name = field(16)
	m.time = int64(number(field(12)))
	c.Skip(6 + 6 + 8) // its owner, group and mode
	size := number(field(10))
	if field(2) != "`\n" {
		c.Failf("a member's header has no end")
	}
	// BSD puts a long name before the data, and counts it in.
	if length, isLong := strings.CutPrefix(name, "#1/"); isLong {
		stored := c.Bytes(min(number(length), size))
		name = string(bytes.TrimRight(stored, "\x00"))
		size -= uint64(len(stored))
	}
	m.data = c.Bytes(size)
	return name, m
}
