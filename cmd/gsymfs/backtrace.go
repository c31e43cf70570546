package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/lookup"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func backtraceCommand() *cli.Command {
	return &cli.Command{
		Name: "backtrace", ArgsUsage: "CORE [PATH...]", Usage: "print every thread's stack from a core file",
		Description: `CORE is from Linux on x86-64 or arm64, plain or compressed. Its program and libraries are
found by build ID: on this machine, and in each PATH, which is a folder, an archive or a binary.
Each frame is a line: thread, number, address, function, file:line and module.

   gsymfs backtrace core.1234 ./releases
   gsymfs backtrace --context 2 --source-map /build=. core.1234
   gsymfs backtrace --json core.app.1234.zst`,
		Flags:  sharedFlags(append(displayFlags(), switchFlag("json", "print one JSON object"))...),
		Action: withDisplay("unwinding", backtrace),
	}
}

func backtrace(c *cli.Context, d *display) error {
	args, err := arguments(c, 1, math.MaxInt)
	if err != nil {
		return err
	}
	path, search := args[0], args[1:]
	options, err := commandOptions(c, search...)
	if err != nil {
		return err
	}
	return withSymbolizer(options, func(s *symbolizer.Symbolizer) error {
		return withCore(c, s, path, search, func(core *symbolizer.Core) error { return printBacktrace(c, d, path, core) })
	})
}

// withCore runs a command on a core, whose modules are sought in some folders and binaries too.
func withCore(c *cli.Context, s *symbolizer.Symbolizer, path string, search []string, run func(*symbolizer.Core) error) error {
	catalog, err := s.CatalogOf(search...)
	if err != nil {
		return err
	}
	core, err := s.OpenCore(c.Context, path, catalog)
	if err != nil {
		return about(path, err)
	}
	defer core.Close()
	return run(core)
}

func printBacktrace(c *cli.Context, d *display, path string, core *symbolizer.Core) error {
	trace, err := core.Backtrace(c.Context)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	printWarnings(path, trace.Warnings)
	format := d.style.AppendBacktrace
	if c.Bool("json") {
		format = d.style.AppendBacktraceJSON
	}
	built := func(call *symbolizer.StackFrame) time.Time {
		process := lookup.Process{Context: c.Context, Memory: core, Caller: call.Caller}
		return process.BuildTime(symbolizer.Address{Value: call.Address})
	}
	if _, err := d.out.Write(format(nil, trace, built)); err != nil {
		return err
	}
	return whatIsLacking(path, trace)
}

// whatIsLacking reports the stacks that would go on with the right binaries or the whole core.
// One that ends in a JIT's code, or has overflowed, is as whole as it can be.
func whatIsLacking(path string, trace *symbolizer.Backtrace) error {
	var missing []string
	var status error
	for _, thread := range trace.Threads {
		isMissing := errors.Is(thread.Stopped, symbolizer.ErrMissingModule)
		if isMissing && !slices.Contains(missing, thread.Stopped.Error()) {
			missing = append(missing, thread.Stopped.Error())
			printError("%s: %v", path, thread.Stopped)
		}
		if isMissing || errors.Is(thread.Stopped, symbolizer.ErrCutOff) {
			status = reported(exitFailed)
		}
	}
	return status
}
