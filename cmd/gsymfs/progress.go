package main

import (
	"io"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/terminal"
	"github.com/gsymfs/gsymfs/internal/names"
)

// A progress is a bar on standard error. It is nil, and does nothing, unless that is a terminal.
type progress struct {
	display *mpb.Progress
	bar     *mpb.Bar
}

// newProgress returns a bar that shows "3/10" if counted is set, and otherwise a percentage.
func newProgress(label string, counted bool) *progress {
	if !terminal.TakesEscapes(os.Stderr) {
		return nil
	}
	amount := decor.Percentage()
	if counted {
		amount = decor.CountersNoUnit("%d/%d")
	}
	display := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	title := decor.Name(names.Text(label) + " ")
	bar := display.AddBar(0, mpb.PrependDecorators(title), mpb.AppendDecorators(amount))
	return &progress{display: display, bar: bar}
}

func (p *progress) set(done, total int64) {
	if p != nil {
		p.bar.SetTotal(total, false)
		p.bar.SetCurrent(done)
	}
}

// errors returns where messages go, so that they appear above the bar.
func (p *progress) errors() io.Writer {
	if p == nil {
		return os.Stderr
	}
	return p.display
}

func (p *progress) close() {
	if p != nil {
		p.bar.SetTotal(-1, true) // completes it where it stands, which Wait needs
		p.display.Wait()
	}
}
