package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestDamagedStoreIsRebuilt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	call := w.buildApp()
	w.Run("gsymfs warm src")
	w.Write("cache/keep", []byte("mine"))
	for _, table := range w.glob("cache/*/*.sst") {
		w.check(os.Truncate(w.Join(table), 100))
	}

	m := w.mount()
	w.want("cat mnt/app/lookup/"+call, appFrames)
	m.stopWithWarning("damaged")
	w.wantIn("gsymfs cache ls", "\n1 entry,")
	w.want("cat cache/keep", "mine")
}

func TestUnusableCacheDisk(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*world){
		"full":      func(w *world) { w.wantFailure("cp /dev/zero cache/filler", 1, "No space left") },
		"read-only": func(w *world) { w.Run("mount -o remount,ro cache") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.needRoot()
			call := w.buildApp()
			w.Run("mkdir cache")
			w.Run("mount -t tmpfs -o size=24m tmpfs cache")
			t.Cleanup(func() { w.check(syscall.Unmount(w.Join("cache"), syscall.MNT_DETACH)) })
			w.Run("gsymfs warm src")
			spoil(w)

			m := w.mount()
			w.want("cat mnt/app/lookup/"+call, appFrames)
			for _, binary := range []string{"new1", "new2", "new3"} {
				w.copyUncached("src/app", "src/"+binary)
				w.want("cat mnt/"+binary+"/lookup/"+call, appFrames)
			}
			m.wantStat("cache_hits", 1)
			m.stopWithWarning("uncached")
		})
	}
}

// Two mounts and sixteen commands share a cache while it is listed and emptied.
func TestOneCacheServesMany(t *testing.T) {
	t.Parallel()
	const address = testbin.ModelBase + 5
	w := newWorld(t)
	var frames []string // of each binary
	for i := range uint64(8) {
		file, model := testbin.Sample(i)
		w.Write(fmt.Sprint("src/", i), file)
		frames = append(frames, framesOf(model, address))
	}
	w.Run("mkdir mnt2")
	mounts := []*mount{w.mount(), w.mountAt("src", "mnt2")}

	var readers sync.WaitGroup
	defer readers.Wait()
	for range 16 {
		readers.Go(func() {
			for i, want := range frames {
				w.wantNoWarning(w.wantLookup(fmt.Sprint("src/", i), fmt.Sprintf("%#x", address), strings.TrimSuffix(want, "\n")))
			}
		})
	}
	for _, m := range mounts {
		readers.Go(func() {
			for i, want := range frames {
				path := fmt.Sprintf("%s/%d/lookup/%x", m.point, i, address)
				if got, err := os.ReadFile(path); err != nil || string(got) != want {
					t.Errorf("%s: got %q and error %v, want %q", path, got, err, want)
				}
			}
		})
	}
	w.Run("gsymfs cache ls")
	w.Run("gsymfs cache prune --all")
}
