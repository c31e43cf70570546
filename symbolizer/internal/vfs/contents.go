package vfs

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/archive"
	"github.com/gsymfs/gsymfs/internal/packed"
	"github.com/gsymfs/gsymfs/symbolizer/internal/scratch"
	"github.com/gsymfs/gsymfs/symbolizer/internal/summary"
)

// contents goes to the archive's end, and reads the headers of each member while the next are unpacked.
func (u *unpacker) contents() (contents, error) {
	readers, failed := errgroup.WithContext(context.Background())
	readers.SetLimit(runtime.GOMAXPROCS(0))
	files := map[string]*indexedFile{}
	c := contents{Links: map[string]string{}}
	var err error
	for i := 0; err == nil && failed.Err() == nil; i++ {
		var m archive.Member
		m, err = u.member(i)
		m.Name = c.placeOf(m.Name)
		linked := files[c.placeOf(m.Target)]
		// As when it is unpacked, a later member replaces an earlier one of its name.
		delete(files, m.Name)
		delete(c.Links, m.Name)
		switch {
		case m.Kind == archive.Symlink:
			c.Links[m.Name] = m.Target
		case m.Kind == archive.HardLink && linked != nil:
			files[m.Name] = linked
		case m.Kind == archive.Regular:
			file := &indexedFile{Number: m.Number, Size: m.Size, Offset: m.Offset, Modified: m.Modified}
			files[m.Name] = file
			readers.Go(func() error { return u.summarize(file) })
		}
	}
	if err := readers.Wait(); err != nil {
		return contents{}, err
	}
	if !errors.Is(err, errEnd) {
		return contents{}, err
	}
	c.Files = make(map[string]indexedFile, len(files))
	for name, file := range files {
		c.Files[name] = *file
	}
	return c.withUsefulLinks(), nil
}

func (u *unpacker) summarize(file *indexedFile) error {
	f, err := u.spool.open(file.Number)
	if err != nil {
		return err
	}
	defer f.Close()
	file.File, err = summary.Glance(f)
	if err != nil || !file.Unread {
		return err
	}
	if u.unpacked.Load() > archive.MaxSize {
		return archive.ErrTooLarge
	}
	content, size, err := decompress(f)
	u.unpacked.Add(size)
	if content == nil { // opening it will say what is wrong, unless that is the machine's fault
		file.Unread = false
		return err
	}
	defer content.Close()
	file.File, err = summary.Of(content)
	for i := range file.Slices {
		file.Slices[i].UnpackedSize = size
	}
	return err
}

// decompress unpacks a compressed binary on disk, where package object would do it in memory.
// It returns no file and no error for one that is damaged or too large.
func decompress(f *os.File) (content *os.File, size int64, err error) {
	content, err = scratch.Create()
	if err != nil {
		return nil, 0, err
	}
	stream, err := packed.Open(f)
	if err == nil {
		defer stream.Close()
	}
	const step = 64 << 20
	for n := int64(step); err == nil && n == step && size <= object.MaxPackedSize; size += n {
		n, err = 0, scratch.CheckRoom(content, step)
		if err == nil {
			n, err = io.Copy(content, io.LimitReader(stream, step))
		}
	}
	if err == nil && size <= object.MaxPackedSize {
		return content, size, nil
	}
	_ = content.Close() // nothing in it is to last
	if !locate.IsTransient(err) {
		err = nil
	}
	return nil, size, err
}
