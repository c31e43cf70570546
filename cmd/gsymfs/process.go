package main

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// processFlags returns the flags that name a process, of which a command takes one at most.
func processFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "pid", Usage: "take run-time addresses of the running process `PID`"},
		mapsFlag(),
		&cli.StringFlag{Name: "core", Usage: "take run-time addresses of the process that left the file `CORE`", TakesFile: true},
	}
}

func mapsFlag() cli.Flag {
	return &cli.StringFlag{Name: "maps", Usage: "take run-time addresses, given `MAPS`: /proc/PID/maps or a copy of it", TakesFile: true}
}

// processFlagNames returns the names of the [processFlags].
func processFlagNames() (names []string) {
	for _, flag := range processFlags() {
		names = append(names, flag.Names()[0])
	}
	return names
}

// oneOf returns which of some flags is given, or "". To give several is wrong usage.
func oneOf(c *cli.Context, names ...string) (string, error) {
	given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.IsSet(name) || c.Value(name) == false })
	switch len(given) {
	case 0:
		return "", nil
	case 1:
		return given[0], nil
	}
	return "", usagef("--%s cannot go with --%s: each says what the addresses count from", given[0], given[1])
}

// mapsOf returns the mappings of the process that the flags name, or nil if they name none.
// A core's modules are sought in some folders and binaries too.
func mapsOf(c *cli.Context, search ...string) (symbolizer.Maps, error) {
	flag, err := oneOf(c, processFlagNames()...)
	switch flag {
	case "maps":
		return symbolizer.ReadMaps(c.String("maps"))
	case "core":
		return coreMaps(c, search)
	case "pid":
		pid, err := pidOf(c)
		if err != nil {
			return nil, err
		}
		return symbolizer.ProcessMaps(pid)
	}
	return nil, err
}

func coreMaps(c *cli.Context, search []string) (maps symbolizer.Maps, err error) {
	options, err := commandOptions(c, search...)
	if err != nil {
		return nil, err
	}
	err = withSymbolizer(options, func(s *symbolizer.Symbolizer) error {
		return withCoreFlag(c, s, search, func(core *symbolizer.Core) error {
			maps, err = core.Maps(c.Context)
			return err
		})
	})
	return maps, err
}

// withCoreFlag is [withCore] for the one that --core names. It then prints what the answers rest on.
func withCoreFlag(c *cli.Context, s *symbolizer.Symbolizer, search []string, run func(*symbolizer.Core) error) error {
	path := c.String("core")
	return withCore(c, s, path, search, func(core *symbolizer.Core) error {
		err := run(core)
		warnings, warningsErr := core.Warnings(c.Context)
		printWarnings(path, warnings)
		return cmp.Or(err, warningsErr)
	})
}

func pidOf(c *cli.Context) (int, error) {
	pid, err := strconv.ParseInt(c.String("pid"), 10, 32)
	if err != nil || pid <= 0 {
		return 0, usagef("--pid takes the number of a process, not %q", c.String("pid"))
	}
	return int(pid), nil
}
