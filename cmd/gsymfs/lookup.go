package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/batch"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func lookupCommand() *cli.Command {
	return &cli.Command{
		Name: "lookup", ArgsUsage: "FILE [ADDRESS...]", Usage: "print the frames at addresses",
		Description: `FILE is a binary or a .gsym file. Addresses are hex, or FUNCTION+OFFSET, and come from
standard input if none is given. Each frame is a line: address, function and file:line.

   gsymfs lookup ./app 0x4010a0 main+0x1a
   gsymfs lookup --caller --json ./app < return-addresses.txt
   gsymfs lookup --maps /proc/1234/maps 0x7f3a1c2b45c0`,
		Flags: sharedFlags(
			switchFlag("json", "print a JSON object for each address"),
			switchFlag("caller", "take return addresses, and answer for the byte before each"),
			switchFlag("offset", "take offsets into the file"),
			mapsFlag(), archFlag(),
		),
		Action: lookup,
	}
}

func lookup(c *cli.Context) error {
	if c.IsSet("maps") {
		return lookupInProcess(c)
	}
	args, err := arguments(c, 1, math.MaxInt)
	if err != nil {
		return err
	}
	path, addresses := args[0], args[1:]
	if err := checkAddresses(addresses); err != nil {
		return err
	}
	return withBinary(c, path, func(b *symbolizer.Binary) error {
		debug.SetGCPercent(400) // demangling makes much garbage, and the heap is small
		return printAnswers(c, addresses, fromBinary(b, c.Bool("caller"), c.Bool("offset")))
	})
}

func lookupInProcess(c *cli.Context) error {
	if c.Bool("offset") {
		return usagef("--maps takes run-time addresses, so it cannot go with --offset")
	}
	addresses := c.Args().Slice()
	if err := checkAddresses(addresses); err != nil {
		return err
	}
	options, err := commandOptions(c)
	if err != nil {
		return err
	}
	maps, err := symbolizer.ReadMaps(c.String("maps"))
	if err != nil {
		return err
	}
	return withSymbolizer(options, func(s *symbolizer.Symbolizer) error {
		process := s.AddressSpace(maps)
		defer process.Close()
		return printAnswers(c, addresses, fromProcess(c.Context, process, c.Bool("caller")))
	})
}

func checkAddresses(args []string) error {
	for _, text := range args {
		if _, err := symbolizer.ParseAddress(strings.TrimSpace(text)); err != nil {
			return usageError{err}
		}
	}
	return nil
}

// printAnswers answers the given addresses, or else those on standard input.
func printAnswers(c *cli.Context, addresses []string, source batch.Source) (err error) {
	said := map[string]bool{}
	answers := batch.Batch{Source: source, JSON: c.Bool("json"), Out: os.Stdout}
	answers.Problem = func(err error) {
		if !said[err.Error()] {
			said[err.Error()] = true
			complain("%v", err)
		}
	}
	if len(addresses) > 0 {
		err = answers.Answer(addresses)
	} else {
		err = answers.Read(os.Stdin)
	}
	if err == nil && answers.Misses > 0 {
		return reported(exitFailed)
	}
	return err
}

func fromBinary(b *symbolizer.Binary, caller, fileOffset bool) batch.Source {
	return func(address symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
		address.Caller = caller
		address.FileOffset = fileOffset
		at, err := b.Resolve(address)
		if err != nil {
			return 0, err
		}
		// An address shows as it was given, before any step back into a call.
		shown := address.Value
		if address.Function != "" {
			shown = at
			if caller {
				shown++
			}
		}
		return shown, b.LookupInto(answer, at)
	}
}

func fromProcess(ctx context.Context, process *symbolizer.AddressSpace, caller bool) batch.Source {
	return func(address symbolizer.Address, answer *symbolizer.Answer) (uint64, error) {
		if address.Function != "" {
			return 0, fmt.Errorf("%w: with --maps, give run-time addresses", symbolizer.ErrSyntax)
		}
		address.Caller = caller
		return address.Value, process.LookupInto(ctx, answer, address)
	}
}
