package main

import (
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/render"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/sourcetext"
	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/terminal"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// maxContext bounds what one frame adds to a block of output, which is held in memory.
const maxContext = 1000

// displayFlags returns the flags of the commands that have a [display].
func displayFlags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "context", Usage: "show each frame's source line, and `N` more on each side", DefaultText: "no source"},
		&cli.StringSliceFlag{Name: "source-map", Usage: "rewrite the start of source paths by `OLD=NEW`; repeatable", KeepSpace: true},
	}
}

// A display is where and how a command prints frames.
type display struct {
	style   render.Style
	spinner *terminal.Spinner
	out     io.Writer
}

// withDisplay returns the action for a command that prints frames. The activity labels its spinner.
func withDisplay(activity string, run func(*cli.Context, *display) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		style, err := styleOf(c)
		if err != nil {
			return err
		}
		spinner := terminal.StartSpinner(os.Stderr, activity)
		defer spinner.Stop()
		spinner.StopAtInterrupt()
		messages = spinner.Writer(os.Stderr)
		err = run(c, &display{style: style, spinner: spinner, out: spinner.Writer(os.Stdout)})
		if lacking := style.Source.Err(); lacking != nil {
			printError("%v", lacking)
		}
		return err
	}
}

func styleOf(c *cli.Context) (render.Style, error) {
	paths, err := sourcetext.ParsePathMap(c.StringSlice("source-map"))
	if err != nil {
		return render.Style{}, usagef("--source-map: %w", err)
	}
	style := render.Style{Color: terminal.WantsColor(os.Stdout), Paths: paths}
	if !c.IsSet("context") {
		return style, nil
	}
	context := c.Int("context")
	if context < 0 || context > maxContext {
		return render.Style{}, usagef("--context must be from 0 to %d", maxContext)
	}
	style.Source = render.NewSource(context)
	return style, nil
}

// mapsOf is the function of that name. Maps may be piped or typed in, and to wait for those is not work.
func (d *display) mapsOf(c *cli.Context, search ...string) (symbolizer.Maps, error) {
	if c.IsSet("maps") {
		d.spinner.Pause()
		defer d.spinner.Resume()
	}
	return mapsOf(c, search...)
}

// openLog does not count it as work to wait for the writer of a FIFO.
func (d *display) openLog(path string) (*os.File, error) {
	d.spinner.Pause()
	defer d.spinner.Resume()
	return os.Open(path)
}
