package symbolizer_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/gsymfs/gsymfs/symbolizer"
)

var corpus = flag.String("corpus", "", "a `folder` of real binaries, for BenchmarkCorpus")

// BenchmarkCorpus is the work that "make pgo" profiles: converting real binaries, and answering from them.
func BenchmarkCorpus(b *testing.B) {
	if *corpus == "" {
		b.Skip("it needs -corpus")
	}
	for _, file := range must(os.ReadDir(*corpus)) {
		if file.IsDir() { // other benchmarks' inputs
			continue
		}
		b.Run(file.Name(), func(b *testing.B) {
			for b.Loop() {
				binary := must(symbolizer.Open(b.Context(), filepath.Join(*corpus, file.Name())))
				answerEvenly(binary)
				binary.Close()
			}
		})
	}
}

func answerEvenly(b *symbolizer.Binary) {
	const step = 1021
	var answer symbolizer.Answer
	var text []byte
	for _, code := range b.Info().CodeRanges() {
		for address := code.Start; address < code.End; address += step {
			if b.LookupInto(&answer, address) == nil {
				text = answer.AppendLines(text[:0], nil)
			}
		}
	}
}
