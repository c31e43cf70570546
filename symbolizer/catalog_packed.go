package symbolizer

import (
	"context"
	"sync"

	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// packedCopies remembers the searches for the debug files of compressed kernel modules. Each
// unpacks a whole module, and a log asks for the same ones again and again. The zero value is ready to use.
type packedCopies struct {
	start    sync.Once
	searches *tracker.Tracker[Entry, *packedSearch]
}

type packedSearch struct {
	found Copy
	err   error
}

// locatePacked searches again only if a file that it used or sought has changed.
func (c *Catalog) locatePacked(e Entry) (Copy, error) {
	c.packed.start.Do(func() { c.packed.searches = tracker.New(c.searchPacked) })
	search, err := c.packed.searches.GetNow(context.Background(), e)
	if err != nil {
		return Copy{}, err
	}
	return search.found, search.err
}

func (c *Catalog) searchPacked(e Entry) (*packedSearch, *tracker.Watch) {
	watch := tracker.NewWatch(c.files())
	var found Copy
	f, err := watch.Open(e.Target.Path)
	if err == nil {
		defer f.Close()
		found, err = c.locate(e, f, f.Name(), watch.Open)
	}
	if err != nil {
		watch.ExpireAfter(0)
	}
	return &packedSearch{found, err}, watch
}
