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

// A Symbol is a name from the binary's symbol table.
type Symbol = convert.Symbol

// facts is an entry's second part. The symbols stay encoded until they are needed.
type facts struct {
	warnings           []string
	aliases, variables []byte
}

// WriteEntry writes the result of a conversion that was asked for its symbols.
func WriteEntry(w io.Writer, result *convert.Result) error {
	if _, err := result.Image.WriteTo(w); err != nil {
		return err
	}
	var warnings, out []byte
	for _, text := range result.Warnings {
		warnings = appendSized(warnings, text)
	}
	for _, part := range [][]byte{warnings, encodeSymbols(result.Aliases), encodeSymbols(result.Data)} {
		out = appendSized(out, part)
	}
	_, err := w.Write(binary.LittleEndian.AppendUint64(out, uint64(result.Image.Size())))
	return err
}

func appendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func encodeSymbols(symbols []Symbol) (out []byte) {
	var previous uint64
	for _, s := range symbols {
		out = appendSized(binary.AppendUvarint(binary.AppendUvarint(out, s.Address-previous), s.Size), s.Name)
		previous = s.Address
	}
	return out
}

func readEntry(data []byte) (gsym []byte, f facts, err error) {
	c := cursor.At(data, uint64(len(data)-8), binary.LittleEndian)
	size := c.U64()
	c.Seek(0)
	gsym = c.Bytes(size)
	warnings := cursor.New(c.Bytes(c.ULEB()), binary.LittleEndian)
	f.aliases, f.variables = c.Bytes(c.ULEB()), c.Bytes(c.ULEB())
	for warnings.Len() > 0 {
		f.warnings = append(f.warnings, string(warnings.Bytes(warnings.ULEB())))
	}
	if c.Err() != nil {
		return nil, f, fmt.Errorf("the cache entry is damaged: %w", c.Err())
	}
	return gsym, f, nil
}

func readSymbols(data []byte) (symbols []Symbol) {
	var address uint64
	for c := cursor.New(data, binary.LittleEndian); c.Len() > 0; {
		address += c.ULEB()
		symbols = append(symbols, Symbol{Address: address, Size: c.ULEB(), Name: string(c.Bytes(c.ULEB()))})
	}
	return symbols
}
