package convert

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
)

// An objectFile is an object file or an archive that a debug map names. It is mapped only while
// its objects are being converted, because a program can have more of them than a process may have mappings.
type objectFile struct {
	entries []uint64 // the numbers of those in the debug map that it has

	open    func() (*object.LinkerInput, error)
	input   *object.LinkerInput // once it is open
	pending atomic.Int64        // entries not yet converted
}

// newObjectFile opens its input through use, which bounds the descriptors.
func newObjectFile(in locate.Input, arch string, use func(locate.Input, func(*os.File) error) error) *objectFile {
	o := &objectFile{entries: in.Units}
	o.pending.Store(int64(len(in.Units)))
	o.open = sync.OnceValues(func() (*object.LinkerInput, error) {
		err := use(in, func(f *os.File) (err error) {
			o.input, err = object.OpenLinkerInput(f, arch)
			return err
		})
		return o.input, err
	})
	return o
}

// release closes the file after its last entry.
func (o *objectFile) release() {
	if o.pending.Add(-1) == 0 {
		o.close()
	}
}

func (o *objectFile) close() {
	if o.input != nil {
		o.input.Close()
	}
}
