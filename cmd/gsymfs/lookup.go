package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/lookup"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func lookupCommand() *cli.Command {
	return &cli.Command{
		Name: "lookup", ArgsUsage: "FILE [ADDRESS...]", Usage: "print the frames at addresses",
		Description: `FILE is a binary, a debug file or a .gsym file, on disk or in an archive. Addresses are hex,
FUNCTION+OFFSET or SOURCE:LINE, and come from standard input if none is given. Each frame
is a line: address, function and file:line.

   gsymfs lookup ./app 0x4010a0 main+0x1a store.cc:25
   gsymfs lookup --context 3 --source-map /build=. ./app 0x4010a0
   gsymfs lookup app_1.2.deb/usr/bin/app 0x11a3
   gsymfs lookup --caller --json ./app < return-addresses.txt
   gsymfs lookup --base 0x55d0c1a2a000 ./app 0x55d0c1a2b3c4
   gsymfs lookup --pid 1234 0x7f3a1c2b45c0`,
		Flags: sharedFlags(slices.Concat([]cli.Flag{
			switchFlag("json", "print a JSON object for each address"),
			switchFlag("caller", "take return addresses, and answer for the byte before each"),
			switchFlag("offset", "take offsets into the file"),
			switchFlag("relative", "take offsets from the image's start: RVAs, or those in module+offset"),
			&cli.StringFlag{Name: "base", Usage: "take run-time addresses, given the `ADDRESS` at which the image's start was loaded"},
		}, processFlags(), displayFlags(), []cli.Flag{archFlag()})...),
		Action: withDisplay("looking up", runLookup),
	}
}

func runLookup(c *cli.Context, d *display) error {
	origin, err := oneOf(c, slices.Concat(processFlagNames(), []string{"offset", "relative", "base"})...)
	if err != nil {
		return err
	}
	if !slices.Contains(processFlagNames(), origin) {
		return lookupInFile(c, d)
	}
	addresses := c.Args().Slice()
	if err := checkAddresses(addresses, false); err != nil {
		return err
	}
	switch origin {
	case "pid":
		return lookupInProcess(c, d, addresses)
	case "core":
		return lookupInCore(c, d, addresses)
	}
	return lookupInMaps(c, d, addresses)
}

func lookupInFile(c *cli.Context, d *display) error {
	args, err := arguments(c, 1, math.MaxInt)
	if err != nil {
		return err
	}
	path := args[0]
	addresses := args[1:]
	if _, err := os.Stat(path); err != nil && strings.HasPrefix(path, "0x") {
		return usagef("the binary comes first: gsymfs lookup FILE %s", path)
	}
	kind, err := addressKind(c)
	if err != nil {
		return err
	}
	if err := checkAddresses(addresses, kind == symbolizer.Address{}); err != nil {
		return err
	}
	return withLookups(c, d, func(s *symbolizer.Symbolizer, printer *lookup.Printer) error {
		b, err := s.Open(c.Context, targetOf(c, path))
		if err != nil {
			return about(path, err)
		}
		defer b.Close()
		printed := b.Info().Warnings
		printWarnings(path, printed)
		printer.Space = &lookup.File{Binary: b, Kind: kind}
		answersErr := printAnswers(d, printer, addresses)
		// A conversion that ran behind the answers may have more to say.
		wasPrinted := func(warning string) bool { return slices.Contains(printed, warning) }
		printWarnings(path, slices.DeleteFunc(slices.Clone(b.Info().Warnings), wasPrinted))
		if info := b.Info(); printer.Missed() && len(info.DebugFiles) == 0 && len(info.Missing) > 0 {
			printError("%s: no debug data was found for it; if it was stripped, name a folder that has that with --debug-dir", path)
		}
		return answersErr
	})
}

// addressKind returns what the flags say of every address in a file.
func addressKind(c *cli.Context) (symbolizer.Address, error) {
	kind := symbolizer.Address{Caller: c.Bool("caller"), FileOffset: c.Bool("offset"), Relative: c.Bool("relative")}
	if !c.IsSet("base") {
		return kind, nil
	}
	base, err := symbolizer.ParseAddress(strings.TrimSpace(c.String("base")))
	if err != nil || base.Function != "" {
		return kind, usagef("--base takes an address in hex, not %q", c.String("base"))
	}
	kind.Relative = true
	kind.Base = base.Value
	return kind, nil
}

func lookupInMaps(c *cli.Context, d *display, addresses []string) error {
	maps, err := d.mapsOf(c)
	if err != nil {
		return err
	}
	return withLookups(c, d, func(s *symbolizer.Symbolizer, printer *lookup.Printer) error {
		space := s.AddressSpace(maps)
		defer space.Close()
		printer.Space = processSpace(c, space)
		return printAnswers(d, printer, addresses)
	})
}

// lookupInCore has no argument for a folder of releases, so it searches those that --debug-dir names.
func lookupInCore(c *cli.Context, d *display, addresses []string) error {
	folders := slices.DeleteFunc(debugDirs(c), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil || filepath.Clean(path) == locate.DefaultRoot
	})
	return withLookups(c, d, func(s *symbolizer.Symbolizer, printer *lookup.Printer) error {
		return withCoreFlag(c, s, folders, func(core *symbolizer.Core) error {
			printer.Space = processSpace(c, core)
			return printAnswers(d, printer, addresses)
		})
	})
}

// lookupInProcess answers each batch from the mappings as they are when it has arrived.
func lookupInProcess(c *cli.Context, d *display, addresses []string) error {
	pid, err := pidOf(c)
	if err != nil {
		return err
	}
	process, err := symbolizer.OpenProcess(pid)
	if err != nil {
		return err
	}
	defer process.Close()
	return withLookups(c, d, func(s *symbolizer.Symbolizer, printer *lookup.Printer) error {
		space := s.ProcessSpace(process)
		defer func() { space.Close() }()
		printer.Space = processSpace(c, space)
		printer.AfterRead = func() {
			space.Close()
			space = s.ProcessSpace(process)
			printer.Space = processSpace(c, space)
		}
		return printAnswers(d, printer, addresses)
	})
}

// checkAddresses makes a malformed argument wrong usage. On standard input it is only a miss.
func checkAddresses(args []string, isLinkTime bool) error {
	for _, text := range args {
		if err := lookup.CheckRequest(text, isLinkTime); err != nil {
			return usageError{err}
		}
	}
	return nil
}

// withLookups runs a command with the engine, and a printer that lacks only its Space.
func withLookups(c *cli.Context, d *display, run func(*symbolizer.Symbolizer, *lookup.Printer) error) error {
	options, err := commandOptions(c)
	if err != nil {
		return err
	}
	return withSymbolizer(options, func(s *symbolizer.Symbolizer) error {
		return run(s, &lookup.Printer{
			JSON:       c.Bool("json"),
			Out:        d.out,
			Style:      d.style,
			BeforeBulk: s.ExpectMany,
			Warn:       func(err error) { printError("%s", err) },
		})
	})
}

// printAnswers answers the given addresses, or else those on standard input.
func printAnswers(d *display, printer *lookup.Printer, addresses []string) error {
	var err error
	if len(addresses) > 0 {
		err = printer.Print(addresses)
	} else {
		err = printer.PrintLines(d.spinner.Reader(os.Stdin))
	}
	if err == nil && printer.Missed() {
		return reported(exitFailed)
	}
	return err
}

func processSpace(c *cli.Context, memory lookup.Memory) lookup.Space {
	return &lookup.Process{Context: c.Context, Memory: memory, Caller: c.Bool("caller")}
}
