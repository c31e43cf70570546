package sourcetext

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "a.c")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, r *Reader, path string) *File {
	file, err := r.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestLineEndings(t *testing.T) {
	want := []Line{{1, "a"}, {2, ""}, {3, "c"}}
	for _, content := range []string{"a\n\nc\n", "a\n\nc", "\ufeffa\r\n\r\nc\r\n", "a\r\rc\r", "a\r\n\nc"} {
		if got := read(t, NewReader(), write(t, content)).Lines(-5, 9); !slices.Equal(got, want) {
			t.Errorf("%q has the lines %v", content, got)
		}
	}
}

func TestEveryLineIsFound(t *testing.T) {
	const count = 3 * indexStep
	var content strings.Builder
	for i := range count {
		fmt.Fprintln(&content, i+1)
	}
	file := read(t, NewReader(), write(t, content.String()))
	for n := range count + 2*indexStep {
		var want []Line
		if 1 <= n && n <= count {
			want = []Line{{n, fmt.Sprint(n)}}
		}
		if got := file.Lines(n, n); !slices.Equal(got, want) {
			t.Errorf("line %d is %v", n, got)
		}
	}
}

func TestALongLineIsCutBetweenCharacters(t *testing.T) {
	file := read(t, NewReader(), write(t, strings.Repeat("€", maxLineSize)))
	if got, want := file.Lines(1, 1)[0].Text, strings.Repeat("€", maxLineSize/len("€"))+"..."; got != want {
		t.Errorf("got %q", got)
	}
}

func TestWhatIsRefused(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	large := write(t, "")
	if err := os.Truncate(large, maxFileSize+1); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		fifo:                      "not a regular file",
		"/dev/zero":               "not a regular file",
		t.TempDir():               "is a directory",
		"/proc/self/status":       "the kernel's",
		large:                     "larger than 32 MiB",
		write(t, "\xff\xfea\x00"): "not text",
		fifo + ".c":               "no such file",
	} {
		if _, err := NewReader().Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave the error %v, want %q", path, err, want)
		}
	}
}

func TestAFileIsReadAgainOnlyOnceItHasChanged(t *testing.T) {
	r := NewReader()
	path := write(t, "old")
	if first, second := read(t, r, path), read(t, r, path); first != second {
		t.Error("it was read twice")
	}
	if err := os.Rename(write(t, "new"), path); err != nil {
		t.Fatal(err)
	}
	if got := read(t, r, path).Lines(1, 1)[0].Text; got != "new" {
		t.Errorf("got %q", got)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	r := NewReader()
	content := strings.Repeat("x", maxKeptSize/4)
	for range 5 {
		read(t, r, write(t, content))
	}
	if r.kept.Len() != 3 || r.keptSize > maxKeptSize {
		t.Errorf("it keeps %d files, of %d bytes", r.kept.Len(), r.keptSize)
	}
}

func TestPathMap(t *testing.T) {
	for _, c := range []struct{ rules, path, want string }{
		{"/src=/home", "/src/a.c", "/home/a.c"},
		{"/src/=/home/", "/src/a.c", "/home/a.c"},
		{"/src=/home", "/srcs/a.c", "/srcs/a.c"},
		{"/src=/home", "/x/src/a.c", "/x/src/a.c"},
		{"/src/a.c=b.c", "/src/a.c", "b.c"},
		{"/src=", "/src/a.c", "a.c"},
		{"/src=/", "/src/a.c", "/a.c"},
		{"/=/root", "/src/a.c", "/root/src/a.c"},
		{"/=/root", "a.c", "a.c"},
		{"/=/root", "", ""},
		{".=/glibc", "./nptl/a.c", "/glibc/nptl/a.c"},
		{".=/glibc", "../a.c", "../a.c"},
		{"/src=/a=b", "/src/a.c", "/a=b/a.c"},
		{"/src=/one /src/lib=/two", "/src/lib/a.c", "/two/a.c"},
		{"/src=/one /one=/two", "/src/a.c", "/one/a.c"},
		{`C:\src=/home`, `C:\src\lib\a.c`, "/home/lib/a.c"},
	} {
		m, err := ParsePathMap(strings.Fields(c.rules))
		if got := m.Rewrite(c.path); got != c.want || err != nil {
			t.Errorf("%s makes %q of %q, want %q; error %v", c.rules, got, c.path, c.want, err)
		}
	}
}
