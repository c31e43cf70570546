package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// A build is one version of a binary, and the time in which the source held it.
type build struct {
	model       *testbin.Model
	from, until time.Time // until is zero while it is the current one
	torn        bool      // it was written in place, so readers may have met half of it
}

// A soak rebuilds binaries under many readers, and checks every answer.
type soak struct {
	*mount
	mu     sync.Mutex
	builds [6][]*build

	answers, rebuilds atomic.Int64
}

// promise is how long the tree may lag, and a little for the test's own clock reads.
const promise = 2*time.Second + 100*time.Millisecond

func (s *soak) rebuild(binary int, dice *rand.Rand) error {
	model := testbin.NewModel(dice.Uint64(), testbin.Encodings()[7], 2, 6)
	// Names that do not compress fill the cache, so that it has to evict.
	file := model.WithBallast(model.DWARF(), 1<<20)
	b := &build{model: model, from: time.Now(), torn: dice.IntN(4) == 0}
	s.mu.Lock()
	previous := s.builds[binary]
	s.builds[binary] = append(previous[max(0, len(previous)-200):], b)
	s.mu.Unlock()

	path := s.w.Join(fmt.Sprint("src/", binary))
	var err error
	if b.torn {
		err = os.WriteFile(path, file, 0o644)
	} else {
		err = errors.Join(os.WriteFile(s.w.Join("next"), file, 0o644), os.Rename(s.w.Join("next"), path))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rebuilds.Add(1); len(previous) > 0 {
		previous[len(previous)-1].until = time.Now()
	}
	return err
}

// read asks once, through a lookup file or the whole .gsym, and returns what is wrong with the answer.
func (s *soak) read(dice *rand.Rand) error {
	binary, address := dice.IntN(len(s.builds)), testbin.ModelBase+dice.Uint64N(1500)
	path, whole := fmt.Sprintf("%s/%d/lookup/%x", s.point, binary, address), dice.IntN(200) == 0
	if whole {
		path = fmt.Sprintf("%s/%d.gsym", s.point, binary)
	}
	start := time.Now()
	data, err := os.ReadFile(path)
	s.answers.Add(1)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range slices.Backward(s.builds[binary]) {
		if !b.until.IsZero() && start.Sub(b.until) > promise {
			break
		}
		switch missing := errors.Is(err, syscall.ENOENT); {
		case b.torn && (missing || errors.Is(err, syscall.EIO)):
			return nil
		case whole && err == nil && sameFrames(data, address, b.model):
			return nil
		case !whole && (err == nil || missing) && string(data) == lookupText(b.model, address):
			return nil
		}
	}
	return fmt.Errorf("%s: no recent build gives %.200q, error %w", path, data, err)
}

func sameFrames(data []byte, address uint64, m *testbin.Model) bool {
	r, err := gsym.NewReader(data)
	if err != nil {
		return false
	}
	location, _ := r.Lookup(address, nil)
	_, err = r.Function(r.Len() - 1)
	return err == nil && slices.EqualFunc(location.Frames, m.Frames(address), func(f gsym.Frame, want testbin.Frame) bool {
		return testbin.Frame{Name: r.String(f.Name), File: r.Path(f.File), Line: f.Line} == want
	})
}

func runSoak(tb testing.TB, length time.Duration, watch func(*soak)) {
	tb.Helper()
	s := &soak{mount: newWorld(tb).mount("--cache-size", "80MiB")}
	ctx, cancel := context.WithTimeout(tb.Context(), length)
	defer cancel()
	var wg sync.WaitGroup
	loop := func(seed uint64, pause time.Duration, step func(*rand.Rand) error) {
		wg.Go(func() {
			for dice := rand.New(rand.NewPCG(seed, 0)); ctx.Err() == nil; time.Sleep(pause) {
				if err := step(dice); err != nil {
					tb.Error(err)
					cancel()
				}
			}
		})
	}
	for binary := range s.builds {
		if err := s.rebuild(binary, rand.New(rand.NewPCG(uint64(binary), 1))); err != nil {
			tb.Fatal(err)
		}
	}
	loop(99, 200*time.Millisecond, func(dice *rand.Rand) error { return s.rebuild(dice.IntN(len(s.builds)), dice) })
	for reader := range uint64(32) {
		loop(reader, time.Millisecond, s.read)
	}
	for range 10 {
		select {
		case <-ctx.Done():
		case <-time.After(length / 10):
		}
		watch(s)
	}
	// A hung reader would keep this from returning.
	if wg.Wait(); s.stat("conversions") <= int64(len(s.builds)) {
		tb.Error("no rebuilt binary was converted")
	}
}

func TestSoak(t *testing.T) {
	runSoak(t, 8*time.Second, func(*soak) {})
}

// status returns a figure in MB from the server's /proc/PID/status.
func (m *mount) status(key string) float64 {
	kB := regexp.MustCompile(key + `:\s+(\d+)`).FindSubmatch(m.w.Read(fmt.Sprintf("/proc/%d/status", m.Process.Pid)))
	return float64(number(m.w.t, string(kB[1]))) / 1000
}

func (m *mount) footprint() string {
	return fmt.Sprintf("resident %.0f MB, heap %.1f MB, %s descriptors, %d binaries, %d nodes", m.status("VmRSS"), float64(m.stat("heap_bytes"))/1e6,
		m.w.Run(fmt.Sprintf("ls /proc/%d/fd | wc -l", m.Process.Pid)), m.stat("binaries"), m.stat("nodes"))
}

func BenchmarkSoak(b *testing.B) {
	runSoak(b, 10*time.Minute, func(s *soak) {
		fmt.Printf("%d answers, %d rebuilds, %d conversions; %s; cache %s MiB\n", s.answers.Load(), s.rebuilds.Load(), s.stat("conversions"),
			s.footprint(), s.w.Run("(du -sm cache 2>/dev/null || true) | cut -f1"))
	})
}

// BenchmarkScale shows what size does to a server: of its source, and of the number of names asked for.
func BenchmarkScale(b *testing.B) {
	w := newWorld(b)
	file, _ := testbin.Sample(1)
	for _, files := range []int{10_000, 100_000} {
		source := fmt.Sprint(files)
		for i := range files {
			w.Write(fmt.Sprint(source, "/", i), file)
		}
		start := time.Now()
		m := w.mountAt(source, "mnt")
		mounted, before := time.Since(start), m.status("VmHWM")
		listed := timed(func() { w.want("ls -f mnt | wc -l", fmt.Sprint(2*files+4)) })
		fmt.Printf("%d files: mounted in %.0f ms, listed in %.2f s and %.0f MB\n", files, 1000*mounted.Seconds(), listed, m.status("VmHWM")-before)
		m.stop(syscall.SIGTERM)
	}

	w.Run("cp " + gsymfs + " src/app")
	m := w.mount()
	addresses := w.sampleAddresses("src/app", 1_500_000)
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)[:1_000_000]
	readAll(b, m.point+"/app/lookup", addresses[:1])
	fmt.Println("after one lookup:", m.footprint())
	readAll(b, m.point+"/app/lookup", addresses)
	fmt.Println("after a million:", m.footprint())
	w.until("the binary is released", func() bool { return m.stat("binaries") == 0 })
	time.Sleep(time.Second)
	fmt.Println("when idle:", m.footprint())
}
