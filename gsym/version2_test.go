package gsym_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

// storedVersion2 is laid out by the format's description, and not by [testbin.GSYMVersion2].
// Its sections are in an order of their own, and one is of an unknown type.
func storedVersion2(t testing.TB) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.Join(strings.Fields(`
		4d595347 0200 02 00 0010400000000000 01000000
		05000000 e800000000000000 4c00000000000000
		63000000 0000000000000000 0100000000000000
		01000000 a000000000000000 0200000000000000
		03000000 a200000000000000 1600000000000000
		02000000 b800000000000000 0800000000000000
		04000000 c000000000000000 2400000000000000
		00000000 0000000000000000 0000000000000000
		8000
		00 6d61696e00 73717561726500 2f73726300 612e6300
		0400000000000000
		02000000 0000000000000000 0000000000000000 0d00000000000000 1200000000000000 00000000
		ffffffff
		40000000 0100000000000000
		01000000 07000000 00 00 03 04 02 10 00
		02000000 1d000000 01 00 40 01 0100000000000000 00 00  01 20 08 00 0600000000000000 01 0c  00
		00000000 00000000`), ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReadsStoredVersion2(t *testing.T) {
	r := open(t, storedVersion2(t))
	location, err := r.Lookup(0x4010a0, nil)
	want := []testbin.Frame{{Name: "square", File: "/src/a.c", Line: 3}, {Name: "main", File: "/src/a.c", Line: 12}}
	if got := spell(t, r, location, err); !slices.Equal(got, want) || r.Version() != 2 || len(r.Header().UUID) > 0 {
		t.Errorf("got %v in version %d, with the header %+v", got, r.Version(), r.Header())
	}
}

func TestVersionsAgree(t *testing.T) {
	id := bytes.Repeat([]byte{7}, 32)
	for seed := range uint64(24) {
		header := gsym.Header{Order: []gsym.ByteOrder{binary.LittleEndian, binary.BigEndian}[seed%2], AddressWidth: 2 << (seed % 3)}
		first := randomSketch(rand.New(rand.NewPCG(seed, 0)), 6, 4<<(seed%10)).build(t, header)
		second := open(t, testbin.GSYMVersion2(first, id))
		wantSameContent(t, open(t, first), second)
		if got := second.Header(); !bytes.Equal(got.UUID, id) || got.Order != header.Order {
			t.Errorf("seed %d: the header is %+v", seed, got)
		}
	}
}

func TestVersionsAgreeOnMergedFunctionsAndCallSites(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(`echo 'void note(int); void twin_a(int n) { note(n); note(1); } void twin_b(int n) { note(n); note(1); }' >twins.c
		gcc -g -O2 -fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all app.c lib.c twins.c -o app
		printf 'functions:\n- name: work\n  callsites:\n  - return_offset: 9\n    match_regex: ["a", "b"]\n' >calls.yaml
		llvm-gsymutil --convert app --merged-functions --callsites-yaml-file=calls.yaml -o app.gsym`)
	second := open(t, testbin.GSYMVersion2(d.Read("app.gsym"), nil))
	wantSameContent(t, open(t, d.Read("app.gsym")), second)
	var merged, sites int
	for fn, err := range second.Functions() {
		if err != nil {
			t.Fatal(err)
		}
		merged += len(fn.Merged)
		sites += len(fn.CallSites)
	}
	if merged == 0 || sites == 0 {
		t.Errorf("%d merged functions and %d call sites", merged, sites)
	}
}

func wantSameContent(t *testing.T, first, second *gsym.Reader) {
	t.Helper()
	if first.Len() != second.Len() || first.NumFiles() != second.NumFiles() {
		t.Fatalf("%d functions and %d files, want %d and %d", second.Len(), second.NumFiles(), first.Len(), first.NumFiles())
	}
	index := gsym.NewIndex(second, 1<<30)
	for i := range first.Len() {
		want, _ := first.Function(i)
		got, err := second.Function(i)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("function %d: got %v and the error %v, want %v", i, got, err, want)
		}
		if code, name, err := second.Symbol(i); code != want.Range || name != want.Name {
			t.Fatalf("symbol %d: got %d at %v and the error %v, want %v", i, name, code, err, want)
		}
		for address := want.Start; address <= want.End; address++ {
			location, err := first.Lookup(address, nil)
			frames := spell(t, first, location, err)
			for _, lookup := range []func(uint64, []gsym.Frame) (gsym.Location, error){second.Lookup, index.Lookup} {
				location, err := lookup(address, nil)
				if got := spell(t, second, location, err); !slices.Equal(got, frames) {
					t.Fatalf("at %#x: got %v, want %v", address, got, frames)
				}
			}
		}
	}
}

func TestDamagedVersion2(t *testing.T) {
	lookUp := func(data []byte) error {
		r, err := gsym.NewReader(data)
		if err == nil {
			_, err = r.Lookup(0x4010a0, nil)
		}
		return err
	}
	good := storedVersion2(t)
	for size := range good {
		if err := lookUp(good[:size]); !errors.Is(err, gsym.ErrFormat) {
			t.Errorf("cut to %d bytes: got %v", size, err)
		}
	}
	for _, damage := range []struct {
		offset int
		value  byte
		want   string
	}{
		{0x06, 3, "the address width is 3"},
		{0x07, 1, "encoding 1"},
		{0x10, 2, "not those of 2 functions"},
		{0x14, 9, "no section of type 5"},
		{0x27, 0xff, "cut off"},
		{0x28, 3, "two sections of type 3"},
		{0xbc, 1, "past the end"}, // the high half of a record's offset
		{0xc0, 3, "the table of files"},
		{0xf4, 1, "outside its table"},  // of the function's name
		{0x127, 1, "outside its table"}, // of the inlined call's
	} {
		data := slices.Clone(good)
		data[damage.offset] = damage.value
		if err := lookUp(data); !errors.Is(err, gsym.ErrFormat) || !strings.Contains(err.Error(), damage.want) {
			t.Errorf("with %#x at %#x: got %v, want %q", damage.value, damage.offset, err, damage.want)
		}
	}
}

func FuzzVersion2(f *testing.F) {
	f.Add(storedVersion2(f), uint16(0x20))
	for seed := range uint64(4) {
		header := gsym.Header{Order: []gsym.ByteOrder{binary.LittleEndian, binary.BigEndian}[seed%2]}
		first := randomSketch(rand.New(rand.NewPCG(seed, 0)), 2, 16<<(2*seed)).build(f, header)
		f.Add(testbin.GSYMVersion2(first, []byte("id")), uint16(5))
	}
	f.Fuzz(readAnything)
}
