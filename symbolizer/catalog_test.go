package symbolizer_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gsymfs/gsymfs/internal/testbin"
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
		want(must(c.ByID(r.id)), "symbols", "app")
		want(must(c.ByName("app.debug")), "app")
		want(must(c.ByID("other")))

		r.Run("cp whole src/late")
		time.Sleep(symbolizer.Recheck)
		if builds := must(c.Builds()); !slices.Equal(builds, []symbolizer.Build{{ID: r.id}}) {
			t.Errorf("the builds are %v", builds)
		}
		if !must(c.HasIDPrefix(r.id[:1])) || must(c.HasIDPrefix(r.id[1:])) {
			t.Error("the prefixes are wrong")
		}
		want(must(c.ByID(r.id)), "late", "symbols", "app")
	})
}

func TestWhatIsRememberedOfACompressedModuleFollowsItsFiles(t *testing.T) {
	d := testbin.NewDir(t)
	d.Write("m.c", []byte("int f(void) { return N; }\n"))
	const build = "cc -g -c -DN=%d m.c && ld -r --build-id m.o -o m.ko && "
	d.Run("mkdir src; " + fmt.Sprintf(build, 1) + "objcopy -g --add-gnu-debuglink=m.ko m.ko stripped; xz <stripped >src/m.ko.xz")
	e := newEngine(t, symbolizer.Options{})
	inspect := func(debugFile string) symbolizer.BuildID {
		t.Helper()
		copies := must(e.Inspect(d.Join("src/m.ko.xz")))
		if len(copies) != 1 || filepath.Base(copies[0].DebugFile) != debugFile || !copies[0].Loadable {
			t.Fatalf("got %+v, want one loadable copy with the debug file %s", copies, debugFile)
		}
		return copies[0].ID
	}
	first := inspect("m.ko.xz")
	d.Run("cp m.ko src")
	inspect("m.ko")
	d.Run(fmt.Sprintf(build, 2) + "xz <m.ko >src/m.ko.xz")
	if inspect("m.ko.xz") == first {
		t.Error("the rebuilt module has the old build ID")
	}
}

// This test lowers the whole process's limit, so it must not be parallel.
func TestAShortageHidesNoFile(t *testing.T) {
	r := newRelease(t)
	e := newEngine(t, symbolizer.Options{})
	c := must(e.Catalog(r.Path))
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	failures := map[string]error{}
	_, failures["Find"] = c.Find(c.Dir(), "whole")
	_, failures["ByName"] = c.ByName("whole")
	_, failures["ByID"] = c.ByID(r.id)
	_, failures["Builds"] = c.Builds()
	_, failures["Inspect"] = e.Inspect(r.whole)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	for name, err := range failures {
		if !errors.Is(err, syscall.EMFILE) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestACatalogNeedsAFolder(t *testing.T) {
	r := newRelease(t)
	e := newEngine(t, symbolizer.Options{})
	if _, err := e.Catalog(r.Join("absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := e.Catalog(r.whole); err == nil || err.Error() != r.whole+": the source must be a folder or an archive" {
		t.Errorf("got %v", err)
	}
}

func TestCatalogOfSeveralPaths(t *testing.T) {
	r := newRelease(t)
	r.Run("mkdir -p one/sub two; cp whole one/sub/a; cp whole two/b; cp whole two/other; ln -s two/b link")
	s := newEngine(t, symbolizer.Options{})
	c := must(s.CatalogOf(r.Join("one"), r.Join("one/sub"), r.Join("one/sub/a"), r.Join("link"), r.Join("one")))

	var got []string
	for e, err := range c.Walk() {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, e.Name)
	}
	if want := []string{"a", "link"}; !slices.Equal(got, want) {
		t.Errorf("it has %v, want %v", got, want)
	}
	if _, err := s.CatalogOf(r.Join("absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent path gives %v", err)
	}
}
