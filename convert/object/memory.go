package object

// Memory is the initialised data of a program, by link-time address.
type Memory struct {
	Blocks []Block
	// Pointers holds the words that the loader fills in, by address. Some
	// linkers leave them zero in the file.
	Pointers map[uint64]uint64
}

// Memory returns the data that the program is loaded with.
func (f *File) Memory() Memory { return f.container.memory() }

// A Block is one section's worth of Memory.
type Block struct {
	Address  uint64
	Data     []byte
	Writable bool
}

// At returns the bytes from address to the end of its block, or nil.
func (m *Memory) At(address uint64) []byte {
	for _, b := range m.Blocks {
		if offset := address - b.Address; offset < uint64(len(b.Data)) {
			return b.Data[offset:]
		}
	}
	return nil
}
