package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/verify"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/symbolizer"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", ArgsUsage: "BINARY [GSYM]", Usage: "check a GSYM against the binary's DWARF",
		Description: `Reads the DWARF with Go's debug/dwarf, and compares the frames at every line-table row.
Without GSYM, it checks what gsymfs would serve for the binary.

   gsymfs verify ./app app.gsym`,
		Flags: sharedFlags(archFlag()),
		Action: func(c *cli.Context) error {
			args, err := arguments(c, 1, 2)
			if err != nil {
				return err
			}
			return withBinary(c, args[len(args)-1], func(b *symbolizer.Binary) error {
				return withInputs(c, args[0], func(found *locate.Found) error { return compare(args[0], found, b) })
			})
		},
	}
}

func compare(path string, found *locate.Found, b *symbolizer.Binary) error {
	data, err := b.GSYM()
	if err != nil {
		return err
	}
	reader, err := gsym.NewReader(data)
	if err != nil {
		return err
	}
	report, err := verify.Run(found.Inputs, found.Arch, reader)
	if err != nil {
		return about(path, withMissing(err, found))
	}
	for _, example := range report.Examples {
		fmt.Println(example)
	}
	fmt.Printf("%d addresses in %d functions compared, %d differences\n", report.Addresses, report.Functions, report.Differences)
	if report.Differences > 0 {
		return reported(exitFailed)
	}
	return nil
}
