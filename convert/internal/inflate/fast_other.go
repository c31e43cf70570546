//go:build !amd64

package inflate

func (d *decoder) fastSymbols() {}

func fastSums(a, b uint32, _ []byte) (uint32, uint32, int) { return a, b, 0 }
