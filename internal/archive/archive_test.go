package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
)

// The transcripts in integration read what the real tools write. These tests make what those will not.

// list returns a line for each member.
func list(stored []byte) (lines []string, err error) {
	err = Walk(context.Background(), io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored))), func(m Member, r io.Reader) error {
		if m.Kind != Regular {
			lines = append(lines, m.Name+" -> "+m.Target)
			return nil
		}
		content, err := io.ReadAll(io.LimitReader(r, 1<<20))
		lines = append(lines, fmt.Sprintf("%s = %s", m.Name, content))
		return err
	})
	return lines, err
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func write(w io.Writer, text string) {
	_, err := io.WriteString(w, text)
	check(err)
}

// tarOf returns a tar file in which each member holds "x".
func tarOf(names ...string) []byte {
	var stored bytes.Buffer
	w := tar.NewWriter(&stored)
	for _, name := range names {
		check(w.WriteHeader(&tar.Header{Name: name, Size: 1}))
		write(w, "x")
	}
	check(w.Close())
	return stored.Bytes()
}

func zipOf(names ...string) []byte {
	var stored bytes.Buffer
	w := zip.NewWriter(&stored)
	for _, name := range names {
		member, err := w.CreateHeader(&zip.FileHeader{Name: name})
		check(err)
		write(member, "x")
	}
	check(w.Close())
	return stored.Bytes()
}

func gzipped(content []byte) []byte {
	var stored bytes.Buffer
	w := gzip.NewWriter(&stored)
	write(w, string(content))
	check(w.Close())
	return stored.Bytes()
}

func debOf(data []byte) []byte {
	part := func(name string, content []byte) string {
		return fmt.Sprintf("%-48s%-10d`\n%s%s", name, len(content), content, "\n"[:len(content)%2])
	}
	return []byte(arMagic + part("debian-binary", []byte("2.0\n")) + part("control.tar", []byte("odd")) + part("data.tar", data))
}

func rpmOf(tags map[rpmTag][]any, payload []byte) []byte {
	header := func(tags map[rpmTag][]any) []byte {
		var index, store []byte
		for tag, values := range tags {
			index, _ = binary.Append(index, binary.BigEndian, []uint32{uint32(tag), 0, uint32(len(store)), uint32(len(values))})
			for _, value := range values {
				if text, ok := value.(string); ok {
					value = []byte(text + "\x00")
				}
				store, _ = binary.Append(store, binary.BigEndian, value)
			}
		}
		intro, _ := binary.Append([]byte("\x8e\xad\xe8\x01"), binary.BigEndian, []uint32{0, uint32(len(tags)), uint32(len(store))})
		return slices.Concat(intro, index, store)
	}
	return slices.Concat([]byte(rpmMagic), make([]byte, 92), header(nil), header(tags), payload)
}

func cpioOf(names ...string) []byte {
	var stored bytes.Buffer
	w := cpio.NewWriter(&stored)
	for _, name := range names {
		check(w.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg, Size: 1}))
		write(w, "x")
	}
	check(w.Close())
	return stored.Bytes()
}

// strippedRPM has a folder, a file with two names, and a link.
func strippedRPM() []byte {
	entry := func(number int, content string) string {
		return fmt.Sprintf("%s%08x\x00\x00%s%s", strippedMagic, number, content, make([]byte, -len(content)&3))
	}
	return rpmOf(map[rpmTag][]any{
		tagDirNames:      {"/", "/bin/"},
		tagDirIndexes:    {int32(0), int32(1), int32(1), int32(1)},
		tagBaseNames:     {"bin", "first", "link", "second"},
		tagFileModes:     {uint16(0o40755), uint16(0o100755), uint16(0o120777), uint16(0o100755)},
		tagFileInodes:    {int32(1), int32(2), int32(3), int32(2)},
		tagLongFileSizes: {int64(4096), int64(7), int64(5), int64(7)},
	}, append([]byte(entry(0, "")+entry(2, "first")+entry(1, "")+entry(3, "content")), cpioOf()...))
}

