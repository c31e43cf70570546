package source

import (
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/symbolizer/internal/pool"
	"github.com/gsymfs/gsymfs/symbolizer/internal/store"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// An input is a file, and what it was when it was hashed.
type input struct {
	locate.Input
	stamp    access.Stamp
	digest   access.Digest // zero if it was not hashed
	isMember bool          // of an archive, so that its name does not lead to this very file
}

type inputs []input

// key covers all that a conversion depends on. If the files were hashed, it has no path and no time.
func (in inputs) key(arch string) pool.Key {
	text := fmt.Appendf(nil, "gsymfs %d %s\n", convert.Version, arch)
	for _, file := range in {
		text = fmt.Appendf(text, "%d %x %x\n", file.Role, file.digest, file.Units)
		if file.digest == (access.Digest{}) {
			text = fmt.Appendln(text, file.stamp)
		}
	}
	return sha256.Sum256(text)
}

// stampInputs gives each file its stamp, and no digest yet.
func stampInputs(policy *access.Policy, watch *tracker.Watch, files []locate.Input) (inputs, error) {
	in := make(inputs, len(files))
	for i, file := range files {
		stamp, err := stampInput(watch, file)
		if err != nil {
			return nil, err
		}
		if file.Reopen != nil { // not through the watch, which is for one goroutine and one load
			file.Reopen = func() (*os.File, error) { return fileid.Reopen(policy.OpenFile, file.File.Name(), stamp.Identity) }
		}
		in[i] = input{Input: file, stamp: stamp, isMember: watch.IsMember(file.File)}
	}
	return in, nil
}

func stampInput(watch *tracker.Watch, file locate.Input) (stamp access.Stamp, err error) {
	if watch.Has(file.File) {
		return watch.Stamp(file.File)
	}
	err = file.Use(func(f *os.File) error {
		stamp, err = access.StampOf(f)
		return err
	})
	return stamp, err
}

func (in inputs) files() []locate.Input {
	files := make([]locate.Input, len(in))
	for i := range in {
		files[i] = in[i].Input
	}
	return files
}

func (in inputs) size() (total int64) {
	for _, file := range in {
		total += file.stamp.Size
	}
	return total
}

// verify checks that the files still hold what was hashed.
func (in inputs) verify() error {
	for _, file := range in {
		if err := file.Use(file.verify); err != nil {
			return err
		}
	}
	return nil
}

// path returns one by which a child can open the file.
func (in *input) path() string {
	if in.isMember {
		return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), in.File.Fd())
	}
	return in.File.Name()
}

func (in *input) verify(f *os.File) error {
	identity, err := fileid.Of(f)
	switch {
	case err != nil:
		return err
	case identity != in.stamp.Identity:
		return fileid.ErrChanged
	case in.stamp.Settled():
		return nil
	case in.digest == access.Digest{}:
		return in.stamp.Verify(f, f)
	}
	// What is stored under the key must not rest on a checksum, which can be forged.
	digest, err := in.stamp.Digest(f)
	if err == nil && digest != in.digest {
		return fileid.ErrChanged
	}
	return err
}

// hash gives each file its digest.
func (a *attempt) hash(files []locate.Input) (inputs, error) {
	in, err := stampInputs(a.Access, a.watch, files)
	if err != nil || a.Unshared {
		return in, err
	}
	for i := range in {
		file := &in[i]
		if file.isMember { // its stamp will not come again
			file.digest, err = file.stamp.Digest(file.File)
		} else {
			file.digest, err = a.digester.Digest(a.ctx, file.Use, file.stamp, store.BinaryLife)
		}
		if err != nil {
			return nil, err
		}
	}
	return in, nil
}
