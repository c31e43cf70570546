package standin

import (
	"bufio"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/markup"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/terminal"
)

// A color is the parameter of the escape sequence that selects it.
type color string

const (
	green color = "32"
	blue  color = "34"
	cyan  color = "36"
)

// The escape sequences that are no color.
const (
	plainSequence = "\x1b[0m"
	boldSequence  = "\x1b[1m"
)

// colorSequence matches those that are part of the markup. Any other is only text.
var colorSequence = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[(0|1|3[0-7])m") })

// A markupPrinter highlights what replaces an element, and then goes back to the log's own color.
// Unless it is colored, it drops the log's colors too. A failure to write shows at Flush.
type markupPrinter struct {
	*bufio.Writer
	colored bool

	// What the log has selected on this line.
	color color // empty for none
	bold  bool
}

func (t *llvmSymbolizer) wantsColor() bool {
	if t.color != colorAuto {
		return t.color == colorAlways
	}
	file, isFile := t.Out.(*os.File)
	return isFile && terminal.TakesEscapes(file)
}

// text prints some of the log, and follows its colors.
func (p *markupPrinter) text(text string) {
	for {
		match := colorSequence().FindStringSubmatchIndex(text)
		if match == nil {
			p.write(text)
			return
		}
		p.write(text[:match[0]])
		switch text[match[0]:match[1]] {
		case plainSequence:
			p.resetColor()
		case boldSequence:
			p.bold = true
			p.control(boldSequence)
		default:
			p.color = color(text[match[2]:match[3]])
			p.control("\x1b[0;" + string(p.color) + "m")
		}
		text = text[match[1]:]
	}
}

// fill prints a highlighted form, with a value in place of each %s.
func (p *markupPrinter) fill(form string, values ...string) {
	for _, value := range values {
		before, after, _ := strings.Cut(form, "%s")
		p.write(before)
		p.setColor(green)
		p.write(value)
		p.highlight()
		form = after
	}
	p.write(form)
}

// name prints all that an element stands for.
func (p *markupPrinter) name(name string) {
	p.highlight()
	p.write(name)
	p.restoreColor()
}

// unresolved prints an element in square brackets, so that no later filter takes it for markup.
func (p *markupPrinter) unresolved(e markup.Element) {
	p.highlight()
	p.fill("[[[%s", e.Tag)
	for _, field := range e.Fields {
		p.fill(":%s", field)
	}
	p.fill("]]]")
	p.restoreColor()
}

func (p *markupPrinter) highlight() {
	if p.color == blue {
		p.setColor(cyan)
	} else {
		p.setColor(blue)
	}
}

// restoreColor ends a highlight.
func (p *markupPrinter) restoreColor() {
	switch {
	case p.color != "":
		p.setColor(p.color)
	case p.bold:
		p.control(plainSequence + boldSequence)
	default:
		p.control(plainSequence)
	}
}

// resetColor ends the log's own color.
func (p *markupPrinter) resetColor() {
	if p.color != "" || p.bold {
		p.control(plainSequence)
	}
	p.color = ""
	p.bold = false
}

func (p *markupPrinter) setColor(c color) {
	if p.bold {
		c = "1;" + c
	}
	p.control("\x1b[0;" + string(c) + "m")
}

func (p *markupPrinter) control(sequence string) {
	if p.colored {
		p.write(sequence)
	}
}

func (p *markupPrinter) write(text string) { _, _ = p.WriteString(text) }
