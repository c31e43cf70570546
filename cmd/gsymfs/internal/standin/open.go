package standin

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A module is a binary that a request names, or why it cannot answer.
type module struct {
	*symbolizer.Binary // nil if err is set
	info               *symbolizer.Info
	err                error
}

func newModule(b *symbolizer.Binary, err error) *module {
	if err == nil {
		return &module{Binary: b, info: b.Info()}
	}
	if failure, ok := errors.AsType[*symbolizer.Error](err); ok {
		return &module{info: failure.Info, err: failure.Err}
	}
	return &module{info: &symbolizer.Info{}, err: err}
}

// open opens a path. A sanitizer asks about its own process, and starts us
// only at its first report, so its file may have been rebuilt even before that.
func (t *tool) open(ctx context.Context, target symbolizer.Target, forSanitizer bool) *module {
	if forSanitizer {
		return newModule(t.engine.OpenRunning(ctx, os.Getppid(), target))
	}
	return newModule(t.engine.Open(ctx, target))
}

func (m *module) close() {
	if m.err == nil {
		m.Close()
	}
}

func (m *module) resolve(address symbolizer.Address) (uint64, error) {
	if m.err != nil {
		return 0, m.err
	}
	return m.Resolve(address)
}

// unreadable returns why a file is no binary at all. One that merely has no
// functions is answered with misses, as by the real tools.
func unreadable(m *module, path string) error {
	if m.err == nil || m.info.Arch != "" {
		return nil
	}
	return fmt.Errorf("%s: %w", path, m.err)
}
