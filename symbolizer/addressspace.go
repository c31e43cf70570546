package symbolizer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// An AddressSpace answers for the run-time addresses of one process. It opens each
// mapping's binary at its first use, and keeps that build until it is closed.
type AddressSpace struct {
	symbolizer *Symbolizer
	mappingAt  func(address uint64) (*Mapping, error)
	binaries   sync.Map // from *Mapping to *mappedBinary
	closed     atomic.Bool
}

// A mappedBinary is a mapping's binary, or why it has none.
type mappedBinary struct {
	binary  *Binary
	mapping *Mapping // of that binary, where the process has mapped its archive
	err     error
	opened  time.Time
}

// retryDelay spares a stream of addresses a failing conversion for each.
const retryDelay = 10 * time.Second

func (m *mappedBinary) isWorthRetrying() bool {
	failure, failed := errors.AsType[*Error](m.err)
	return failed && failure.Temporary && time.Since(m.opened) >= retryDelay
}

// AddressSpace returns the address space that some maps describe.
func (s *Symbolizer) AddressSpace(maps Maps) *AddressSpace {
	return &AddressSpace{symbolizer: s, mappingAt: maps.mappingAt}
}

// Close closes the binaries that were opened. It never fails.
func (p *AddressSpace) Close() error {
	p.closed.Store(true)
	for _, value := range p.binaries.Range {
		value.(*mappedBinary).binary.Close()
	}
	return nil
}

// LookupInto is [Binary.LookupInto] for a run-time address, of which only Value and Caller
// are set. If the file at a mapping's path is not the mapped one, the error is an [*Error].
func (p *AddressSpace) LookupInto(ctx context.Context, answer *Answer, a Address) error {
	b, address, err := p.resolve(ctx, a)
	if err != nil {
		answer.reset(0)
		return err
	}
	return b.LookupInto(answer, address)
}

// Open returns the binary that holds a run-time address, and the link-time address
// to look up in it. The caller closes the binary, which outlives the address space.
func (p *AddressSpace) Open(ctx context.Context, a Address) (*Binary, uint64, error) {
	b, address, err := p.resolve(ctx, a)
	if err != nil {
		return nil, 0, err
	}
	b, err = p.symbolizer.Reopen(ctx, b.info)
	return b, address, err
}

// resolve is Open, but the binary stays the address space's.
func (p *AddressSpace) resolve(ctx context.Context, a Address) (*Binary, uint64, error) {
	if p.closed.Load() {
		return nil, 0, ErrClosed
	}
	if a.Function != "" {
		return nil, 0, errFunctionAtRunTime
	}
	m, err := p.mappingAt(a.code())
	if err != nil {
		return nil, 0, err
	}
	mapped, err := p.binaryOf(ctx, m)
	if err != nil {
		return nil, 0, err
	}
	b := mapped.binary
	a.Mapping = mapped.mapping
	address, err := b.Resolve(a)
	if errors.Is(err, ErrOtherBuild) {
		err = &Error{Info: b.info, Err: err}
	}
	return b, address, err
}

func (p *AddressSpace) binaryOf(ctx context.Context, m *Mapping) (*mappedBinary, error) {
	for {
		value, _ := p.binaries.Load(m)
		known, _ := value.(*mappedBinary)
		if known != nil && !known.isWorthRetrying() {
			return known, known.err
		}
		p.binaries.CompareAndDelete(m, known)
		own := p.symbolizer.ofBinary(m)
		b, err := p.symbolizer.openMapped(ctx, own)
		if _, failed := errors.AsType[*Error](err); err != nil && !failed && !errors.Is(err, ErrNotFound) {
			return nil, err // ctx has ended, which says nothing of the binary
		}
		if _, lost := p.binaries.LoadOrStore(m, &mappedBinary{b, own, err, time.Now()}); lost {
			b.Close() // another lookup was first
		}
	}
}

func (s *Symbolizer) openMapped(ctx context.Context, m *Mapping) (*Binary, error) {
	if m.process != "" {
		return s.openLive(ctx, m)
	}
	target := Target{Path: m.Path}
	if m.Deleted {
		return nil, newError(target, errReplaced)
	}
	b, err := s.openNow(ctx, target)
	if err != nil {
		return nil, err
	}
	// Looking last notices a rebuild during the conversion too.
	if err := s.checkMapped(m); err != nil {
		b.Close()
		return nil, newError(target, err)
	}
	return b, nil
}

// checkMapped is [Mapping.CheckFile] for the file that is at the mapping's path now.
func (s *Symbolizer) checkMapped(m *Mapping) error {
	file, err := s.Stat(m.Path)
	if err != nil {
		return err
	}
	return m.CheckFile(file)
}
