package pclntab

// A version is what differs between the layouts of the tables.
type version struct {
	magic       uint32
	moduleTypes int    // the word of runtime.moduledata that is types
	flagsAt     uint64 // the offset of flag in runtime._func
	call        callLayout
}

// A callLayout describes runtime.inlinedCall, in bytes.
type callLayout struct {
	size    uint64
	padding uint64 // how many zeros end its first word
	nameAt  uint64 // parentPc follows the name
}

var versions = []*version{
	{magic: 0xfffffff1, moduleTypes: 37, flagsAt: 41, call: callLayout{size: 16, padding: 3, nameAt: 4}},  // Go 1.20 and later
	{magic: 0xfffffff0, moduleTypes: 35, flagsAt: 37, call: callLayout{size: 20, padding: 1, nameAt: 12}}, // Go 1.18 and 1.19
}
