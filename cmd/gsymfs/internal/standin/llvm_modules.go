package standin

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// use makes a request's module the worker's, and warns if it cannot answer.
func (t *llvmSymbolizer) use(ctx context.Context, w *worker, req *request) *module {
	if w.module == nil || w.moduleName != req.module {
		w.module = t.moduleFor(ctx, *req)
		w.moduleName = req.module
	}
	if w.module.err != nil {
		w.warn(req.module, w.module.err)
	}
	return w.module
}

func (t *llvmSymbolizer) moduleFor(ctx context.Context, req request) *module {
	key, _ := access.Abs(req.module) // without a working folder, opening says so
	t.opening.Lock()
	defer t.opening.Unlock()
	m := t.modules[key]
	if m == nil {
		m = t.openModule(ctx, req)
		t.attachGSYM(ctx, m)
		if t.paths == relativePaths && m.err == nil {
			m.units, m.unitsErr = readUnits(ctx, t.engine, m.info.Target)
		}
		t.modules[key] = m
	}
	return m
}

func (t *llvmSymbolizer) openModule(ctx context.Context, req request) *module {
	digits, byID := strings.CutPrefix(req.module, buildIDPrefix)
	if !byID {
		return t.open(ctx, parseTarget(req.module, t.defaultArch), req.fromSanitizer)
	}
	id, err := symbolizer.ParseBuildID(digits)
	if err != nil {
		return newModule(nil, err)
	}
	return newModule(t.engine.OpenID(ctx, id))
}

// attachGSYM lets a file in a --gsym-file-directory answer for a module's code.
// LLVM takes any file of the right name. Ours must have the binary's build ID too.
func (t *llvmSymbolizer) attachGSYM(ctx context.Context, m *module) {
	if t.disableGSYM || m.info.ID == "" || m.info.Relocatable {
		return
	}
	name := filepath.Base(m.info.Target.Path) + ".gsym"
	for _, dir := range t.gsymDirs {
		b, err := t.engine.Open(ctx, symbolizer.Target{Path: filepath.Join(dir, name)})
		if err == nil && m.info.ID.Matches(b.Info().ID) {
			m.code = b
			m.err = nil // the binary may have had no functions of its own
			return
		}
		b.Close()
	}
}

func (t *llvmSymbolizer) close() {
	for _, m := range t.modules {
		m.close()
	}
	_ = t.engine.Close() // a cache's failure is logged, and fails no answer
}
