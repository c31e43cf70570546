package logfilter

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/internal/parallel"
	"github.com/gsymfs/gsymfs/internal/shortage"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A shelf keeps every binary of a catalog open, for the traces that name none.
type shelf struct {
	engine  *symbolizer.Symbolizer
	catalog *symbolizer.Catalog // nil for none
	open    map[imageKey]*image // nil for a file that cannot be read
	images  []*image
	expires time.Time
}

// all returns the images, which last until the next call. After a shortage it has none: the one that it missed may be meant.
func (s *shelf) all() ([]*image, error) {
	if s.catalog == nil || time.Now().Before(s.expires) {
		return s.images, nil
	}
	entries, err := s.catalog.Entries()
	if err != nil {
		return nil, err
	}
	// A kernel module has no addresses of its own, and is slow to unpack. So is a debug file in an archive, which has no code to fit.
	entries = slices.DeleteFunc(entries, func(e symbolizer.Entry) bool {
		return e.IsGSYM || strings.Contains(e.Name, ".ko") || e.InArchive && !e.HasCode()
	})
	images := make([]*image, len(entries))
	err = parallel.Each(len(entries), func(i int) (err error) {
		var known bool
		if images[i], known = s.open[keyOnShelf(&entries[i])]; !known {
			images[i], err = openImage(s.engine, entries[i].Target)
		}
		if shortage.Is(err) {
			return err
		}
		return nil
	})
	s.replace(entries, images)
	if err != nil {
		s.close()
		return nil, err
	}
	s.expires = time.Now().Add(symbolizer.Recheck)
	return s.images, nil
}

func keyOnShelf(e *symbolizer.Entry) imageKey { return imageKey{e.File, e.Target.Arch} }

func (s *shelf) replace(entries []symbolizer.Entry, images []*image) {
	old := s.open
	s.open = make(map[imageKey]*image, len(entries))
	s.images = nil
	for i, img := range images {
		key := keyOnShelf(&entries[i])
		if earlier, isLink := s.open[key]; isLink {
			if img != nil && img != earlier {
				img.Close()
			}
			continue
		}
		s.open[key] = img
		delete(old, key)
		if img != nil && !img.Relocatable && !img.Format.IsSymbolFile() {
			s.images = append(s.images, img)
		}
	}
	for _, img := range old {
		if img != nil {
			img.Close()
		}
	}
}

func (s *shelf) close() { s.replace(nil, nil) }

// onePerBuild keeps one copy of each build: the one with the code, if there is one.
func onePerBuild(images []*image) []*image {
	images = slices.Clone(images)
	slices.SortStableFunc(images, func(a, b *image) int { return cmp.Compare(len(b.Segments), len(a.Segments)) })
	seen := map[symbolizer.BuildID]bool{}
	return slices.DeleteFunc(images, func(img *image) bool {
		repeated := seen[img.ID]
		seen[img.ID] = img.ID != ""
		return repeated
	})
}
