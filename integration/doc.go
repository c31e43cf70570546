// Package integration tests the built program on real mounts, with real
// compilers, clients and servers. It also holds the benchmarks that compare
// gsymfs with other tools. "make test" installs what they need.
package integration
