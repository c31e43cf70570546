package integration

import (
	"flag"
	"fmt"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

var (
	corpus     = flag.String("corpus", "", "the folder that scripts/corpus filled")
	onlyRounds = flag.Int("rounds", 0, "measure every side this many times, to try a benchmark out")
)

// groups are the sub-benchmarks, in the table's order. None needs another to have run.
var groups = []struct {
	name    string
	measure func(*bench)
}{
	{"Start", (*bench).startUp},
	{"Cold", (*bench).coldAnswers},
	{"Warm", (*bench).warmAnswers},
	{"FullCache", (*bench).fullAgainstEmpty},
	{"Crowd", (*bench).crowd},
	{"Remote", (*bench).remote},
	{"Batches", (*bench).batches},
	{"StandIns", (*bench).standIns},
	{"Perf", (*bench).perfScript},
	{"BareTraces", (*bench).bareTraces},
	{"Cores", (*bench).cores},
	{"Archives", (*bench).archives},
	{"Reads", (*bench).reads},
	{"Listings", (*bench).listings},
	{"PDB", (*bench).pdb},
	{"Convert", (*bench).conversions},
}

// A bench is the world of one group, whose src holds the corpus.
type bench struct {
	*world
	*report
	*fixtures
}

// BenchmarkTargets prints the table in docs/performance.md, and then the targets
// that were missed. A whole run also draws the README's chart.
func BenchmarkTargets(b *testing.B) {
	if *corpus == "" {
		b.Fatal(`run "make bench", which fetches the binaries`)
	}
	shared := testbin.NewDir(b)
	shared.NeedSymbolizerWithGSYM()
	fixtures := &fixtures{dir: shared.Path, functions: map[string][]testbin.Function{}}
	report := new(report)
	finished := 0
	for _, group := range groups {
		b.Run(group.name, func(b *testing.B) {
			w := newWorld(b)
			w.Run("ln -s " + *corpus + "/* src")
			group.measure(&bench{w, report, fixtures})
			w.waitForWriters()
			finished++
		})
	}
	fmt.Print(report)
	if finished == len(groups) && *onlyRounds == 0 {
		shared.Write(testbin.Root()+"/docs/speed.svg", report.chart.svg())
	}
}
