package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/gsymfs/gsymfs/cmd/gsymfs/internal/batch"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/address"
	"github.com/gsymfs/gsymfs/internal/module"
	"github.com/gsymfs/gsymfs/internal/procmaps"
	"github.com/gsymfs/gsymfs/internal/resolve"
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
		Action: func(c *cli.Context) error {
			return withResolver(c, func(r *resolve.Resolver) error { return lookup(c, r) })
		},
	}
}

func lookup(c *cli.Context, r *resolve.Resolver) error {
	mode, files := resolve.Mode{Caller: c.Bool("caller"), Offset: c.Bool("offset")}, 1
	if c.IsSet("maps") && mode.Offset {
		return usagef("--maps takes run-time addresses, so it cannot go with --offset")
	}
	if c.IsSet("maps") {
		files = 0
	}
	args, err := arguments(c, files, math.MaxInt)
	if err != nil {
		return err
	}
	for _, text := range args[files:] {
		if _, err := address.Parse(strings.TrimSpace(text)); err != nil {
			return usageError{err}
		}
	}
	said := map[string]bool{}
	answers := batch.Batch{JSON: c.Bool("json"), Out: os.Stdout, Problem: func(err error) {
		if !said[err.Error()] {
			said[err.Error()] = true
			complain("%v", err)
		}
	}}
	if files == 0 {
		maps, err := procmaps.Read(c.String("maps"))
		if err != nil {
			return err
		}
		answers.Source = fromMaps(c.Context, r, maps, mode.Caller)
	} else {
		b, err := openBinary(c, r, args[0])
		if err != nil {
			return err
		}
		defer b.Release()
		answers.Source = fromBinary(b, mode)
	}

	if len(args) > files {
		err = answers.Answer(args[files:])
	} else {
		err = answers.Read(os.Stdin)
	}
	if err == nil && answers.Misses > 0 {
		return reported(exitFailed)
	}
	return err
}

// openBinary returns a held binary that can answer, and prints its warnings.
func openBinary(c *cli.Context, r *resolve.Resolver, path string) (*resolve.Binary, error) {
	absolute, err := access.Abs(path)
	if err != nil {
		return nil, err
	}
	b, err := r.Open(c.Context, resolve.Target{Path: absolute, Arch: c.String("arch")})
	if err != nil {
		return nil, err
	}
	if b.Err != nil {
		return nil, about(path, b.Err)
	}
	for _, warning := range b.Warnings() {
		complain("%s: warning: %s", path, warning)
	}
	return b, nil
}

func fromBinary(b *resolve.Binary, mode resolve.Mode) batch.Source {
	b.Module.ExpectMany()
	debug.SetGCPercent(400) // demangling makes much garbage, and the heap is small
	return func(spec address.Spec, a *module.Answer) (uint64, error) {
		at, err := b.Address(spec, mode)
		if err != nil {
			return 0, err
		}
		shown := spec.Value
		if spec.Function != "" {
			if shown = at; mode.Caller {
				shown++
			}
		}
		return shown, b.Module.Lookup(at, a)
	}
}

func fromMaps(ctx context.Context, r *resolve.Resolver, maps procmaps.Maps, caller bool) batch.Source {
	// One build answers for a mapping, however long the input lasts.
	binaries := map[*procmaps.Mapping]func() (*resolve.Binary, error){}
	for i := range maps {
		m := &maps[i]
		binaries[m] = sync.OnceValues(func() (*resolve.Binary, error) { return openMapped(ctx, r, m) })
	}
	return func(spec address.Spec, a *module.Answer) (uint64, error) {
		if spec.Function != "" {
			return 0, fmt.Errorf("%w: with --maps, give run-time addresses", address.ErrSyntax)
		}
		runtime := spec.Value
		if caller {
			runtime--
		}
		m, ok := maps.Find(runtime)
		if !ok {
			return 0, gsym.ErrNotFound
		}
		b, err := binaries[m]()
		if err != nil {
			return 0, about(m.Path, err)
		}
		at, err := m.Address(&b.Description, runtime)
		if errors.Is(err, procmaps.ErrOtherBuild) {
			return 0, about(m.Path, err)
		} else if err != nil {
			return 0, err
		}
		return spec.Value, b.Module.Lookup(at, a)
	}
}

// openMapped returns a mapping's binary, which stays held until the command ends.
func openMapped(ctx context.Context, r *resolve.Resolver, m *procmaps.Mapping) (*resolve.Binary, error) {
	if m.Deleted {
		return nil, errors.New("it was deleted or replaced after it was mapped")
	}
	b, err := r.Open(ctx, resolve.Target{Path: m.Path})
	if err != nil {
		return nil, err
	}
	if b.Err != nil {
		return nil, b.Err
	}
	// Looking last notices a rebuild during the conversion too.
	file, err := r.Access.Stat(m.Path)
	if err != nil {
		return nil, err
	}
	return b, m.CheckFile(file.Identity)
}
