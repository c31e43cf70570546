package inflate

const (
	adlerModulus = 65521
	adlerRun     = 5536 // a multiple of 32 bytes whose sums cannot overflow 32 bits
)

// adler continues an Adler-32 checksum. Unlike hash/adler32 it uses vector
// instructions, since it runs on the core that inflates.
func adler(sum uint32, data []byte) uint32 {
	a, b := sum&0xffff, sum>>16
	for len(data) > 0 {
		run := data[:min(len(data), adlerRun)]
		data = data[len(run):]
		var done int
		a, b, done = fastSums(a, b, run)
		for _, x := range run[done:] {
			a += uint32(x)
			b += a
		}
		a, b = a%adlerModulus, b%adlerModulus
	}
	return b<<16 | a
}
