// Package gsym reads and writes GSYM, LLVM's compact format for turning a code
// address into a function, a source line and a chain of inlined calls. It reads
// versions 1 and 2, and writes version 1.
//
// A file has six parts, in one byte order:
//
//	header     magic, version, base address, counts, the binary's ID
//	addresses  each function's start less the base, ascending; 1, 2, 4 or 8 bytes wide
//	offsets    where each function's record is
//	files      pairs of directory and base name, as string offsets
//	strings    NUL-terminated
//	records    size, name, then optional chunks: lines, inlined calls,
//	           merged functions, call sites
//
// Version 2 finds the parts through a directory, has offsets of 8 bytes in place
// of 4, and holds an ID of any length.
//
// A [Reader] works on those bytes in place: opening checks the header and the
// tables' bounds, and a lookup searches the addresses and decodes one record.
// A [Builder] collects functions and writes a file whose bytes do not depend on
// the order in which they came. Both are safe for concurrent use. An [Inverter]
// goes the other way from a lookup, and gives the addresses of each frame.
//
// Names and paths appear as a [StringID] or a [FileID], which means something
// only to the Reader or Builder that it came from. Addresses are link-time
// virtual addresses: subtract the load bias from a run-time address first.
package gsym
