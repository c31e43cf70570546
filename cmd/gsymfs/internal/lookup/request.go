package lookup

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/sourcetext"
	"github.com/gsymfs/gsymfs/internal/names"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// A sourceLine is a request such as "store.cc:25".
type sourceLine struct {
	file   string
	number int
}

// sourceLinePattern allows the column and the colon with which compilers and grep follow a line.
var sourceLinePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.+?):(\d{1,9})(?::\d+)?[:,]?$`)
})

var errNeedsLinkTime = errors.New("FILE:LINE cannot go with --caller, or a flag that says what addresses count from")

func parseSourceLine(request string) (sourceLine, bool) {
	if !strings.Contains(request, ":") {
		return sourceLine{}, false
	}
	match := sourceLinePattern().FindStringSubmatch(request)
	if match == nil {
		return sourceLine{}, false
	}
	if _, err := symbolizer.ParseAddress(match[1]); err == nil { // such as a segment and an offset
		return sourceLine{}, false
	}
	number, _ := strconv.Atoi(match[2]) // nine digits fit
	return sourceLine{file: match[1], number: number}, true
}

// CheckRequest returns why a request is malformed. A source line will do only where addresses are link-time ones.
func CheckRequest(request string, isLinkTime bool) error {
	request = strings.TrimSpace(request)
	_, err := symbolizer.ParseAddress(request)
	_, isSourceLine := parseSourceLine(request)
	switch {
	case err == nil || isSourceLine && isLinkTime:
		return nil
	case isSourceLine:
		return errNeedsLinkTime
	}
	return err
}

// beforeRewriting returns the path in the debug data that is printed as one, or else that one.
func beforeRewriting(printed string, b *symbolizer.Binary, paths sourcetext.PathMap) string {
	if paths.IsEmpty() {
		return printed
	}
	files, _ := b.SourceFiles() // the search for the line meets the error
	for _, f := range files {
		if names.CleanPath(paths.Rewrite(f.Path)) == names.CleanPath(printed) {
			return f.Path
		}
	}
	return printed
}

// startsIn returns the start of each of the line's ranges.
func (l sourceLine) startsIn(space Space, paths sourcetext.PathMap) ([]uint64, error) {
	file, isFile := space.(*File)
	if !isFile || file.Kind != (symbolizer.Address{}) {
		return nil, errNeedsLinkTime
	}
	starts, err := file.Binary.LineStarts(beforeRewriting(l.file, file.Binary, paths), l.number)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", l.file, l.number, err)
	}
	return starts, nil
}
