package source

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
)

// describeFiles returns what the files at hand say, without their conversion.
func (a *attempt) describeFiles() Result {
	result := describe(a.found)
	result.Warnings = slices.Concat(result.Warnings, a.ignored)
	return result
}

func describe(found *locate.Found) Result {
	result := Result{Description: found.Description, Missing: found.Missing, Warnings: found.Warnings}
	isElsewhere := hasRole(found, locate.Symbols) || hasRole(found, locate.Object)
	for _, in := range found.Inputs {
		holdsDWARF := found.Detail >= locate.PartialDWARF && in.File == found.DebugFile() && !isElsewhere
		if in.Role != locate.Binary || holdsDWARF {
			result.DebugFiles = append(result.DebugFiles, in.File.Name())
		}
	}
	return result
}

func hasRole(found *locate.Found, role locate.Role) bool {
	return slices.ContainsFunc(found.Inputs, func(in locate.Input) bool { return in.Role == role })
}

// convertFiles returns the conversion of the files at hand, from a cache if one has it.
func (a *attempt) convertFiles() (Result, error) {
	in, err := a.hash(a.found.Inputs)
	if err != nil {
		return Result{}, err
	}
	result := a.describeFiles()
	for _, file := range in {
		if a.watch.Has(file.File) { // a download is new each time
			result.Changed = later(result.Changed, a.watch.OnDisk(file.File))
		}
	}

	key := in.key(a.found.Arch)
	var bucketErr error
	result.Entry, result.Origin, err = a.entry(key, store.PatienceFor(in.size()), func() (m *module.Module, _ Origin, err error) {
		if m, bucketErr = a.fromBucket(currentVersion, key, shortTimeout); m != nil {
			return m, Fetched, nil
		}
		m, err = a.convert(key, in)
		return m, Converted, err
	})
	if errors.Is(err, errCrashedAgain) {
		a.askAgainLater() // the converter knows when it may run again
	}
	if err != nil {
		return Result{}, err
	}

	// A command waits for its uploads, and should not wait twice for one outage.
	bucketLacksIt := result.Origin == Converted && !errors.Is(bucketErr, outage.ErrDown)
	if bucketLacksIt || a.Republish {
		a.publish(result, a.found.Detail == locate.WholeDWARF)
	}
	return result, nil
}

// convert runs the converter, and stores its entry.
func (a *attempt) convert(key pool.Key, in inputs) (*module.Module, error) {
	start := time.Now()
	entry, err := a.converter.run(a.ctx, key, in, a.found.Arch)
	if err != nil {
		return nil, err
	}
	var m *module.Module
	if entry.file != nil {
		m, err = a.openAndStore(key, entry.file)
	} else {
		m, err = module.OpenEntry(mmap.Loaded(entry.memory), a.Module)
	}
	if err != nil {
		return nil, err
	}
	took := time.Since(start).Round(time.Millisecond)
	a.Log.Info("converted", "path", a.name(), "functions", m.Len(), "bytes", len(m.GSYM()), "time", took)
	return m, nil
}

// name returns what to call the binary in the log and the cache.
func (a *attempt) name() string { return cmp.Or(a.target.Path, a.target.ID.String()) }
