// Package integration tests the built program on real mounts, with real
// compilers, clients and servers. "make test" installs what they need.
//
// What a user does and sees is told in transcripts, in testdata/script. Faults,
// load and servers are tested in Go, where each test has a world: a folder with
// the sample programs and a cache of its own. The benchmarks compare gsymfs
// with other tools.
package integration
