package locate_test

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// linkWithPDB builds bin/tool.exe, which states a path for its PDB, and returns that and its key in a store.
func linkWithPDB(t *testing.T, d *testbin.Dir, stated string) (pdb []byte, key string) {
	t.Helper()
	d.Run(testbin.WithPDB + "mkdir bin; $LD -debug -pdb:linked -pdbaltpath:'" + stated + "' app.o lib.o -out:bin/tool.exe")
	guid := d.Run("llvm-pdbutil dump -summary linked | sed -n 's/.*GUID: //p' | tr -d '{}-'")
	return d.Read("linked"), guid + "1"
}

func wantPDB(t *testing.T, found *locate.Found, path string, detail locate.Detail) {
	t.Helper()
	if in := found.Inputs[len(found.Inputs)-1]; in.Role != locate.Symbols || in.File.Name() != path || found.Detail != detail {
		t.Errorf("want %s, got %s with detail %d and the warnings %q", path, in.File.Name(), found.Detail, found.Warnings)
	}
}

func TestWhereAPDBIsFound(t *testing.T) {
	d := testbin.WithSources(t)
	pdb, key := linkWithPDB(t, d, `Z:`+strings.ReplaceAll(d.Join("build/App.pdb"), "/", `\`))
	options := locate.Options{
		Roots: []string{d.Join("root")},
		Elsewhere: func(locate.Query) iter.Seq2[string, error] {
			return func(yield func(string, error) bool) { yield(d.Join("far/renamed"), nil) }
		},
	}
	for _, path := range []string{
		"bin/App.pdb", "bin/tool.pdb", "bin/aPP.PDB", "build/App.pdb", "root/App.pdb", "far/renamed",
		"bin/App.pdb/" + key + "/App.pdb",
		"root/App.pdb/" + key + "/App.pdb",
		"root/App.pdb/" + key + "/App.pd_",
		"root/App.pdb/" + key + "/msfz0/App.pdb",
		"root/Ap/App.pdb/" + key + "/App.pdb",
		"root/app.pdb/" + strings.ToLower(key) + "/app.pdb",
	} {
		contents := pdb
		if strings.HasSuffix(path, "_") {
			contents = testbin.Cabinet("App.pdb", pdb)
		}
		d.Write(path, contents)
		found := find(t, d.Join("bin/tool.exe"), options)
		wantPDB(t, found, d.Join(path), locate.WholeDWARF)
		if len(found.Warnings)+len(found.Missing)+len(found.Wanted) > 0 {
			t.Errorf("%s: it is found with %+v", path, found)
		}
		d.Run("rm -rf root build far bin/*.[pP]*")
	}

	d.Write("store/App.pdb/"+key+"/App.pdb", pdb)
	inStore := d.Write("store/tool.exe/5F0000004000/tool.exe", d.Read("bin/tool.exe"))
	wantPDB(t, find(t, inStore, options), d.Join("store/App.pdb/"+key+"/App.pdb"), locate.WholeDWARF)
}

func TestAPDBOfAnotherBuildIsIgnored(t *testing.T) {
	d := testbin.WithSources(t)
	_, key := linkWithPDB(t, d, "app.pdb")
	d.Run("cp app.pdb bin/app.pdb")
	const dbiStream, ageAt = 3, 8
	aged := (&testbin.PDB{GUID: guidOf(d)}).Streams()
	aged[dbiStream][ageAt] = 2
	d.Write("bin/tool.pdb", testbin.MSF(aged))
	found := find(t, d.Join("bin/tool.exe"), locate.Options{Roots: []string{d.Join("root")}})
	warnings := fmt.Sprint(found.Warnings)
	for _, want := range []string{"app.pdb is ignored: it does not match: its ID is", "tool.pdb is ignored: it does not match: its age is 2, not 1"} {
		if !strings.Contains(warnings, want) {
			t.Errorf("the warnings %s lack %q", warnings, want)
		}
	}
	if len(found.Inputs) != 1 || len(found.Wanted) != 1 || !slices.Contains(found.Missing, d.Join("root/app.pdb/"+key+"/app.pdb")) {
		t.Errorf("found %+v", found)
	}
}

// guidOf returns the GUID of bin/tool.exe, as it is stored.
func guidOf(d *testbin.Dir) [16]byte {
	_, record, _ := bytes.Cut(d.Read("bin/tool.exe"), []byte("RSDS"))
	return [16]byte(record)
}

func TestAFullPDBIsPreferredToAStrippedOne(t *testing.T) {
	d := testbin.WithSources(t)
	pdb, _ := linkWithPDB(t, d, "app.pdb")
	options := locate.Options{Roots: []string{d.Join("root")}}
	stripped := d.Write("bin/app.pdb", testbin.MSF((&testbin.PDB{GUID: guidOf(d), Stripped: true}).Streams()))
	wantPDB(t, find(t, d.Join("bin/tool.exe"), options), stripped, locate.AllNames)
	full := d.Write("root/app.pdb", pdb)
	wantPDB(t, find(t, d.Join("bin/tool.exe"), options), full, locate.WholeDWARF)
}
