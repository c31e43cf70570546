package integration

import (
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// BenchmarkScale shows what size does to a server: of its source, and of the number of names asked for.
func BenchmarkScale(b *testing.B) {
	w := newWorld(b)
	file, _ := testbin.Sample(1)
	hidden := []string{".", "..", ".build-id", ".debuginfod", ".gsymfs", ".proc"}
	for _, files := range []int{10_000, 100_000} {
		source := fmt.Sprint(files)
		for i := range files {
			w.Write(fmt.Sprint(source, "/", i), file)
		}
		var m *mount
		mounted := timed(func() { m = w.mountAt(source, "mnt") })
		before := m.megabytes("VmHWM")
		listed := timed(func() { w.want("ls -f mnt | wc -l", fmt.Sprint(2*files+len(hidden))) })
		grown := m.megabytes("VmHWM") - before
		fmt.Printf("%d files: mounted in %.0f ms, listed in %.2f s and %.0f MB\n", files, 1000*mounted, listed, grown)
		m.stop(syscall.SIGTERM)
	}

	w.Write("src/app", w.Read(gsymfs))
	m := w.mount()
	addresses := w.sampleAddresses("src/app", 1_500_000)
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)[:1_000_000]
	readAll(b, m.point+"/app/lookup", addresses[:1])
	fmt.Println("after one lookup:", m.footprint())
	readAll(b, m.point+"/app/lookup", addresses)
	fmt.Println("after a million:", m.footprint())
	w.until("the binary is released", func() bool { return m.stat("binaries") == 0 })
	time.Sleep(6 * time.Second) // the server collects its heap at its next sweep
	fmt.Println("when idle:", m.footprint())
}

// megabytes returns a figure from the server's /proc/PID/status.
func (m *mount) megabytes(key string) float64 {
	status := m.w.Read(fmt.Sprintf("/proc/%d/status", m.Process.Pid))
	kB := regexp.MustCompile(key + `:\s+(\d+)`).FindSubmatch(status)[1]
	return float64(m.w.number(string(kB))) / 1000
}

// footprint describes what the server holds.
func (m *mount) footprint() string {
	return fmt.Sprintf("resident %.0f MB, heap %.1f MB, %d descriptors, %d binaries, %d nodes",
		m.megabytes("VmRSS"), float64(m.stat("heap_bytes"))/1e6, len(m.descriptors()), m.stat("binaries"), m.stat("nodes"))
}
