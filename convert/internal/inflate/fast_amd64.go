package inflate

import "golang.org/x/sys/cpu"

// The assembly exists because the compiler neither keeps the decoder's state in
// registers nor uses BMI2's shifts. Tests switch it off to compare with plain Go.
var accelerated = cpu.X86.HasBMI2 && cpu.X86.HasAVX2

// fastSymbols decodes while there is room to read and write past a symbol. It
// stops in front of anything unusual, and leaves that to symbols.
func (d *decoder) fastSymbols() {
	if accelerated {
		symbolsBMI2(d)
	}
}

// fastSums adds a leading part of run to the sums, and returns its length.
func fastSums(a, b uint32, run []byte) (uint32, uint32, int) {
	n := len(run) &^ 31
	if !accelerated || n == 0 {
		return a, b, 0
	}
	sum, weighted := sumsAVX2(&run[0], n)
	return a + sum, b + a*uint32(n) + weighted, n
}

//go:noescape
func symbolsBMI2(d *decoder)

// sumsAVX2 returns the sum of n bytes, and the sum of each times its distance from the end.
//
//go:noescape
func sumsAVX2(p *byte, n int) (sum, weighted uint32)
