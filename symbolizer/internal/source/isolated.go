package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/fileid"
)

const convertTaskName = "gsymfs: convert"

var convertTask = child.Task[job, []byte]{
	Name: convertTaskName,
	Run:  runJob,
	Errors: []error{
		child.ErrLost, gsym.ErrEmpty, gsym.ErrTooLarge, object.ErrUnsupported, object.ErrNotBinary,
		fileid.ErrChanged, syscall.EFBIG,
	},
}

// This does nothing in a process that was not started by [isolated.convert].
func init() { convertTask.Serve() }

// isolated converts in a child process, whose memory goes back to the system
// and whose crash costs one binary. Where there can be no child, it converts here.
type isolated struct {
	policy *access.Policy
	pool   *child.Pool[job, []byte]
}

// maxPooledSize is the size of input up to which starting a child is much of a conversion's cost.
const maxPooledSize = 2 << 20

func newIsolated(policy *access.Policy) isolated {
	return isolated{policy: policy, pool: child.NewPool(&convertTask)}
}

// A job describes a conversion. The child's files are one for the entry, and then the inputs that
// are open. A child that has no files replies with the entry.
type job struct {
	Arch   string
	Policy access.Policy
	Inputs []jobInput
}

type jobInput struct {
	Role  locate.Role
	Units []uint64
	// An input that is closed has a Path, at which the child must find this very file.
	Path     string
	Identity access.Identity
}

func (c isolated) convert(ctx context.Context, entry *os.File, in inputs, arch string) error {
	var err error
	if in.size() <= maxPooledSize {
		err = c.convertInPool(ctx, entry, in, arch)
	}
	// A download has no path by which a pool's child could find it.
	if in.size() > maxPooledSize || errors.Is(err, fileid.ErrChanged) {
		err = c.convertInNewChild(ctx, entry, in, arch)
	}
	if errors.Is(err, child.ErrForbidden) {
		return convertHere(ctx, entry, in, arch)
	}
	return err
}

func (c isolated) convertInPool(ctx context.Context, entry *os.File, in inputs, arch string) error {
	data, err := c.pool.Call(ctx, newJobByPath(c.policy, in, arch))
	if err == nil {
		_, err = entry.Write(data)
	}
	return err
}

func (c isolated) convertInNewChild(ctx context.Context, entry *os.File, in inputs, arch string) error {
	j, open := newJob(c.policy, in, arch)
	_, err := convertTask.Call(ctx, j, append([]*os.File{entry}, open...)...)
	return err
}

// newJob returns a job, and those of its inputs that are open.
func newJob(policy *access.Policy, in inputs, arch string) (j job, open []*os.File) {
	j = newJobByPath(policy, in, arch)
	for i, file := range in {
		if file.Reopen == nil {
			j.Inputs[i].Path = ""
			open = append(open, file.File)
		}
	}
	return j, open
}

// newJobByPath returns a job for a child that opens every input itself.
func newJobByPath(policy *access.Policy, in inputs, arch string) job {
	j := job{Arch: arch, Policy: *policy, Inputs: make([]jobInput, len(in))}
	for i, file := range in {
		j.Inputs[i] = jobInput{Role: file.Role, Units: file.Units, Path: file.path(), Identity: file.stamp.Identity}
	}
	return j
}

// prepareChild readies this process for converting and nothing else. A pool's child does many jobs.
var prepareChild = sync.OnceFunc(func() {
	// When memory runs out, this process should be the one to go.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	debug.SetGCPercent(convert.GCPercent)
})

// runJob runs in the child.
func runJob(j job, files []*os.File) ([]byte, error) {
	prepareChild()
	var reply bytes.Buffer
	var entry io.Writer = &reply
	if len(files) > 0 {
		entry, files = files[0], files[1:]
	}
	err := writeEntry(context.Background(), entry, j.inputs(files), j.Arch)
	if locate.IsTransient(err) {
		err = fmt.Errorf("%s %w: %w", convertTaskName, child.ErrLost, err)
	}
	return reply.Bytes(), err
}

func (j *job) inputs(open []*os.File) []locate.Input {
	in := make([]locate.Input, len(j.Inputs))
	for i, given := range j.Inputs {
		in[i] = locate.Input{Role: given.Role, Units: given.Units}
		if given.Path == "" {
			in[i].File = open[0]
			open = open[1:]
		} else {
			in[i].Reopen = func() (*os.File, error) { return fileid.Reopen(j.Policy.OpenFile, given.Path, given.Identity) }
		}
	}
	return in
}