func TestStrippedRPM(t *testing.T) {
	got, err := list(strippedRPM())
	want := []string{"bin/link -> first", "bin/second = content", "bin/first -> bin/second"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
}

func TestNamesStayInside(t *testing.T) {
	names := []string{"../../up", "/absolute", "a/./b//../c", "..", "long" + strings.Repeat("g", 255), strings.Repeat("d/", 200) + "deep"}
	want := []string{"up = x", "absolute = x", "a/c = x"}
	for kind, stored := range map[string][]byte{
		"tar": tarOf(names...), "zip": zipOf(names...), "deb": debOf(tarOf(names...)), "rpm": rpmOf(nil, cpioOf(names...)),
	} {
		if got, err := list(stored); !slices.Equal(got, want) || err != nil {
			t.Errorf("%s: got %q and error %v", kind, got, err)
		}
	}
	if got, err := list(zipOf(`..\bin\app.exe`, "nul\x00")); !slices.Equal(got, []string{"bin/app.exe = x"}) || err != nil {
		t.Errorf("got %q and error %v", got, err)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	const trailerPadding = 3
	for kind, stored := range map[string][]byte{
		"tar.gz": gzipped(tarOf("a", "b")), "zip": zipOf("a", "b"), "deb": debOf(tarOf("a")),
		"rpm": rpmOf(nil, cpioOf("a", "b")), "rpm.gz": rpmOf(nil, gzipped(cpioOf("a", "b"))),
	} {
		for size := range len(stored) - trailerPadding {
			if got, err := list(stored[:size]); err == nil {
				t.Errorf("%s, cut at %d of %d: got %q and no error", kind, size, len(stored), got)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	member := tarOf("a")[:2*tarBlockSize]
	thousand := gzipped(bytes.Repeat(member, 1000))
	many := bytes.Repeat(thousand, MaxMembers/1000+1)
	count := func(stored []byte) error {
		return Walk(t.Context(), io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored))), func(Member, io.Reader) error { return nil })
	}
	if err := count(many); !errors.Is(err, ErrTooMany) {
		t.Errorf("too many members: got error %v", err)
	}

	var vast bytes.Buffer
	w := zip.NewWriter(&vast)
	for range 2 {
		_, err := w.CreateRaw(&zip.FileHeader{Name: "half", UncompressedSize64: MaxSize/2 + 1})
		check(err)
	}
	check(w.Close())
	if got, err := list(vast.Bytes()); !errors.Is(err, ErrTooLarge) || got != nil {
		t.Errorf("too large: got %q and error %v", got, err)
	}
}

func TestTextIsNoArchive(t *testing.T) {
	for _, content := range []string{"", "PK", "BZh9 and so on", strings.Repeat(" ", 257) + "ustar  and more", arMagic + "app.o"} {
		for _, stored := range [][]byte{[]byte(content), gzipped([]byte(content))} {
			if is, err := Is(bytes.NewReader(stored), "text"); is || err != nil {
				t.Errorf("%q: got %v and error %v", stored, is, err)
			}
		}
	}
}

func FuzzWalk(f *testing.F) {
	for _, stored := range [][]byte{tarOf("a/b"), zipOf("a/b", "c"), debOf(tarOf("a")), rpmOf(nil, cpioOf("a", "b")), strippedRPM()} {
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		_ = Walk(t.Context(), io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored))), func(m Member, r io.Reader) error {
			if !fs.ValidPath(strings.ToValidUTF8(m.Name, "?")) || m.Name == "." || m.Size < 0 {
				t.Fatalf("got the member %+v", m)
			}
			if m.Size > 1<<20 { // a sparse file can be long
				return errors.ErrUnsupported
			}
			if m.Kind == Regular {
				_, _ = io.Copy(io.Discard, r)
			}
			return nil
		})
	})
}
