package symbolizer

import (
	"context"
	"errors"
	"sync"
)

// An AddressSpace answers for the run-time addresses of one process. It opens each
// mapping's binary at its first use, and keeps that build, or that failure, until it is closed.
type AddressSpace struct {
	symbolizer *Symbolizer
	maps       Maps
	binaries   sync.Map // from *Mapping to mappedBinary
}

// A mappedBinary is a mapping's binary, or why it has none.
type mappedBinary struct {
	binary *Binary
	err    error
}

// AddressSpace returns the address space that some maps describe.
func (s *Symbolizer) AddressSpace(maps Maps) *AddressSpace {
	return &AddressSpace{symbolizer: s, maps: maps}
}

// Close closes the binaries that were opened. It never fails.
func (p *AddressSpace) Close() error {
	for _, value := range p.binaries.Range {
		if b := value.(mappedBinary).binary; b != nil {
			b.Close()
		}
	}
	return nil
}

// LookupInto is [Binary.LookupInto] for a run-time address, of which only Value and Caller
// are set. If the file at a mapping's path is not the mapped one, the error is an [*Error].
func (p *AddressSpace) LookupInto(ctx context.Context, answer *Answer, a Address) error {
	answer.reset(0)
	if a.Function != "" {
		return errFunctionAtRunTime
	}
	m, ok := p.maps.Find(a.code())
	if !ok {
		return ErrNotFound
	}
	b, err := p.binaryOf(ctx, m)
	if err != nil {
		return err
	}
	a.Mapping = m
	address, err := b.Resolve(a)
	if errors.Is(err, ErrOtherBuild) {
		return &Error{Info: b.info, Err: err}
	}
	if err != nil {
		return err
	}
	return b.LookupInto(answer, address)
}

func (p *AddressSpace) binaryOf(ctx context.Context, m *Mapping) (*Binary, error) {
	value, known := p.binaries.Load(m)
	if !known {
		b, err := p.symbolizer.openMapped(ctx, m)
		if _, failed := errors.AsType[*Error](err); err != nil && !failed {
			return nil, err // ctx has ended, which says nothing of the binary
		}
		value, known = p.binaries.LoadOrStore(m, mappedBinary{b, err})
		if known && b != nil {
			b.Close() // another lookup was first
		}
	}
	mapped := value.(mappedBinary)
	return mapped.binary, mapped.err
}

func (s *Symbolizer) openMapped(ctx context.Context, m *Mapping) (*Binary, error) {
	target := Target{Path: m.Path}
	if m.Deleted {
		return nil, newError(target, because(ErrOtherBuild, "it was deleted or replaced after it was mapped"))
	}
	b, err := s.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	// Looking last notices a rebuild during the conversion too.
	info, err := s.policy.Stat(m.Path)
	if err == nil {
		err = m.CheckFile(fileOf(info))
	}
	if err != nil {
		b.Close()
		return nil, newError(target, err)
	}
	return b, nil
}
