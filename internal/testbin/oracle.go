package testbin

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// A Frame is a function's stored name, a file and a line.
type Frame struct {
	Name string `json:"FunctionName"`
	File string `json:"FileName"`
	Line uint32 `json:"Line"`
}

// A Function is a sized code symbol.
type Function struct {
	Name        string
	Start, Size uint64
}

// Functions lists a binary's functions, as llvm-nm sees them.
func (d *Dir) Functions(binary string) (functions []Function) {
	d.tb.Helper()
	for line := range strings.Lines(d.Run("llvm-nm --defined-only -Sn " + binary)) {
		if f := strings.SplitN(strings.TrimSpace(line), " ", 4); len(f) == 4 && strings.ContainsAny(f[2], "tTW") {
			start, _ := strconv.ParseUint(f[0], 16, 64)
			if size, _ := strconv.ParseUint(f[1], 16, 64); size > 0 {
				functions = append(functions, Function{f[3], start, size})
			}
		}
	}
	if len(functions) == 0 {
		d.tb.Fatalf("%s has no functions", binary)
	}
	return functions
}

// Symbolize returns llvm-symbolizer's frames for each address, from the DWARF.
func (d *Dir) Symbolize(binary string, addresses []uint64) (answers [][]Frame) {
	d.tb.Helper()
	var input []byte
	for _, address := range addresses {
		input = fmt.Appendf(input, "%#x\n", address)
	}
	output := d.Run("llvm-symbolizer --no-demangle --output-style=JSON --obj=" + binary + " <" + d.Write("addresses", input))
	for line := range strings.Lines(output) {
		var reply struct{ Symbol []Frame }
		if err := json.Unmarshal([]byte(line), &reply); err != nil {
			d.tb.Fatal(err)
		}
		answers = append(answers, reply.Symbol)
	}
	return answers
}

// NeedSymbolizerWithGSYM ends a test if llvm-symbolizer is older than release 21.
func (d *Dir) NeedSymbolizerWithGSYM() {
	d.tb.Helper()
	if !strings.Contains(d.Run("llvm-symbolizer --help"), "gsym-file-directory") {
		Unavailable(d.tb, "this llvm-symbolizer cannot read GSYM")
	}
}
