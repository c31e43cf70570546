// Package fs serves a folder of binaries as a read-only FUSE file system.
// Its help.txt has the paths.
//
// Listing a mirrored folder or app/ converts nothing. Reading a binary's files,
// or looking inside its sub-folders, waits for its conversion.
//
// A file node never changes: new content is a new node, which the kernel finds
// when its entry for the name expires. So an open file keeps its bytes, and the
// kernel may cache them for good. Until its size is known, a file is a
// placeholder, which is never open; see [placeholder].
//
// It uses go-fuse's raw API, because the address folders have unbounded names
// and the kernel may remember millions of them; see [answerID].
package fs
