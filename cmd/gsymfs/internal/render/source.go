package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/sourcetext"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// maxFailures bounds the memory of a run that follows a log for months.
const maxFailures = 10_000

// A Source finds the lines around frames, and remembers the files that gave none.
type Source struct {
	context int
	files   *sourcetext.Reader

	mu       sync.Mutex
	failures map[string]error // by path
}

// NewSource returns a Source that gives a frame's line, and context lines on each side.
func NewSource(context int) *Source {
	return &Source{context: context, files: sourcetext.NewReader(), failures: map[string]error{}}
}

// An excerpt is the source around a frame. It has no lines if there is none.
type excerpt struct {
	lines   []sourcetext.Line
	isNewer bool // than the binary
}

func (s *Source) around(frame symbolizer.Frame, built BuildTime) excerpt {
	if s == nil || frame.File == "" || frame.Line == 0 {
		return excerpt{}
	}
	file, err := s.files.Read(frame.File)
	if err != nil {
		s.addFailure(frame.File, err)
		return excerpt{}
	}
	lines := file.Lines(frame.Line-s.context, frame.Line+s.context)
	if len(lines) == 0 || lines[len(lines)-1].Number < frame.Line {
		s.addFailure(frame.File, fmt.Errorf("it has no line %d", frame.Line))
		return excerpt{}
	}
	at := built()
	return excerpt{lines: lines, isNewer: !at.IsZero() && file.Modified().After(at)}
}

func (s *Source) addFailure(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failures) < maxFailures {
		s.failures[path] = err
	}
}

// Err sums up the files that gave no source. It is nil if all did, and for a nil Source.
func (s *Source) Err() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failures) == 0 {
		return nil
	}
	path := slices.MinFunc(slices.Collect(maps.Keys(s.failures)), absoluteFirst)
	why := s.failures[path]
	rest := ""
	if len(s.failures) > 1 {
		rest = fmt.Sprintf(" and %d more", len(s.failures)-1)
	}
	if errors.Is(why, fs.ErrNotExist) {
		return fmt.Errorf("no source at %s%s; try --source-map", path, rest)
	}
	return fmt.Errorf("no source from %s (%w)%s", path, why, rest)
}

// absoluteFirst puts the user's own files before a distribution's, whose paths are relative.
func absoluteFirst(a, b string) int {
	switch {
	case filepath.IsAbs(a) == filepath.IsAbs(b):
		return cmp.Compare(a, b)
	case filepath.IsAbs(a):
		return -1
	}
	return 1
}

func (s *Style) appendExcerpt(dst []byte, frame symbolizer.Frame, source excerpt) []byte {
	if source.isNewer {
		dst = s.AppendNote(dst, frame.File+" is newer than the binary")
	}
	for _, line := range source.lines {
		dst = append(dst, '\t')
		text := printable(line.Text)
		if line.Number == frame.Line {
			dst = s.paint(dst, ownLineColor, fmt.Sprintf(">%5d |%s", line.Number, text))
		} else {
			dst = s.paint(dst, marginColor, fmt.Sprintf(" %5d |", line.Number))
			dst = append(dst, text...)
		}
		dst = append(dst, '\n')
	}
	return dst
}

// printable returns what follows the margin. It has no tab, so that no line of source can pass for a frame.
func printable(line string) string {
	const tabStop = 8
	var text strings.Builder
	column := 0
	for part := range strings.SplitSeq(line, "\t") {
		part = names.Text(part)
		column += utf8.RuneCountInString(part)
		padding := tabStop - column%tabStop
		column += padding
		text.WriteString(part)
		text.WriteString(strings.Repeat(" ", padding))
	}
	return strings.TrimRight(" "+text.String(), " ")
}
