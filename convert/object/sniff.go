package object

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/packed"
)

// Sniff judges from its headers whether f is a binary with code. It returns
// what to pass to [Open] for each binary in it: the architectures of a fat
// Mach-O file, and one empty string for any other. A damaged binary counts, so
// that opening it can say what is wrong. An error means that f could not be read.
func Sniff(f *os.File) (arches []string, err error) {
	head, err := StartOf(f)
	if err != nil {
		return nil, err
	}
	if packed.UnpackerFor(head) != nil {
		return sniffPacked(f)
	}
	if !StartsAsBinary(head) {
		return nil, nil
	}
	region, err := mmap.File(f)
	if err != nil {
		return nil, err
	}
	defer region.Close()
	err = mmap.Guard(func() error {
		data := region.Bytes()
		if isFat(data) {
			arches = fatArches(data)
			return nil
		}
		file, err := Parse(data, "")
		if err == nil {
			defer file.Close()
		}
		if err == nil && file.hasCode() || err != nil && !errors.Is(err, ErrNotBinary) {
			arches = []string{""}
		}
		return nil
	})
	return arches, err
}

// HasMagic is [StartsAsBinary] for a file.
func HasMagic(f *os.File) bool {
	start, _ := StartOf(f) // what cannot be read has none
	return StartsAsBinary(start)
}

// StartOf returns the first [MagicSize] bytes of a file, or as many as it has.
func StartOf(f *os.File) ([]byte, error) {
	start := make([]byte, MagicSize)
	n, err := f.ReadAt(start, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return start[:n], err
}

// sniffPacked goes by the start alone, so it also counts a binary that has no code.
func sniffPacked(f *os.File) (arches []string, err error) {
	start, err := checkPacked(f)
	switch {
	case errors.Is(err, ErrNotBinary):
		return nil, nil
	case err != nil:
		return nil, err
	case isFat(start):
		return fatArches(start), nil
	}
	return []string{""}, nil
}

func fatArches(data []byte) (arches []string) {
	for _, s := range fatSlices(data) {
		if !s.isArchive(data) {
			arches = append(arches, s.arch)
		}
	}
	return arches
}

func (f *File) hasCode() bool {
	if f.Format == Breakpad { // its header lists no sections
		return true
	}
	if len(f.Code) > 0 || len(f.unflagged) == 0 {
		return len(f.Code) > 0
	}
	program := NewProgram(f)
	_ = program.ReadSymbols(f) // those that can be read will do
	return len(program.Code()) > 0
}

const archiveMagic = "!<arch>\n"

// notBinary names what data is instead, where people are likely to try it.
func notBinary(data []byte) error {
	for magic, what := range map[string]string{
		archiveMagic: "an archive; extract its object files first",
		"!<thin>\n":  "a thin archive; use its object files instead",
		"\x00asm":    "a WebAssembly module",
		"BC\xc0\xde": "LLVM bitcode, which has no machine code yet",
		"#!":         "a script",
		"MYSG":       "a GSYM file already",
		"GSYM":       "a GSYM file already",
	} {
		if bytes.HasPrefix(data, []byte(magic)) {
			return fmt.Errorf("%w that can be converted: it is %s", ErrNotBinary, what)
		}
	}
	if len(data) == 0 {
		return fmt.Errorf("%w: the file is empty", ErrNotBinary)
	}
	return fmt.Errorf("%w: it is not ELF, Mach-O, PE, PDB or Breakpad", ErrNotBinary)
}

var errCore = fmt.Errorf("%w that can be converted: it is a core file", ErrNotBinary)

// headerError words a failure of the standard library's parsers.
func headerError(format string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut off: its %s headers lie past its end", format)
	}
	return fmt.Errorf("the %s headers are damaged: %w", format, err)
}

func archName[K comparable](names map[K]string, machine K) string {
	return cmp.Or(names[machine], fmt.Sprint(machine))
}
