package module

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/cursor"
)

// An entry is what the caches hold. Changing its layout means a new convert.Version.
//
//	the GSYM
//	the warnings, the aliases and the variables, each after its size in bytes
//	the GSYM's size, in 8 bytes
//
// Sizes are ULEB128. A warning is a size and its text; a symbol is the step from
// the previous address, its size, and its name as a warning is.
type entry struct {
	gsym     []byte
	warnings []string
	// The symbols stay encoded until they are needed.
	aliases, variables []byte
}

// A Symbol is a name from the binary's symbol table.
type Symbol = convert.Symbol

// WriteEntry writes the result of a conversion that was asked for its symbols.
func WriteEntry(w io.Writer, result *convert.Result) error {
	if _, err := result.Image.WriteTo(w); err != nil {
		return err
	}
	var warnings []byte
	for _, text := range result.Warnings {
		warnings = appendSized(warnings, text)
	}
	out := appendSized(nil, warnings)
	out = appendSized(out, encodeSymbols(result.Aliases))
	out = appendSized(out, encodeSymbols(result.Data))
	out = binary.LittleEndian.AppendUint64(out, uint64(result.Image.Size()))
	_, err := w.Write(out)
	return err
}

func parseEntry(data []byte) (entry, error) {
	c := cursor.At(data, uint64(len(data)-8), binary.LittleEndian)
	size := c.U64()
	c.Seek(0)
	var e entry
	e.gsym = c.Bytes(size)
	warnings := cursor.New(c.Bytes(c.ULEB()), binary.LittleEndian)
	e.aliases = c.Bytes(c.ULEB())
	e.variables = c.Bytes(c.ULEB())
	if c.Err() != nil {
		return entry{}, fmt.Errorf("the cache entry is damaged: %w", c.Err())
	}
	for warnings.Len() > 0 {
		e.warnings = append(e.warnings, string(warnings.Bytes(warnings.ULEB())))
	}
	return e, nil
}

func appendSized[T string | []byte](dst []byte, data T) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(data)))
	return append(dst, data...)
}

func encodeSymbols(symbols []Symbol) (out []byte) {
	var previous uint64
	for _, s := range symbols {
		out = binary.AppendUvarint(out, s.Address-previous)
		out = binary.AppendUvarint(out, s.Size)
		out = appendSized(out, s.Name)
		previous = s.Address
	}
	return out
}

func decodeSymbols(data []byte) (symbols []Symbol) {
	var address uint64
	c := cursor.New(data, binary.LittleEndian)
	for c.Len() > 0 {
		address += c.ULEB()
		size := c.ULEB()
		name := c.Bytes(c.ULEB())
		symbols = append(symbols, Symbol{Address: address, Size: size, Name: string(name)})
	}
	return symbols
}
