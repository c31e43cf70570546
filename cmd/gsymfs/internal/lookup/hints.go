package lookup

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// maxMistakes is how many mistyped requests get a message. To suggest a name takes a pass over all.
const maxMistakes = 10

var errMoreMistakes = errors.New("more requests are mistyped; those get only a miss")

// warn passes on a warning, with what may have been meant. The engine gives it each one once.
func (p *Printer) warn(err error) {
	unknown, isUnknown := errors.AsType[*symbolizer.UnknownFunctionError](err)
	if !isUnknown && !errors.Is(err, symbolizer.ErrSyntax) {
		p.Warn(err)
		return
	}
	p.mistakes++
	switch {
	case p.mistakes <= maxMistakes && isUnknown:
		p.Warn(p.withNearNames(unknown))
	case p.mistakes <= maxMistakes:
		p.Warn(err)
	case p.mistakes == maxMistakes+1:
		p.Warn(errMoreMistakes)
	}
}

func (p *Printer) withNearNames(unknown *symbolizer.UnknownFunctionError) error {
	file, isFile := p.Space.(*File)
	if !isFile {
		return unknown
	}
	if unknown.Name == filepath.Base(file.Binary.Info().Target.Path) {
		return fmt.Errorf("%w; for an offset into the binary, give it alone, with --relative", unknown)
	}
	if isInlined(file.Binary, unknown.Name) {
		return fmt.Errorf("%w; it is only inlined, so give its FILE:LINE, or read inlined/ in a mount", unknown)
	}
	near, _ := file.Binary.NamesNear(unknown.Name) // the miss is reported all the same
	if len(near) == 0 {
		return unknown
	}
	return fmt.Errorf("%w; try %s", unknown, strings.Join(near, " or "))
}

func isInlined(b *symbolizer.Binary, name string) bool {
	_, err := b.FindInlined(name)
	return err == nil
}

// checkHexWord warns if a request such as "add" or "face" is a function's name too. To know
// takes the whole conversion and a search, which a batch of addresses without 0x must not pay for.
func (p *Printer) checkHexWord(request string) error {
	if p.sawBulk || strings.Trim(request, "abcdefABCDEF") != "" {
		return nil
	}
	file, isFile := p.Space.(*File)
	if !isFile {
		return nil
	}
	_, err := file.Binary.Resolve(symbolizer.Address{Function: request})
	if err == nil || errors.Is(err, symbolizer.ErrAmbiguous) {
		return fmt.Errorf("%s is read as hex; for the function, write %[1]s+0", request)
	}
	return nil
}
