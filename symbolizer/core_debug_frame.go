package symbolizer

import (
	"bytes"
	"context"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/convert/unwind"
)

// debugFrame returns the .debug_frame of a binary's debug file, or nil. It lasts as long as the module.
func (m *coreModule) debugFrame(ctx context.Context, binary *moduleFile) []byte {
	for _, f := range m.local.peek().files {
		if f != binary && f.headers != nil && f.headers.Has(".debug_frame") && f.headers.PrelinkShift(&binary.headers.Description) == 0 {
			return unwind.DebugFrameOf(f.headers)
		}
	}
	if binary.handle == nil || binary.headers.HasDWARF() {
		return nil
	}
	s := m.core.symbolizer
	found, err := s.locateHere(binary)
	if err != nil {
		return nil
	}
	defer found.Close()
	if found.Detail < locate.PartialDWARF {
		ctx, cancel := s.untilClosed(ctx)
		defer cancel()
		return s.loader.DebugFrame(ctx, &binary.headers.Description)
	}
	headers, err := object.Open(found.DebugFile(), "")
	if err != nil {
		return nil
	}
	defer headers.Close()
	if headers.PrelinkShift(&binary.headers.Description) != 0 { // its rules are for other addresses
		return nil
	}
	return bytes.Clone(unwind.DebugFrameOf(headers))
}
