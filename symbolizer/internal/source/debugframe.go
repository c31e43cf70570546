package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/convert/unwind"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
)

// DebugFrame returns the .debug_frame of a binary's debug file on debuginfod, or nil.
// The cache keeps that section, or that there is none, since the file can be a hundred times as large.
func (l *Loader) DebugFrame(ctx context.Context, binary *object.Description) []byte {
	if l.Debuginfod == nil || binary.ID == "" {
		return nil
	}
	a := attempt{Loader: l}
	name := fmt.Sprint("debug_frame ", binary.ID)
	key := sha256.Sum256(fmt.Append(nil, name, binary.CodeRanges()))
	absence := fmt.Sprintf("no debug_frame %x", key)
	defer a.Cache.Lock(ctx, key, store.PatienceFor(0))()
	if f := a.cachedFile(ctx, key); f != nil {
		defer f.Close()
		section, _ := io.ReadAll(io.NewSectionReader(f, 0, object.MaxSectionSize)) // it is in memory
		return section
	}
	if a.hasNote(absence) {
		return nil
	}
	section, err := a.downloadDebugFrame(ctx, binary)
	if err != nil {
		return nil
	}
	if len(section) == 0 {
		a.Cache.PutNote(absence, []byte{1}, retryInterval)
	} else if sealed, err := sealedCopy(bytes.NewReader(section), int64(len(section))); err == nil {
		a.Cache.Put(key, name, sealed)
		_ = sealed.Close() // it is in memory
	}
	return section
}

// downloadDebugFrame returns nothing if the server's file is of another build.
func (a *attempt) downloadDebugFrame(ctx context.Context, binary *object.Description) ([]byte, error) {
	f, err := a.downloadDebugFile(ctx, binary.ID)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	headers, err := object.OpenContext(ctx, f, "")
	if err != nil {
		return nil, err
	}
	defer headers.Close()
	if headers.ID != binary.ID || !headers.HasCodeOf(binary) || headers.PrelinkShift(binary) != 0 {
		return nil, nil
	}
	return bytes.Clone(unwind.DebugFrameOf(headers)), context.Cause(ctx)
}
