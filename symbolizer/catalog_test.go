package symbolizer_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/symbolizer"
)

func TestFindAgreesWithList(t *testing.T) {
	r := newRelease(t)
	r.Run("mkdir -p src/sub src/taken; cd src; cp ../whole app; cp app sub/deep; echo text >notes; ln -s sub link; ln -s .. out; mkfifo pipe")
	for _, name := range []string{"app.gsym", "alone.gsym", "taken.gsym"} {
		r.Write("src/"+name, must(mustOpen(t, r.whole).GSYM()))
	}
	c := must(newEngine(t, symbolizer.Options{}).Catalog(r.Join("src")))

	type summary struct {
		name   string
		kind   symbolizer.EntryKind
		target string
	}
	var got []summary
	for _, e := range must(c.List(c.Dir())) {
		got = append(got, summary{e.Name, e.Kind, filepath.Base(e.Target.Path)})
		if found, err := c.Find(c.Dir(), e.Name); found != e {
			t.Errorf("%s is listed as %+v, but found as %+v; error %v", e.Name, e, found, err)
		}
	}
	want := []summary{
		{"alone", symbolizer.BinaryEntry, "alone.gsym"},
		{"alone.gsym", symbolizer.GSYMEntry, "alone.gsym"},
		{"app", symbolizer.BinaryEntry, "app"},
		{"app.gsym", symbolizer.GSYMEntry, "app"},
		{"link", symbolizer.FolderLinkEntry, "sub"},
		{"sub", symbolizer.FolderEntry, "sub"},
		{"taken", symbolizer.FolderEntry, "taken"},
		{"taken.gsym", symbolizer.GSYMEntry, "taken.gsym"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("the listing is %v", got)
	}
	for _, name := range []string{"notes", "pipe", "out", "absent", "..", "sub/deep", ""} {
		if e, err := c.Find(c.Dir(), name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q gave %+v and error %v", name, e, err)
		}
	}
}

func TestTheBestCopyOfABuildComesFirst(t *testing.T) {
	r := newRelease(t)
	r.Run("mkdir -p src/v1; cp stripped src/v1/app; objcopy --only-keep-debug whole src/v1/symbols")
	synctest.Test(t, func(t *testing.T) {
		c := must(newEngine(t, symbolizer.Options{}).Catalog(r.Join("src")))
		want := func(copies []symbolizer.Copy, names ...string) {
			t.Helper()
			if !slices.EqualFunc(copies, names, func(c symbolizer.Copy, name string) bool { return c.Name == name && c.ID == r.id }) {
				t.Errorf("got %+v, want %q", copies, names)
			}
		}
		want(c.ByID(r.id), "symbols", "app")
		want(c.ByName("app.debug"), "app")
		want(c.ByID("other"))

		r.Run("cp whole src/late")
		time.Sleep(symbolizer.Recheck)
		if ids := c.IDs(); !slices.Equal(ids, []symbolizer.BuildID{r.id}) || !c.HasIDPrefix(r.id[:1]) || c.HasIDPrefix(r.id[1:]) {
			t.Errorf("the IDs are %v", ids)
		}
		want(c.ByID(r.id), "late", "symbols", "app")
	})
}

func TestACatalogNeedsAFolder(t *testing.T) {
	r := newRelease(t)
	e := newEngine(t, symbolizer.Options{})
	if _, err := e.Catalog(r.Join("absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := e.Catalog(r.whole); err == nil || err.Error() != r.whole+": the source must be a folder" {
		t.Errorf("got %v", err)
	}
}
