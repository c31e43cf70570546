package verify_test

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/verify"
	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// convertAndVerify converts a binary, and compares the result with its DWARF.
func convertAndVerify(t *testing.T, path string) (verify.Report, error) {
	t.Helper()
	binary, err := locate.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	found, err := locate.Find(binary, locate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer found.Close()
	result, err := convert.Convert(t.Context(), found.Inputs, convert.Options{Arch: found.Arch})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if _, err := result.Image.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	reader, err := gsym.NewReader(out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return verify.Run(found.Inputs, found.Arch, reader)
}

// debug/dwarf may misread string indexes in 64-bit or big-endian DWARF 5, and then verify says so.
var mayBeUnreadable = []string{"clang-dwarf64", "s390x-5", "aarch64_be-5"}

func wantVerified(t *testing.T, d *testbin.Dir, name string) {
	t.Helper()
	report, err := convertAndVerify(t, d.Join(name))
	if err != nil && slices.Contains(mayBeUnreadable, path.Base(t.Name())) &&
		strings.Contains(err.Error(), "debug/dwarf, which is the oracle, cannot read it") {
		return
	}
	if err != nil || report.Differences > 0 || report.Addresses == 0 {
		t.Errorf("%s: %+v, error %v", name, report, err)
	}
}

func TestEveryBuild(t *testing.T) {
	for name, scripts := range map[string]map[string]string{
		"compilers":     testbin.CompilersAndLinkers(),
		"architectures": testbin.Architectures(),
		"weak assembly": testbin.OverriddenWeakAssembly(),
		"folded":        testbin.FoldedCode(),
	} {
		t.Run(name, func(t *testing.T) {
			testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) { wantVerified(t, d, "app") })
		})
	}
}

func TestModeBit(t *testing.T) {
	scripts := testbin.MicroMIPS()
	delete(scripts, "dwo") // debug/dwarf cannot read split DWARF
	testbin.Each(t, scripts, func(t *testing.T, d *testbin.Dir) { wantVerified(t, d, "app") })
}

func TestPE(t *testing.T) {
	testbin.Each(t, testbin.PE(), func(t *testing.T, d *testbin.Dir) { wantVerified(t, d, "app.exe") })
}

func TestMachO(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(testbin.MachO)
	wantVerified(t, d, "arm64/app")
	wantVerified(t, d, "x86_64/app")
}
