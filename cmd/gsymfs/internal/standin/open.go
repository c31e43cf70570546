package standin

import (
	"context"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/procmaps"
	"github.com/gsymfs/gsymfs/internal/resolve"
)

// open returns a held binary, whose Err says if it cannot answer.
func (t *tool) open(ctx context.Context, path, arch string) *resolve.Binary {
	path, err := access.Abs(path)
	if err != nil {
		return &resolve.Binary{Err: err}
	}
	b, err := t.Resolver.Open(ctx, resolve.Target{Path: path, Arch: arch})
	if err != nil {
		return &resolve.Binary{Err: err}
	}
	return b
}

// openForParent is open for a sanitizer, which asks about its own process. It
// starts us at its first report, so a rebuild may have come even before that.
func (t *tool) openForParent(ctx context.Context, path, arch string) *resolve.Binary {
	b := t.open(ctx, path, arch)
	// Looking second notices a rebuild during the conversion too.
	process := fmt.Sprintf("/proc/%d", os.Getppid())
	m := replacedMapping(process, path)
	if m == nil {
		return b
	}
	b.Release()
	// Anyone may open a parent's program, but its libraries only with CAP_SYS_ADMIN.
	for _, link := range []string{process + "/exe", fmt.Sprintf("%s/map_files/%x-%x", process, m.Start, m.End)} {
		if file, err := t.Resolver.Access.Stat(link); err == nil && m.IsInode(file.Identity) {
			return t.open(ctx, link, arch)
		}
	}
	return &resolve.Binary{Err: fmt.Errorf("it is %w: the program still runs the file that it replaced", procmaps.ErrOtherBuild)}
}

// replacedMapping returns a process's mapping of what used to be at a path, or nil.
func replacedMapping(process, path string) *procmaps.Mapping {
	path, err := access.Real(path)
	if err != nil {
		return nil
	}
	maps, _ := procmaps.Read(process + "/maps") // none, for a process that is not ours
	for i := range maps {
		if maps[i].Deleted && maps[i].Path == path {
			return &maps[i]
		}
	}
	return nil
}

// unreadable returns why a file is no binary at all. One that merely has no
// functions is answered with misses, as by the real tools.
func unreadable(b *resolve.Binary, path string) error {
	if b.Err == nil || b.Description.Arch != "" {
		return nil
	}
	return fmt.Errorf("%s: %w", path, b.Err)
}
