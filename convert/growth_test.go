package convert_test

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// shapes are binaries in which two things grow together, so that work on each pair would be quadratic.
var shapes = map[string]func(n int) []byte{
	"shared-line-program": testbin.SharedLineProgram,
	"scattered-function":  testbin.ScatteredFunction,
}

func TestShapesHaveTheirFrames(t *testing.T) {
	const n = 50
	d := testbin.NewDir(t)
	shared := convertCleanly(t, d, d.Write("shared", testbin.SharedLineProgram(n)))
	scattered := convertCleanly(t, d, d.Write("scattered", testbin.ScatteredFunction(n)))
	for i := range n {
		at := testbin.ModelBase + uint64(i*testbin.ShapeStep)
		shared.want(at, fmt.Sprintf("_ZN2ns%df%dEv@%d.c:%d", len(fmt.Sprint("f", i)), i, i, i+1))
		scattered.want(at, fmt.Sprintf("f0@%d.c:%d", i, i+1))
		scattered.want(at+1, fmt.Sprintf("f1@%d.c:%d f0@0.c:%d", i, i+1, i+1))
		scattered.want(at+2, fmt.Sprintf("f1@%d.c:%d f1@0.c:7 f0@0.c:%d", i, i+1, i+1))
		scattered.want(at+testbin.ShapeStep-1, "")
	}
}

func convertShape(tb testing.TB, d *testbin.Dir, file []byte) func() {
	tb.Helper()
	f, err := os.Open(d.Write("app", file))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { f.Close() })
	return func() {
		if _, err := convert.Convert(tb.Context(), []locate.Input{{File: f}}, convert.Options{Jobs: 2}); err != nil {
			tb.Fatal(err)
		}
	}
}

// Work on a shared line program shows as allocation, which unlike time is the same in every run.
func TestSharedLineProgramIsReadOnce(t *testing.T) {
	allocated := func(units int) uint64 {
		run := convertShape(t, testbin.NewDir(t), testbin.SharedLineProgram(units))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(300), allocated(3000); large > 20*small {
		t.Errorf("ten times the units allocate %d times the bytes", large/small)
	}
}

// Passing over the calls of other parts allocates nothing, so this counts the
// statements that Convert runs, in a build of these tests that has coverage counters.
func TestScatteredFunctionTakesLinearWork(t *testing.T) {
	d := testbin.NewDir(t)
	d.Env = []string{"CHECKOUT=" + testbin.Root()}
	d.Run(`go -C "$CHECKOUT" test -c -o "$PWD/counting" -covermode=atomic -coverpkg=./convert/...,./gsym,./internal/span ./convert`)
	statements := func(pieces int) int {
		count, err := strconv.Atoi(d.Run(fmt.Sprintf(
			`./counting -test.run='^$' -test.bench='Shapes/scattered-function-%d$' -test.benchtime=1x -test.coverprofile=profile >log
			awk '{ sum += $2 * $3 } END { printf "%%.0f", sum }' profile`, pieces)))
		if err != nil || count < pieces {
			t.Fatalf("%d pieces took %d statements: %v", pieces, count, err)
		}
		return count
	}
	if small, large := statements(300), statements(3000); large > 20*small {
		t.Errorf("ten times the pieces take %d times the statements", large/small)
	}
}

// Ten times the size should cost about ten times the time and memory.
func BenchmarkShapes(b *testing.B) {
	for name, shape := range shapes {
		for _, n := range []int{300, 3000, 30_000} {
			b.Run(fmt.Sprint(name, "-", n), func(b *testing.B) {
				run := convertShape(b, testbin.NewDir(b), shape(n))
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
			})
		}
	}
}
